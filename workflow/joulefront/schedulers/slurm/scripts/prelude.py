"""Puts together the bash that must run ahead of a launch, and nothing that follows it."""

import re
import shlex
from collections.abc import Sequence

from joulefront.errors import BadInput
from joulefront.schedulers.slurm.scripts.analysis import ScriptAnalysis, given_variables
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand, passed_variables
from joulefront.schedulers.slurm.scripts.programs import SUBMITTING
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit, TextSpan, edited
from joulefront.schedulers.slurm.scripts.syntax import parse

# After these, a status other than 0 means that the launch would not have worked either.
_MUST_SUCCEED = re.compile(r"(export|module|ml|cd) |\w+=[^`(]*$")
# Anywhere in a command, as in `ssh login1 "sbatch job.sh"`, but not in a name such as job.sbatch.
_CHANGES_JOBS = re.compile(
    rf"""(?:^|[\s;&|(`'"]|bin/)(?:({"|".join(sorted(SUBMITTING))})(?![^\s;&|)`'"])"""
    r"|scontrol\s.*\b(?:requeue\w*|update|hold|release|suspend)\b)"
)
_UNTRAP = "trap - EXIT"
_UNTRAP_WITH_STATUS = f"if [ $? = 0 ]; then {_UNTRAP}; else {_UNTRAP}; false; fi"


def shell_flags(source: ScriptText) -> str:
    """The letters of the options in the `#!` line. Refuses any other language than bash."""
    first = source[source.line_span(0)]
    if not first.startswith("#!"):
        return ""
    words = [word for word in first[2:].split() if not re.fullmatch(r".*/env|-S", word)]
    if words and (name := words[0].rpartition("/")[2]) not in ("bash", "sh", "dash"):
        raise source.refusal(0, f"this is a script for {name}, and joulefront reads only bash")
    flags = ("l" if word == "--login" else word[1:] for word in words if word.startswith("-"))
    return "".join(each for each in flags if each.isalpha())


def left_out(analysis: ScriptAnalysis, launch: ScriptCommand) -> dict[TextSpan, str]:
    """The commands ahead of the launch that must not run while measuring, each with the reason."""
    found = {}
    for each in analysis.commands[: analysis.commands.index(launch)]:
        if not each.program or each.call.route.excludes(launch.call.route):
            continue
        name, span = each.program[0].name, each.call.statement["Cmd"].span
        texts = [name, *(word.text for word in each.program[1:])]
        if name != "cat":  # the input of `ssh` or `bash` holds commands too
            inputs = each.call.statement.each("Redirs")
            texts += [analysis.source[r["Hdoc"].span] for r in inputs if "Hdoc" in r]
            texts += [analysis.source[r["Word"].span] for r in inputs if r.text("Op") == "<<<"]
        if name != "trap" and (named := _CHANGES_JOBS.search(" ".join(texts))):
            found[span] = f"`{named[1] or 'scontrol'}` would submit or change a job"
        elif name == "trap":
            found[span] = "its `trap` would run what belongs after the launch"
    return found


def _unwrapping(analysis: ScriptAnalysis, launch: ScriptCommand) -> list[TextEdit]:
    """The lines in front of a launch in a function or a loop will run outside of it."""
    route, edits = launch.call.route, []
    lead = [piece for piece in route.lead if isinstance(piece, TextSpan)]
    whole = [
        node
        for node in analysis.tree.descendants()
        if node.kind in ("FuncDecl", "ForClause", "WhileClause")
    ]

    def is_outside(at: int, *kinds: str) -> bool:
        """Whether it is on the way, in a function or loop that the launch is in as well."""
        around = [node for node in whole if node.kind in kinds and node.start <= at < node.end]
        cut = [piece for piece in lead if piece.start <= at < piece.end]
        return bool(around) and any(piece.start > around[-1].start for piece in cut)

    for node in analysis.tree.descendants():
        is_local = node.kind == "DeclClause" and node["Variant"].text("Value") == "local"
        if is_local and is_outside(node.start, "FuncDecl"):
            edits.append(TextEdit(*node["Variant"].span, "declare"))
        elif node.kind == "CallExpr" and "Args" in node:
            name = analysis.source[node.each("Args")[0].span]
            kinds = ["FuncDecl"] if name == "return" else ["ForClause", "WhileClause"]
            if name in ("return", "break", "continue") and is_outside(node.start, *kinds):
                stop = "{ echo 'The script would not reach its launch.' >&2; exit 1; }"
                edits.append(TextEdit(*node.span, stop))
    return edits


def _setting_up(analysis: ScriptAnalysis) -> list[str]:
    """The lines that do what sbatch would have done for this script."""
    directives, text = analysis.directives, analysis.source.text
    given = {
        name: value
        for name, value in given_variables(directives).items()
        if name in text or name.startswith("SLURM_ARRAY_")  # the program may read these too
    }
    if export := directives.get("export"):
        given |= {name: value.text for name, value in passed_variables(export).items()}
    lines = [f"export {name}={shlex.quote(value)}" for name, value in given.items()]
    if directives.get("array"):
        lines.append('export SLURM_ARRAY_JOB_ID="${SLURM_JOB_ID:-$$}"')
    if folder := directives.text("chdir"):
        lines.append(f"cd {shlex.quote(folder)} || exit")
    if analysis.submission.arguments:
        lines.append(f"set -- {shlex.join(analysis.submission.arguments)}")
    if flags := re.sub("[^eu]", "", shell_flags(analysis.source)):
        lines.append(f"set -{flags}")
    return lines


def prelude(analysis: ScriptAnalysis, launch: ScriptCommand, edits: Sequence[TextEdit] = ()) -> str:
    source = analysis.source
    omitted = [TextEdit(*span, "true") for span in left_out(analysis, launch)]
    edits = [*omitted, *_unwrapping(analysis, launch), *edits]
    pieces = (
        piece if isinstance(piece, str) else edited(source.text, edits, piece)
        for piece in launch.call.route.lead
    )
    text = "\n".join([*_setting_up(analysis), "".join(pieces)]).strip("\n")
    try:
        statements = parse(ScriptText(source.name, f"{text}\n")).each("Stmts")
    except BadInput:
        cause = "the lines ahead of this launch cannot be run without it. Give it a line of its own"
        raise source.refusal(launch.call.start, cause) from None
    if not statements:
        return ""
    # The script goes on after `[ -f old ] && rm old`, whatever its status.
    final = statements[-1]
    is_simple = "Cmd" in final and final["Cmd"].kind in ("CallExpr", "DeclClause")
    must_succeed = is_simple and _MUST_SUCCEED.match(text[final.start : final.end])
    earlier = analysis.commands[: analysis.commands.index(launch)]
    if any(each.call.words[0].text in ("source", ".", "eval") for each in earlier):
        # A trap that was set out of sight would run after every launch.
        ending = _UNTRAP_WITH_STATUS if must_succeed else _UNTRAP
        return f"{text.rstrip()}\n{ending}\n"
    return text.rstrip() + ("\n" if must_succeed else "\ntrue\n")
