"""Chooses the launch to tune among a script's commands, or says why there is none."""

from collections.abc import Sequence

from joulefront.errors import BadInput
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand
from joulefront.schedulers.slurm.scripts.source import ScriptText
from joulefront.schedulers.slurm.scripts.syntax import head

_MOST_LISTED = 12


def lines_of(command: ScriptCommand, source: ScriptText) -> tuple[int, int]:
    call = command.call
    stages = [*call.route.feed, call.statement, *call.route.pipe]
    return source.line(stages[0].start), source.line(head(stages[-1]).end)


def _candidates(commands: Sequence[ScriptCommand]) -> list[ScriptCommand]:
    launches = [each for each in commands if each.launcher and each.program]
    programs = [each for each in commands if each.is_work and not each.call.route.is_substituted]
    # Of `./simulate | ./filter`, the first is the launch.
    fed = {stage.start for each in programs for stage in each.call.route.pipe}
    programs = [each for each in programs if each.call.statement.start not in fed]
    return [each for each in launches if each.is_work] or programs or launches


def _listed(commands: Sequence[ScriptCommand], source: ScriptText) -> str:
    lines = []
    for each in commands[:_MOST_LISTED]:
        start = _own_position(each, commands)
        text = " ".join(source[source.line_span(start)].split())
        lines.append(f"\n  line {source.line(start)}: {text[:90]}")
    more = len(commands) - _MOST_LISTED
    return "".join(lines) + (f"\n  and {more} more" if more > 0 else "")


def _own_position(command: ScriptCommand, among: Sequence[ScriptCommand]) -> int:
    """A launch in a function that is called several times goes by the line of the call."""
    call = command.call
    is_shared = sum(each.call.start == call.start for each in among) > 1
    return call.route.function or call.start if is_shared else call.start


def _named(commands: Sequence[ScriptCommand], line: int, source: ScriptText) -> ScriptCommand:
    def is_named(command: ScriptCommand) -> bool:
        first, last = lines_of(command, source)
        called_at = command.call.route.function
        return first <= line <= last or (called_at is not None and source.line(called_at) == line)

    named = _candidates([each for each in commands if is_named(each)])
    if len(named) == 1:
        return named[0]
    if named:
        cause = "there are several launches on this line. Give each a line, or name its call:"
    else:
        cause, named = (
            "there is no launch on this line. These are the launches:",
            _candidates(commands),
        )
    raise BadInput(f"{source.name}, line {line}: {cause}{_listed(named, source)}")


def _refuse_side_by_side(
    chosen: ScriptCommand, commands: Sequence[ScriptCommand], source: ScriptText
) -> None:
    route = chosen.call.route
    rivals = [each for each in _candidates(commands) if not each.call.route.excludes(route)]
    running: list[ScriptCommand] = []
    for each in commands:
        if each.program and each.program[0].text == "wait" and each.launcher is None:
            if chosen in running and route.loop is not None and each.call.route.loop != route.loop:
                running.append(chosen)  # the next pass starts before this one ends
                break
            running = []
        elif each is chosen or each in rivals:
            if running and chosen in (each, *running):
                running.append(each)
                break
            if each.call.route.in_background:
                running.append(each)
    else:
        if chosen not in running or route.loop is None:
            return
    numbers = sorted({source.line(each.call.start) for each in running})
    which = f"the launches on lines {', '.join(map(str, numbers))} run"
    raise source.refusal(
        chosen.call.start,
        f"{which if numbers[1:] else 'the passes of this loop run'} side by side and share the "
        "job's nodes, so there is no one layout to vary. Tune one of them in a script of its own, "
        "or plan them all with `joulefront bag`",
    )


def _is_long(command: ScriptCommand, chosen: ScriptCommand) -> bool:
    """One process of another program, ahead of a parallel launch, is taken for preparation."""
    if not command.is_work:
        return False
    if command.launcher is None:
        return chosen.launcher is None and _program(command) == _program(chosen)
    own, later = (each.get("ntasks") for each in (command, chosen))
    is_serial = own and own.value.number == 1 and not (later and later.value.number == 1)
    return not is_serial or _program(command) == _program(chosen)


def _program(command: ScriptCommand) -> list[str]:
    is_interpreter = command.program[0].name.startswith(("python", "bash", "Rscript", "julia"))
    return [word.shown for word in command.program[: 1 + is_interpreter]]


def choose(
    commands: Sequence[ScriptCommand], line: int | None, source: ScriptText
) -> ScriptCommand:
    candidates = _candidates(commands)
    if not candidates and line is None:
        for each in commands:
            if each.launcher:
                cause = "the launcher is given no program. Write the program into the script"
                raise source.refusal(each.call.start, cause)
        last_line = len(source.text.rstrip())
        raise source.refusal(last_line, "the script ends, and has started no program to tune")
    chosen = candidates[0] if line is None else _named(commands, line, source)
    _refuse_side_by_side(chosen, commands, source)
    if line is None and candidates[1:]:
        what = "launches" if chosen.launcher else "programs and no launcher"
        raise BadInput(
            f"{source.name}: the script has {len(candidates)} {what}. Name the one to tune with "
            f"`--line N`:{_listed(candidates, source)}"
        )
    start, route = chosen.call.start, chosen.call.route
    if obstacle := chosen.obstacle or route.obstacle:
        raise source.refusal(start, f"this launch cannot be tuned: {obstacle}")
    if line is None and route.loop is not None:
        raise source.refusal(
            start,
            f"this launch runs once for each pass of the loop on line {source.line(route.loop)}. "
            f"To tune it on the first pass, give `--line {source.line(start)}`",
        )
    for each in commands[: commands.index(chosen)]:
        if _is_long(each, chosen) and not each.call.route.excludes(route):
            raise source.refusal(
                _own_position(each, commands),
                f"this launch comes before the one on line {line}, and would run in full for every "
                "measurement. Run it once, and tune a copy of the script without it",
            )
    return chosen
