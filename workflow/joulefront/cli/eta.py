"""joulefront eta: when a running job will end, from its log.

Reference: commands, eta

`--json` prints the time left as `remaining_s`, between `remaining_low_s` and `remaining_high_s`,
and the likely `end`. It also prints `steps`, `steps_done`, the `first_step` that they count from,
the mean `step_s`, the `log` and any `warnings`. `clock` says where the times came from:

- `log`: the progress lines.
- `dates`: the dates of GROMACS's start and checkpoints.
- `modified`: GROMACS's start and the file's last change. This is wrong for a copied log, or one
  from another time zone.
- `watched`: the arrival of new lines.
"""

import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, emit, option, parsed
from joulefront.errors import BadInput
from joulefront.units import format_duration

if TYPE_CHECKING:
    from joulefront.config.progress import Progress
    from joulefront.launch.progress_log import LogProgress

_CLOCKS = {
    "watched": "The log has no clock, so its lines were timed as they came.",
    "dates": "The times are the log's dates of the start and of checkpoints.",
    "modified": "The times are the start that the log states, in this machine's time zone, and "
    "the file's last change. They are wrong for a copy of the log.",
}
_PROGRESS = (
    "lammps, gromacs, namd, openfoam, wrf, cp2k, tqdm, or a regular expression with the optional "
    "groups step, and elapsed, took, elapsed_ms or took_ms."
)
_STEPS = "The run's length, in the unit of the step group, or else in matching lines."
_WATCH = "How long to watch a log that has no clock. Default: 10 to 30 s."


def eta(
    log: Annotated[Path, typer.Argument(help="The job's log, or its folder.", show_default=False)],
    progress: Annotated[str, option("CODE|PATTERN", _PROGRESS)],
    steps: Annotated[str, option("N", _STEPS)],
    watch: Annotated[str | None, option("TIME", _WATCH)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Tell from a running job's log when the job will end."""
    from joulefront.config.progress import EtaOptions
    from joulefront.decision.projection import remaining
    from joulefront.launch.progress_log import read_log

    options = parsed(EtaOptions, progress=progress, steps=steps, watch=watch)
    path = _newest_log(log, options.progress) if log.is_dir() else log
    if path != log:
        print(f"Reading {path}.", file=sys.stderr)
    found = read_log(
        path,
        options.progress,
        options.steps,
        options.watch,
        lambda text: print(text, file=sys.stderr),
    )
    likely_s, low_s, high_s = remaining(found.curve, found.done, options.steps)
    left = options.steps - found.done
    data: dict[str, Any] = {
        "log": str(path),
        "steps": options.steps,
        "steps_done": found.done,
        "first_step": found.first_step,
        "step_s": likely_s / left if left > 0 else None,
        "remaining_s": likely_s,
        "remaining_low_s": low_s,
        "remaining_high_s": high_s,
        "end": _date(found.written + likely_s, "%Y-%m-%dT%H:%M:%S%z"),
        "clock": found.clock,
        "warnings": _warnings(found, options.steps),
    }
    for warning in data["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)
    emit(as_json, data, _text(found, data))


def _newest_log(folder: Path, progress: "Progress") -> Path:
    """The newest of the code's usual logs there."""
    logs = [path for glob in progress.files for path in folder.glob(glob) if path.is_file()]
    if not logs:
        usual = f", and holds no {' or '.join(progress.files)}" if progress.files else ""
        raise BadInput(f"{folder}: is a folder{usual}. Give the log itself")
    return max(logs, key=lambda path: path.stat().st_mtime)


def _count(steps: float) -> str:
    return f"{steps:,.12g}"


def _date(seconds: float, form: str = "%a %d %b %H:%M") -> str | None:
    return time.strftime(form, time.localtime(seconds)) if seconds < 1e11 else None


def _is_idle(found: "LogProgress") -> bool:
    """Whether the log has been silent for far longer than between any two of its lines."""
    times = found.curve.times_s
    longest_s = max((times[index] - times[index - 1] for index in range(1, len(times))), default=0)
    return time.time() - found.written > max(600, 3 * longest_s)


def _warnings(found: "LogProgress", steps: float) -> list[str]:
    warnings = []
    if found.done > steps:
        warnings.append(f"the log shows more steps than --steps {_count(steps)}")
    if found.earlier_steps:
        warnings.append(
            f"the log's runs have more than {_count(steps)} steps together, so only the last run "
            f"counts, and {_count(found.earlier_steps)} earlier steps do not"
        )
    elif found.first_step and found.first_step + found.done <= steps:
        warnings.append(
            f"steps are counted from step {_count(found.first_step)}, where this log begins. If "
            f"the run ends at step {_count(steps)}, give --steps {steps - found.first_step:.12g}"
        )
    if found.done < steps and _is_idle(found):
        warnings.append(
            f"the log was last written {format_duration(time.time() - found.written)} ago, so the "
            "job may have stopped. The time left counts from its last line"
        )
    return warnings


def _text(found: "LogProgress", data: dict[str, Any]) -> str:
    steps = data["steps"]
    if found.done >= steps:
        return f"All {_count(steps)} steps are done."
    share = min(found.done / steps, 0.999)
    runs = f", in {found.runs} runs" if found.runs > 1 else ""
    likely_s, low_s, high_s = (data[f"remaining{end}_s"] for end in ("", "_low", "_high"))
    lines = [
        f"Done: {_count(found.done)} of {_count(steps)} steps ({share:.1%}){runs}",
        f"Time left: {format_duration(likely_s)} ({format_duration(low_s)} to "
        f"{format_duration(high_s)}), at {format_duration(data['step_s'])} a step",
    ]
    if not _is_idle(found) and (latest := _date(found.written + high_s)):
        lines.append(f"Ends: about {_date(found.written + likely_s)}, probably by {latest}")
    return "\n".join([*lines, _CLOCKS[found.clock]] if found.clock in _CLOCKS else lines)
