"""What profiling adds to a launch.

Whole launches vary by more than the 1% that is allowed. So each cost is also magnified until it
shows, and scaled back.
"""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import Figure
from joulefront.config.reading import YamlDocument
from joulefront.launch.profiling import pages
from joulefront.machine.topology import last_level_cache_bytes, usable_cpus
from joulefront.native.build import build
from joulefront.pipeline.resolve import resolve
from joulefront.runner.recorder import recording
from joulefront.search.strategy import LaunchRequest
from joulefront.stats.intervals import estimate, ratio
from joulefront.store.records import PROFILE

ROUNDS = 21
HERE = Path(__file__).parent
THREADS = 2
EMPTY_REGIONS, USUAL_REGION_S = 500_000, 100e-6
STREAM = ["25000000", "400", "1"]  # 200 MB
SAMPLES, SAMPLE_GAP_S = 20, 0.04

Times = dict[int, float]


def _profiled_and_plain_s(program: dict[str, object]) -> tuple[Times, Times]:
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        config = {"programs": {"p": program}, "results": folder}
        plan = resolve(YamlDocument(config), YamlDocument())
        (case,) = plan.cases.values()
        times_s: dict[str, Times] = {PROFILE: {}, "measure": {}}
        launch_s = 1.0
        with recording(plan, case.allocation) as recorder:
            recorder.introduce([case])
            for round_ in range(ROUNDS + 1):
                for phase in sorted(times_s, reverse=round_ % 2 == 1):
                    moments = pages.moments_s(launch_s, round_) if phase == PROFILE else None
                    result = recorder.launch(
                        LaunchRequest(case, phase, round_, sample_at_s=moments)
                    )
                    assert result.verdict[0] == "ok", result.verdict
                    launch_s = result.launch.time_s
                    if round_:
                        times_s[phase][round_] = result.launch.time_s
    return times_s[PROFILE], times_s["measure"]


def _whole_launches(name: str, program: dict[str, object]) -> Figure:
    """This includes any cost that the magnified figures leave out."""
    profiled_s, plain_s = _profiled_and_plain_s(program)
    found = ratio(profiled_s, plain_s)
    assert found.low and found.high
    low, value, high = (100 * (each - 1) for each in (found.low, found.value, found.high))
    note = f"95%: {low:.1f} to {high:.1f}, of {median(plain_s.values()):.1f} s"
    return Figure(f"profiling {name}: % added", value, at_most=1, note=note)


def _scaled_back(name: str, added_s: list[float], period_s: float) -> Figure:
    found = estimate(1e6 * each for each in added_s)
    assert found.low is not None and found.high is not None
    note = f"{found.value:.5g} us each (95%: {found.low:.5g} to {found.high:.5g})"
    return Figure(
        f"{name}: % added, upper limit", found.high / period_s / 1e4, at_most=1, note=note
    )


def _regions(loops: str) -> Figure:
    program = {"run": [loops, str(THREADS), str(EMPTY_REGIONS), "1"], "threads": THREADS}
    profiled_s, plain_s = _profiled_and_plain_s(program)
    added_s = [(profiled_s[round_] - plain_s[round_]) / EMPTY_REGIONS for round_ in plain_s]
    return _scaled_back("timing OpenMP regions of 100 us", added_s, USUAL_REGION_S)


def _stream_s(loops: str, samples: int) -> float:
    cache_bytes = last_level_cache_bytes(usable_cpus(), Path("/sys")) or 0
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS)}
    started = time.perf_counter()
    with subprocess.Popen([loops, *STREAM], stdout=subprocess.DEVNULL, env=environment) as stream:
        time.sleep(0.2)  # it fills its array
        for _ in range(samples):
            pages.sample(stream.pid, THREADS, cache_bytes)
            time.sleep(SAMPLE_GAP_S)
        assert stream.poll() is None, "the stream ended before its last sample"
    return time.perf_counter() - started


def _page_samples(loops: str) -> Figure:
    added_s = [(_stream_s(loops, SAMPLES) - _stream_s(loops, 0)) / SAMPLES for _ in range(ROUNDS)]
    return _scaled_back("sampling 200 MB of pages every 6 s", added_s, pages.LEAST_PERIOD_S)


def figures() -> Iterator[Figure]:
    loops = str(build(HERE / "profiling_loops.c", ["-O2", "-fopenmp"]))
    yield _regions(loops)
    yield _page_samples(loops)
    yield _whole_launches("a stream", {"run": [loops, *STREAM], "threads": THREADS})
    if lammps := shutil.which("lmp"):
        script = str(HERE / "lowpower/melt.lammps")
        sizes = ["-v", "side", "12", "-v", "filled", "box", "-v", "steps", "500"]
        command = [lammps, "-in", script, "-log", "none", *sizes]
        yield _whole_launches("LAMMPS", {"run": command, "ranks": 2, "mpi": "system"})
