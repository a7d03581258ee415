"""What to do about a group of like jobs."""

import math
import posixpath
import shlex
from collections.abc import Iterator

import pandas as pd

from joulefront.jobs.totals import UNFINISHED, Figures
from joulefront.schedulers.history import script_of, time_option
from joulefront.schedulers.job_names import OWN_JOB_PATTERN
from joulefront.units import counted, format_duration

_WORTH_SAYING = 0.1  # of a group's energy
_MOSTLY_IDLE = 0.4
_TIME_MARGIN, _TIME_STEP_S = 1.25, 300
_FEWEST_TIMED, _FEWEST_FOR_A_BAG = 3, 20
_CURES = {
    "failed": (
        "failed",
        "Find the cause{example}, and try each change in a short job before a long one.",
    ),
    "timeout": (
        "hit the time limit",
        "Unless they restart from checkpoints already, write checkpoints or ask for {longer}.",
    ),
    "cancelled": (
        "cancelled",
        "Check a run's first output early, and end interactive jobs when you leave them.",
    ),
    "out_of_memory": ("ran out of memory", "Ask for more memory, or run fewer ranks on a node."),
    "node_failure": ("lost a node", "Write checkpoints, so that a restart loses little."),
    "requeued": ("preempted or requeued", "Write checkpoints, so that a restart loses little."),
}


def _step(kind: str, text: str, command: str | None = None) -> Figures:
    return {"kind": kind, "text": text, "command": command}


def _rounded_up(seconds: float) -> float:
    return max(math.ceil(seconds / _TIME_STEP_S), 1) * _TIME_STEP_S


def _losses(jobs: pd.DataFrame, weight: pd.Series) -> Iterator[tuple[float, Figures]]:
    by_outcome = weight.groupby(jobs["outcome"], observed=True).sum()
    for outcome in UNFINISHED:
        if (stake := by_outcome.get(outcome, 0)) < _WORTH_SAYING * weight.sum() or not stake:
            continue
        which = jobs["outcome"] == outcome
        costliest = jobs["id"][weight[which].fillna(0).idxmax()]
        limit_s = jobs["limit_s"][which].max()
        longer = "more time" if pd.isna(limit_s) else f"more than {format_duration(limit_s)}"
        example = f" in the output of job {costliest}" if costliest else ""
        what, cure = _CURES[outcome]
        count = counted(int(which.sum()), "run")
        yield (
            stake,
            _step(outcome, f"{count} {what}. {cure.format(example=example, longer=longer)}"),
        )


def _fewer_cores(jobs: pd.DataFrame, group: Figures) -> Figures | None:
    if not group["cores"] or (group["idle_share"] or 0) < _MOSTLY_IDLE:
        return None
    busy = (jobs["cpu_s"] / jobs["elapsed_s"])[jobs["idle_s"].notna()].quantile(0.95)
    idle = f"Its cores were {group['idle_share']:.0%} idle."
    if not math.isfinite(busy) or (enough := max(math.ceil(busy - 0.05), 1)) >= group["cores"]:
        return _step("waiting", f"{idle} Find what it waits for, such as files or a download.")
    text = (
        f"{idle} Ask for {counted(enough, 'core')} in place "
        f"of {group['cores']:,}, or check that the program is started on them all."
    )
    return _step("fewer_cores", text)


def _shorter_limit(jobs: pd.DataFrame, group: Figures) -> Figures | None:
    used = jobs["elapsed_s"][jobs["is_completed"]].dropna()
    asked_s = group["median_time_limit_s"]
    if not asked_s or len(used) < _FEWEST_TIMED or (jobs["outcome"] == "timeout").any():
        return None
    if (enough_s := _rounded_up(used.max() * _TIME_MARGIN)) > asked_s / 2:
        return None
    text = (
        f"It asks for {format_duration(asked_s)}, and its longest run took "
        f"{format_duration(used.max())}. With {time_option(enough_s)} it can start sooner."
    )
    return _step("wall_time", text)


def _script(jobs: pd.DataFrame) -> tuple[str | None, str]:
    """The script of the last completed job or else the last job, and its folder if known."""
    done = jobs["is_completed"]
    last = jobs.loc[done.index[done][-1] if done.any() else done.index[-1]]
    is_sure = last["folder"].startswith("/") and last["folder"].isprintable()
    # With --chdir, the working folder is not the one that the script was named from.
    is_sure &= " --chdir" not in last["submit_line"] and " -D" not in last["submit_line"]
    is_sure &= not last["folder"].endswith("+")
    script = None if last["submit_line"].endswith("+") else script_of(last["submit_line"])
    return script, last["folder"] if is_sure else ""


def _tuning(group: Figures, script: str | None, folder: str) -> Figures:
    is_serial = group["cores"] == group["nodes"] == 1 and not group["gpus"]
    if is_serial and group["is_named"] and group["jobs"] >= _FEWEST_FOR_A_BAG:
        text = (
            "These are many one-core jobs. List their commands in a file, and plan them together."
        )
        return _step("bag", text, "joulefront bag plan tasks.txt")
    text = "Look for a layout that needs less energy."
    if not script:
        return _step("tune", f"{text[:-1]}, with its batch script.", "joulefront tune JOB_SCRIPT")
    move = f"cd {shlex.quote(folder)} && " if folder else ""
    return _step("tune", text, f"{move}joulefront tune {shlex.quote(script)}")


def advice(jobs: pd.DataFrame, group: Figures) -> Figures:
    """The group's script, and its next steps, the one with the most energy at stake first."""
    if jobs["name"].str.contains(OWN_JOB_PATTERN).all():
        text = "joulefront submitted these jobs for a study, so there is nothing to tune."
        return {"script": None, "next_steps": [_step("own", text)]}
    weight = jobs["total_j"] if group["total_energy_j"] else pd.Series(1.0, jobs.index)
    stakes = list(_losses(jobs, weight))
    if fewer := _fewer_cores(jobs, group):
        stakes.append((jobs["idle_j"].sum(), fewer))
    script, folder = _script(jobs)
    steps = [step for _, step in sorted(stakes, key=lambda pair: -pair[0])]
    if jobs["is_completed"].any() or not steps:
        steps.append(_tuning(group, script, folder))
    steps += filter(None, [_shorter_limit(jobs, group)])
    return {"script": script and posixpath.join(folder, script), "next_steps": steps}
