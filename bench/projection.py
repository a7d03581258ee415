"""How well the end of a run is projected from its start, and what following a launch costs."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import Figure
from bench.projection_runs import STEADY, UNSTEADY, Kind, constructed
from joulefront.config.progress import CODES, Progress
from joulefront.decision.projection import remaining
from joulefront.launch.progress import ProgressFollower
from joulefront.launch.progress_log import read_log

DATA = Path(os.environ.get("JOULEFRONT_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
SEEN = 0.05
TRIALS = 100
# By the first word of a log's name. The truth is read with these alone. `eta` gets the code's
# name where it knows the code, and else the pattern.
LINES = {
    "castep": r"^ *\d+ .* (?P<elapsed>\S+) +<-- SCF",
    "cp2k": r"^ +(?P<step>\d+) .* (?P<took>\S+)$",
    "lammps": r"Step +(?P<step>\d+) -+ CPU = +(?P<elapsed>\S+)",
    "namd": r"^TIMING: (?P<step>\d+) .*Wall: (?P<elapsed>[\d.]+)",
    "openfoam": r"^ExecutionTime = (?P<elapsed>\S+)",
    "pytorch": r"^step:(?P<step>\d+)/\d+ train_time:(?P<elapsed_ms>\d+)ms",
    "qe": r"total cpu time spent up to now is +(?P<elapsed>\S+)",
    "vasp": r"LOOP:.*real time +(?P<took>\S+)",
    "wrf": r"^Timing for main.* (?P<took>\S+) elapsed",
}


class Trial(NamedTuple):
    """The projected time left over the true one."""

    name: str
    likely: float
    low: float
    high: float
    straight_line: float
    has_steady_steps: bool  # nine in ten intervals are within 10% of the median pace
    has_steady_tenths: bool  # after the first 1%, each tenth of the run is within 10% of their mean


def true_curve(lines: list[str], pattern: str) -> list[tuple[int, float, float]]:
    """Each progress line's index, step and time, read without joulefront."""
    points: list[tuple[int, float, float]] = []
    total = last = 0.0
    for index, match in enumerate(map(re.compile(pattern).search, lines)):
        if match:
            values = {name: float(text) for name, text in match.groupdict().items()}
            clock = values.get("elapsed", values.get("elapsed_ms", 0) / 1000)
            total += values.get("took", clock - last if clock >= last else clock)
            last = clock
            points.append((index, values.get("step", len(points) + 1), total))
    return points


def trial(path: Path, folder: Path) -> Trial:
    code = path.name.split("_")[0]
    lines = path.read_text().splitlines()
    indices, steps, times = np.array(true_curve(lines, LINES[code])).T
    first, last = np.searchsorted(steps, np.array([0.01, SEEN]) * steps[-1], side="right") - 1
    head = folder / path.name
    head.write_text("\n".join(lines[: int(indices[last]) + 1]) + "\n")
    found = read_log(head, Progress(pattern=code if code in CODES else LINES[code]), steps[-1])
    left_s = times[-1] - times[last]
    likely, low, high = np.array(remaining(found.curve, found.done, steps[-1])) / left_s
    pace = (times[last] - times[first]) / (steps[last] - steps[first])
    line = pace * (steps[-1] - steps[last]) / left_s
    paces = np.diff(times) / np.diff(steps)
    steady_steps = np.quantile(np.abs(paces / np.median(paces) - 1), 0.9) <= 0.1
    tenths = np.diff(np.interp(np.linspace(steps[first], steps[-1], 11), steps, times))
    steady_tenths = np.all(np.abs(tenths / tenths.mean() - 1) <= 0.1)
    return Trial(path.stem, likely, low, high, line, bool(steady_steps), bool(steady_tenths))


def _of_real_logs() -> Iterator[Figure]:
    paths = sorted(DATA.glob("progress/*.log"))
    if not paths:
        raise SystemExit(f"no logs under {DATA}: set JOULEFRONT_TEST_DATA")
    with tempfile.TemporaryDirectory() as folder:
        trials = [trial(path, Path(folder)) for path in paths]
    for each in trials:
        note = f"{each.low - 1:+.1%} to {each.high - 1:+.1%}; line {each.straight_line - 1:+.1%}"
        note += "; steady" if each.has_steady_steps else ""
        yield Figure(f"eta: {each.name}, % off", 100 * (each.likely - 1), note=note)
    ours = float(np.median([abs(each.likely - 1) for each in trials]))
    line = float(np.median([abs(each.straight_line - 1) for each in trials]))
    note = f"{ours:.1%} against {line:.1%}"
    yield Figure("eta: median error over the straight line's", ours / line, None, 0.999, note)
    held = sum(each.high >= 1 for each in trials)
    yield Figure("eta: logs on which the upper bound holds", held, 11, note=f"of {len(trials)}")
    above = [100 * (each.high - 1) for each in trials if each.has_steady_steps]
    name = "eta: highest bound where steps are steady, % above"
    yield Figure(name, max(above), at_most=12, note=f"of {len(above)}")
    above = [100 * (each.high - 1) for each in trials if each.has_steady_tenths]
    name = "eta: highest bound where tenths are steady, % above"
    yield Figure(name, max(above), note=f"of {len(above)}")


def _of_constructed(name: str, kind: Kind, seen: float) -> Figure:
    rng, steps, highs = np.random.default_rng(1), 20_000, []
    for _ in range(TRIALS):
        curve, left_s = constructed(kind, steps, seen, rng)
        highs.append(remaining(curve, curve.steps[-1], steps)[2] / left_s - 1)
    note = f"it holds in {np.mean(np.array(highs) >= 0):.0%}"
    name = f"{name}, {seen:.0%} seen: bound, % above"
    return Figure(name, 100 * float(np.median(highs)), note=note)


def _cost_of_following(name: str, pattern: str, line: str, header: str = "") -> Figure:
    """100,000 progress lines a second, which arrive in 2,000 pieces."""
    seconds, lines = 5, [line.format(step, step / 1e5) for step in range(500_000)]
    follower = ProgressFollower(Progress(pattern=pattern), Path(os.devnull))
    follower.update([header], 0.0)
    began = time.process_time()
    for start in range(0, len(lines), 50):
        follower.update(lines[start : start + 50], (start + 50) / 1e5)
    share = (time.process_time() - began) / seconds
    assert follower.curve().steps[-1] >= len(lines) - 1
    return Figure(f"following 100,000 lines a second, {name}: % of a core", 100 * share, None, 25)


def figures() -> Iterator[Figure]:
    yield from _of_real_logs()
    for name, kind in (STEADY | UNSTEADY).items():
        for seen in (0.01, 0.05):
            yield _of_constructed(name, kind, seen)
    pattern = r"step (?P<step>\d+) at (?P<elapsed>\S+) s"
    yield _cost_of_following("a pattern", pattern, "step {} at {:.5f} s")
    yield _cost_of_following("lammps", "lammps", "{:8} 1.44 -6.7733 {:.5f}", "Step Temp E_pair CPU")
