"""What sampling and accounting cost, on a constructed tree of two sockets with memory."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import Figure
from joulefront.energy.account import Energy
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.energy.totals import best, totals

ZONES = {"0": "package-0", "0:0": "dram", "1": "package-1", "1:0": "dram"}


def build_tree(sysfs: Path) -> None:
    for zone, name in ZONES.items():
        folder = sysfs / f"class/powercap/intel-rapl:{zone}"
        folder.mkdir(parents=True)
        (folder / "name").write_text(name)
        (folder / "energy_uj").write_text("240422366267\n")
        (folder / "max_energy_range_uj").write_text("262143328850\n")


def percent_of_a_core(sampler: Sampler, seconds: float) -> float:
    wall, cpu = time.perf_counter(), time.process_time()
    sampler.begin()
    time.sleep(seconds)
    sampler.end()
    return 100 * (time.process_time() - cpu) / (time.perf_counter() - wall)


def begin_and_end_ms(sampler: Sampler) -> float:
    time.sleep(0.005)
    start = time.perf_counter()
    sampler.begin()
    sampler.end()
    return 1e3 * (time.perf_counter() - start)


def totals_us(repeats: int = 20_000) -> float:
    rows = [
        Energy("a", "powercap", zone, name.partition("-")[0], "counter", "launch", 1.0, 50.0, ())
        for zone, name in ZONES.items()
    ]
    start = time.process_time()
    for _ in range(repeats):
        best(totals(rows, ["a"]), uses_gpu=False)
    return 1e6 * (time.process_time() - start) / repeats


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        build_tree(Path(folder))
        with Sampler(SensorSettings(Path(folder))) as sampler:
            yield Figure("sampler, % of a core", percent_of_a_core(sampler, 8.0), at_most=0.5)
            added_ms = median(begin_and_end_ms(sampler) for _ in range(100))
            yield Figure("sampler, ms added to a launch", added_ms, at_most=2.0)
    yield Figure("totals of a launch, us", totals_us())
