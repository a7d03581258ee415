"""Write the user's script again, with the recommended layout and a time limit that fits.

Reference: rules, Batch scripts

The new script keeps your comments and spelling. If a variable's value changes, joulefront names the
other lines that use it, for you to check. The job keeps its total memory, as far as the new nodes
have that much.

The time limit stays if it is at most 25% above the new one, or if the run has `-maxh`. A new limit
includes the lead time of `--signal`. The limit is never lowered if the script has work that was not
measured. With a loop, an array or a second launch, it grows by the factor by which the run may slow
down. If the run would outlast a `timeout` on its line, no script is written.
"""

import difflib
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from joulefront.errors import BadInput
from joulefront.files import replacing
from joulefront.machine import launchers
from joulefront.schedulers import user_work
from joulefront.schedulers.base import WallTime
from joulefront.schedulers.batch_script import BatchScript
from joulefront.store.parquet import Row
from joulefront.tune.answer import Answer
from joulefront.tune.study import Understanding
from joulefront.units import format_duration

_SLACK = 1.25  # a limit up to this much above the wanted one stays as it is
_WRAPPERS = ("taskset", "sh")


def _high_s(row: Row) -> float:
    is_whole = row["region"] == "launch"
    return float((is_whole and (row["time_high_s"] or row["time_s"])) or row["launch_time_s"])


def _time_limit(found: Understanding, result: Answer, notes: list[str]) -> int | None:
    """In seconds. None leaves the script's limit as it is."""
    script, best = found.job.script, result.recommended
    assert script and best
    if (best["rate_metric"] and not best["full_steps"]) or not user_work.is_batch_script(
        script.text
    ):
        return None
    high_s, old_s = _high_s(best), script.wall_s
    wall = WallTime.of_projection(high_s) if best["full_steps"] else WallTime.of_launch(high_s)
    assert wall
    lead_s, least_s = script.signal_lead_s, wall.needed_s
    wanted_s = wall.wanted_s + lead_s
    lines = ", ".join(map(str, script.other_work))
    unmeasured = f"line {lines}" if lines else "the rest of the array" * script.has_other_runs
    if unmeasured:
        if not (old_s and result.current and result.current["time_s"]):
            notes.append(f"The time limit stays, since {unmeasured} was not measured.")
            return None
        least_s = max(least_s, old_s)
        wanted_s = max(wanted_s, old_s, old_s + high_s - _high_s(result.current))
        if script.has_other_runs and not best["current"]:
            today_s = result.current[
                "time_s" if result.current["region"] == "launch" else "launch_time_s"
            ]
            wanted_s = max(wanted_s, old_s * high_s / today_s)
        notes.append(f"The time limit is not lowered, since {unmeasured} was not measured.")
    longest_s = result.plan.target.longest_run_s(result.case(best).layout.device)
    if wall.needed_s > longest_s:
        notes.append(f"The run does not fit the partition's limit of {format_duration(longest_s)}.")
    elif unmeasured and wanted_s > longest_s:
        notes.append(f"The job may not fit the partition's limit of {format_duration(longest_s)}.")
    wanted_s = max(min(wanted_s, longest_s), least_s)
    if old_s and wanted_s <= old_s <= _SLACK * wanted_s:
        return None
    if not unmeasured:
        notes.append(
            f"The time limit leaves {format_duration(max(wanted_s - high_s - lead_s, 0))} for the "
            "lines before and after the launch, which were not timed."
        )
    return 60 * math.ceil(round(wanted_s) / 60)


def _refuse_short_timeout(found: Understanding, result: Answer) -> None:
    """A `timeout` may be there to leave time for what follows, so only the user can change it."""
    script, best, today = found.job.script, result.recommended, result.current
    assert script and best
    if script.timeout_s is None or (best["rate_metric"] and not best["full_steps"]):
        return
    today_s = _high_s(today) if today and today["time_s"] else 0
    if _high_s(best) > max(script.timeout_s, today_s):
        raise BadInput(
            f"{found.job.place}: its `timeout` must be longer than the run, which takes up to "
            f"{format_duration(_high_s(best))} in the new layout"
        )


def _launch_settings(found: Understanding, result: Answer) -> dict[str, Any]:
    """The launcher's options, the variables and the wrappers of the recommended case."""
    assert result.recommended
    case, target = result.case(result.recommended), result.plan.target
    command = target.command(case)
    own = list(takewhile(lambda word: word not in _WRAPPERS, command.launcher))
    wrapper = [*command.launcher[len(own) :], *command.argv[: -len(case.argv)]]
    launcher = target.launcher_of(case.mpi) if case.mpi else target.scheduler.serial_launcher
    options = own[len(launcher) :]
    if user_work.is_own_launcher(found.job.launch.launcher or "") and not command.is_step:
        # It was measured without the scheduler, so the same binding needs other options.
        step = next(family for family in launchers.FAMILIES if family.is_step)
        request = launchers.Request(case.layout, command.binding or False)
        options, wrapper = step.arguments(request) if command.binding else [], []
    shown = command.shown or command  # a secret stays out of the script
    variables = {
        name: text for name, text in shown.variables.items() if text == command.variables[name]
    }
    gpus = target.shape(case.layout.device).gpus
    return {
        "options": options,
        "variables": variables,
        "wrapper": wrapper,
        "node_gpus": gpus or None,
        "node_memory_mb": target.scheduler.site.partition(case.layout.device).memory_mb,
    }


def _rewritten(found: Understanding, result: Answer, wall_s: int | None) -> str:
    script, best = found.job.script, result.recommended
    assert script and best
    case = result.case(best)
    if found.has_other_command() or case.policy or case.tuning or case.build:
        raise BadInput(
            "the edited study runs another command than the script, so that is not rewritten"
        )
    if best["current"] and wall_s is None and not script.layout.gpu_mhz:
        return script.text
    if best["current"] or found.line.is_reworded:
        today = replace(found.today, threads=script.layout.threads or found.today.threads)
        text = script.rewritten(today, wall_s=wall_s)
        if best["current"]:
            return text
        if text.count(script.launch.program) != 1:
            raise BadInput(f"{found.job.place}: the launch cannot be rewritten. Put it on one line")
        return text.replace(script.launch.program, found.line.filled(case.factors))
    if unset := result.plan.target.command(case).knobs:
        raise BadInput(f"{found.job.place}: its launcher cannot set {', '.join(unset)}")
    return script.rewritten(case.layout, wall_s=wall_s, **_launch_settings(found, result))


def _saved(script: BatchScript, text: str) -> Path:
    """Under the first name that is free, or that has this very text already."""
    data, old = text.encode(script.encoding), script.path
    for number in count(1):
        mark = "tuned" if number == 1 else f"tuned-{number}"
        path = old.with_name(f"{old.stem}.{mark}{old.suffix}")
        if not os.path.lexists(path):
            with replacing(path, first_wins=True) as scratch:
                scratch.touch(old.stat().st_mode & 0o777 | 0o600)
                scratch.write_bytes(data)
        if path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == data:
            break
    return path


def _diff(script: BatchScript, path: Path, text: str) -> Iterator[str]:
    old, new = script.text.splitlines(), text.splitlines()
    for line in difflib.unified_diff(old, new, str(script.path), str(path), n=0, lineterm=""):
        yield re.sub(r"[\0-\x08\x0a-\x1f\x7f-\x9f]", "?", line)


def write_script(found: Understanding, result: Answer) -> tuple[Path, list[str]]:
    """The script to submit, which is the user's own if nothing should change; and what to say."""
    script, notes = found.job.script, list[str]()
    assert script and result.recommended
    _refuse_short_timeout(found, result)
    wall_s = _time_limit(found, result, notes)
    text = _rewritten(found, result, wall_s)
    if text == script.text:
        return script.path, [f"Nothing should change: go on submitting {script.path}."]
    notes += script.side_effects(text)
    path = _saved(script, text)
    other = "the time limit" if wall_s else "the request for the GPU's clock"
    only = [f"The layout should stay, but {other} should change."] * result.recommended["current"]
    return path, [*only, *_diff(script, path, text), *notes, f"New script: {path}"]
