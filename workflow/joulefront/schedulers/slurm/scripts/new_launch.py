"""The edits that give a launch its new binding, settings and variables."""

import re
import shlex
from collections.abc import Mapping, Sequence

from joulefront.schedulers.slurm.scripts import amounts
from joulefront.schedulers.slurm.scripts.analysis import ScriptAnalysis
from joulefront.schedulers.slurm.scripts.change import NewLayout
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand, passed_variables
from joulefront.schedulers.slurm.scripts.layouts import launch_options
from joulefront.schedulers.slurm.scripts.options import (
    BINDING,
    CLOCKS,
    LAYOUT,
    MEMORY,
    ParsedOption,
    last,
    names,
)
from joulefront.schedulers.slurm.scripts.resources import set_to
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit
from joulefront.schedulers.slurm.scripts.words import ShellWord

_ONLY_FOR_MEASURING = MEMORY | names("kill-on-bad-exit allow-run-as-root")
_PLACED_BY_MAPPING = names("ntasks-per-node ntasks-per-socket cpus-per-task pernode")


def _beside(
    word: ShellWord, words: Sequence[str], source: ScriptText, after: bool
) -> list[TextEdit]:
    if not words:
        return []
    text, spans = shlex.join(words), word.spans()
    # Inside a variable's value, quotes would become part of the word.
    if not spans or (spans != [word.span] and text != " ".join(words)):
        raise source.refusal(word.span.start, f"`{text}` cannot be put beside `{word.shown}`")
    at = spans[-1].end if after else spans[0].start
    return [TextEdit(at, at, f" {text}" if after else f"{text} ")]


def _texts(option: ParsedOption) -> list[str]:
    return [word.text for word in option.words]


def _binding(
    launch: ScriptCommand, new: NewLayout
) -> tuple[list[ParsedOption], list[ParsedOption]]:
    """The options that must go, and those that must come."""
    wanted = new.binding
    if not wanted:
        return [], []
    stated = [each for each in launch.options if each.name in BINDING]
    hint = launch.get("hint")
    by_cores = {("threads-per-core", "1"), ("cpu-bind", "cores")}
    if hint and hint.value.text == "nomultithread" and not last(launch_options(launch), "cpu-bind"):
        others = [each for each in wanted if (each.name, each.value.text) not in by_cores]
        if len(wanted) - len(others) == len(by_cores):  # the hint says the same
            wanted, stated = others, [each for each in stated if each is not hint]
    if last(wanted, "map-by"):
        stated += [each for each in launch.options if each.name in _PLACED_BY_MAPPING]
    same = {(a.name, a.value.text) for a in stated} & {(b.name, b.value.text) for b in wanted}
    return (
        [each for each in stated if (each.name, each.value.text) not in same],
        [each for each in wanted if (each.name, each.value.text) not in same],
    )


def option_edits(analysis: ScriptAnalysis, launch: ScriptCommand, new: NewLayout) -> list[TextEdit]:
    if launch.launcher is None:
        return []
    source, stated, edits = analysis.source, launch_options(launch), []
    gone, added = _binding(launch, new)
    for option in list(added):
        if (old := last(gone, option.name)) and old.value.spans():
            edits += set_to(old.value, option.value.text)
            gone.remove(old)
            added.remove(option)
    for option in new.options:
        if option.name in CLOCKS and (old := last(stated, option.name)):
            edits += set_to(old.value, option.value.text)
        elif option.name in CLOCKS and analysis.directives.get(option.name):
            continue
        elif variables := passed_variables(option):
            if not variables.keys() <= launch.assignments.keys():
                added.append(option)
        elif option.name == "ntasks-per-node" and not launch.is_srun:
            added += [option] * (not last(stated, option.name) and new.layout.nodes > 1)
        elif option.name not in LAYOUT | BINDING | _ONLY_FOR_MEASURING:
            old = next((each for each in launch.options if _is_same_setting(each, option)), None)
            edits += set_to(old.value, option.value.text) if old else []
            added += [] if old else [option]
    words = [word for option in added for word in _texts(option)]
    # From 22.05 to 23.02, srun does not inherit --cpus-per-task from the job.
    if launch.is_srun and new.has_other_cpus and new.cpus > 1 and not last(stated, "cpus-per-task"):
        words.insert(0, f"--cpus-per-task={new.cpus}")
    if launch.is_srun and (limit := launch.get("time")) and new.change.wall_s is not None:
        edits += set_to(limit.value, amounts.spelled_time(new.change.wall_s, limit.value.text))
    edits += [edit for option in gone for edit in option.removal(source)]
    return [*edits, *_beside(launch.launcher, words, source, after=True)]


def memory_clock_edits(analysis: ScriptAnalysis, launch: ScriptCommand) -> list[TextEdit]:
    """From 23.02 a GPU's clock is set only together with its memory's, as it was measured."""
    stated = last(launch_options(launch), "gpu-freq") or analysis.directives.get("gpu-freq")
    if stated and stated.value.spans() and re.fullmatch(r"(graphics=)?\d+", stated.value.text):
        return set_to(stated.value, f"{stated.value.text},memory=high")
    return []


def _is_same_setting(a: ParsedOption, b: ParsedOption) -> bool:
    if a.name == "x":
        return b.name == "x" and a.value.text.split("=")[0] == b.value.text
    return a.name == b.name and _texts(a)[1:-1] == _texts(b)[1:-1]


def program_edits(launch: ScriptCommand, new: NewLayout, source: ScriptText) -> list[TextEdit]:
    return [
        *_beside(launch.program[0], new.change.wrapper, source, after=False),
        *_beside(launch.program[-1], new.change.arguments, source, after=True),
    ]


def variable_edits(
    launch: ScriptCommand, variables: Mapping[str, str], source: ScriptText
) -> list[TextEdit]:
    """Set each variable where the script sets it, or else on a new line in front of the launch."""
    edits, exports = [], []
    for name, text in variables.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise source.refusal(launch.call.start, f"`{name}` cannot be the name of a variable")
        value, stated = launch.variable(name), launch.call.state.variables.get(name)
        if value is not None and value.text == text:
            continue
        if value is not None and name in launch.assignments:
            edits += value.replaced(shlex.quote(text))
        elif value is not None and stated and stated.assignment:
            edits.append(TextEdit(*stated.assignment, shlex.quote(text)))
        else:
            exports.append(f"export {name}={shlex.quote(text)}")
    option = launch.get("export")
    passed = option.value if option else launch.variable("SLURM_EXPORT_ENV")
    if exports and launch.is_srun and passed and "ALL" not in passed.text.upper().split(","):
        cause = f"`{exports[0]}` would not reach the program. Give srun `--export=ALL`"
        raise source.refusal(launch.call.start, cause)
    at = launch.call.route.anchor
    indent = source.text[source.line_span(at).start : at]
    between = "; " if indent.strip() else f"\n{indent}"
    return [*edits, TextEdit(at, at, "".join(each + between for each in exports))]
