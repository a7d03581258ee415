"""Describes a launch for those who will run its program under another launcher."""

import re
from collections.abc import Sequence

from joulefront.schedulers.batch_script import LaunchLine, StatedCount
from joulefront.schedulers.slurm.scripts.analysis import ScriptAnalysis
from joulefront.schedulers.slurm.scripts.choice import lines_of
from joulefront.schedulers.slurm.scripts.counts import count_sites, template_edits
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand, passed_variables
from joulefront.schedulers.slurm.scripts.options import BINDING, CLOCKS, LAYOUT, MEMORY, names
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit, TextSpan, edited
from joulefront.schedulers.slurm.scripts.syntax import SyntaxNode, head, here_documents
from joulefront.schedulers.slurm.scripts.words import Character, ShellWord, computed

# A measurement has a step of its own, and must see the program's output as it is.
_NOT_MEASURED = names(
    """output error input label job-name time exclusive exact overlap whole kill-on-bad-exit account
    partition qos reservation constraint pty open-mode tag-output timestamp-output prepend-rank l
    export chdir output-filename outfile-pattern errfile-pattern"""
)
# Arguments and arrays cannot be exported, so a launch that is run apart needs their values.
_NOT_EXPORTED = re.compile(r"\$\{?[1-9@*]|\$#|\$\{[#!]?\w+\[")


def _with_edits(word: ShellWord, edits: Sequence[TextEdit]) -> ShellWord:
    """The word as it would be after edits to the places that it came from."""
    characters: list[Character] = []
    made = set()
    for each in word.characters:
        spans = [origin.span for origin in each.trail]
        edit = next(
            (e for e in edits for s in spans if e.start <= s.start and s.end <= e.end), None
        )
        if edit is None:
            characters.append(each)
        elif edit not in made:
            made.add(edit)
            characters.append(Character("\0", expression=edit.text))
    return ShellWord(tuple(characters))


def _word_texts(launch: ScriptCommand, source: ScriptText, edits: Sequence[TextEdit]) -> list[str]:
    """The program's words as they are written, or by their values where that would not do."""
    ahead = [word.span for word in launch.call.words[: -len(launch.program)]]
    is_evaluated = any(word.text == "eval" for word in launch.call.words[: len(ahead) or 1])
    texts = []
    for node in launch.call.statement["Cmd"].each("Args"):
        words = [word for word in launch.program if word.span == node.span]
        if node.start < launch.program[0].span.start:
            continue
        if node.span in ahead or is_evaluated or _needs_value(node, source):
            texts += [_by_value(_with_edits(word, edits), node, source) for word in words]
        else:
            texts.append(edited(source.text, edits, node.span))
    return texts


def _needs_value(node: SyntaxNode, source: ScriptText) -> bool:
    parts = (each for each in node.descendants() if each.kind == "ParamExp")
    return any(_NOT_EXPORTED.match(source[each.span]) for each in parts)


def _by_value(word: ShellWord, node: SyntaxNode, source: ScriptText) -> str:
    arrays = [f"${{{name}}}" for name in re.findall(r"\$\{(\w+)\[", source[node.span])]
    if any(_NOT_EXPORTED.search(e.expression) or e.expression in arrays for e in word.characters):
        cause = f"the value of `{source[node.span]}` cannot be told. Put it in a variable first"
        raise source.refusal(node.start, cause)
    is_pattern = re.fullmatch(r"[\w./*?-]+", word.text) and '"' not in source[node.span]
    return word.text if is_pattern and source.has_lines else word.quoted()


def _texts(launch: ScriptCommand, source: ScriptText, edits: Sequence[TextEdit]) -> tuple[str, str]:
    """The program with its arguments, and the whole command."""
    call, route = launch.call, launch.call.route
    program = " ".join(_word_texts(launch, source, edits))
    parts = [program]
    if route.feed:
        feed = TextSpan(route.feed[0].start, head(route.feed[-1]).end)
        if any(here_documents(each) for each in route.feed):
            cause = "a here-document is piped into this launch. Write it to a file first"
            raise source.refusal(call.start, cause)
        parts.append(f"< <({edited(source.text, edits, feed)})")
    if option := launch.get("input"):
        parts.append(f"< {option.value.quoted()}")
    for each in call.statement.each("Redirs"):
        target = each["Word"]
        if _needs_value(target, source):
            value = _by_value(call.state.value(target), target, source)
        else:
            value = edited(source.text, edits, target.span)
        parts.append(source[TextSpan(each.start, target.start)] + value)
    command = " ".join(parts)
    if route.pipe:
        pipe = TextSpan(head(call.statement).end, head(route.pipe[-1]).end)
        command += edited(source.text, edits, pipe)
    bodies = sorted(body for each in (call.statement, *route.pipe) for body in here_documents(each))
    return program, "\n".join([command, *(edited(source.text, edits, body) for body in bodies)])


def _file(
    launch: ScriptCommand, descriptor: str, operators: Sequence[str], option: str
) -> str | None:
    found = launch.get(option)
    name = found.value.shown if found else None
    for each in launch.call.statement.each("Redirs"):
        number = each["N"].text("Value") if "N" in each else descriptor
        target = launch.call.state.value(each["Word"])
        if number == descriptor and each.text("Op") in operators and target.number is None:
            name = target.shown
    return name


def _refuse_missing_arguments(launch: ScriptCommand, source: ScriptText) -> None:
    call = launch.call
    targets = [call.state.value(each["Word"]) for each in call.statement.each("Redirs")]
    for word in (*call.words, *targets, *call.assignments.values()):
        for use in sorted(word.uses):
            if use.name.isdigit():
                cause = (
                    f"the launch needs `${use.name}`, an argument of the script that is not given"
                )
                raise source.refusal(use.span.start, f"{cause}. Write its value into the script")


def _options(launch: ScriptCommand, source: ScriptText) -> tuple[str, ...]:
    others = LAYOUT | BINDING | CLOCKS | MEMORY | _NOT_MEASURED
    words: list[ShellWord] = []
    for option in launch.options:
        if variables := passed_variables(option):  # their values are among the assignments
            if option.name == "x":
                words += [option.words[0].part(0, 2), *map(computed, variables)]
        elif option.name not in others:
            words += option.words if option.is_alone else [computed(f"--{option.name}")]
            if not option.is_alone and option.value.text:
                words[-1] = computed(f"--{option.name}={option.value.text}")
            if not all(word.is_known for word in option.words):
                cause = f"the value of `{option.shown}` cannot be told without running the script"
                raise source.refusal(option.start, f"{cause}. Write it out")
    return tuple(word.text for word in words)


def describe(analysis: ScriptAnalysis, launch: ScriptCommand) -> LaunchLine:
    source, layout = analysis.source, analysis.layout(launch)
    _refuse_missing_arguments(launch, source)
    program, command = _texts(launch, source, [])
    edits = template_edits(launch, layout)
    templates = _texts(launch, source, edits)
    counts = [site.stated(source) for site in count_sites(launch, layout)]
    for option in (analysis.directives.get("nodelist"), launch.get("nodelist")):
        if option and option.value.is_known:
            counts.append(StatedCount("nodes", option.shown, source.line(option.start), False))
    unquoted = re.sub(r"""'[^']*'|\\.|"[^"$`]*\"""", "", program)
    return LaunchLine(
        lines=lines_of(launch, source),
        launcher=launch.launcher.shown if launch.launcher else None,
        options=_options(launch, source),
        binding_options=tuple(
            word.shown for each in launch.options if each.name in BINDING for word in each.words
        ),
        assignments={name: value.quoted() for name, value in launch.assignments.items()},
        command=command,
        program=program,
        words=tuple(word.shown for word in launch.program),
        needs_shell=command != program or bool(re.search(r"[$`*?\[{~(]", unquoted)),
        stdin=_file(launch, "0", ["<"], "input"),
        stdout=_file(launch, "1", [">", ">>", ">|", "&>", "&>>", ">&"], "output"),
        layout=layout,
        counts=tuple(counts),
        command_template=templates[1],
        program_template=templates[0],
    )
