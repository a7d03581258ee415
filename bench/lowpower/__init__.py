"""Low-power waiting beside stock MPI and the MPIs' own wait settings, on two ranks."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import Figure
from bench.lowpower.mpis import EACH_ITS_OWN_NODE, Installed, installed
from joulefront.machine.topology import usable_cores
from joulefront.stats.intervals import estimate

HERE = Path(__file__).parent
LAMMPS_PAIRS = 25
ROUNDS = 3  # of launches
BATCHES = 5  # of each short case in a launch
OWN_SETTINGS = {
    "openmpi": {"OMPI_MCA_mpi_yield_when_idle": "1"},
    "mpich": {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"},
    "intel": {"I_MPI_THREAD_YIELD": "3", "I_MPI_THREAD_SLEEP": "100"},
}


class Case(NamedTuple):
    pattern: str
    work_us: int
    late_us: int
    rounds: int
    order: str = "repeating"


class Timing(NamedTuple):
    """See waits.c."""

    median_us: float
    mean_us: float
    core_share: float
    wake_us: float
    cpu_s: float


Timings = dict[Case, Timing]

BARE = [
    Case(pattern, 0, 0, 10_000)
    for pattern in ("barrier", "allreduce", "bcast", "reduce", "recv", "sendrecv", "waitall")
]
BALANCED = [Case(pattern, 100, 0, 100) for pattern in ("allreduce", "waitall")]
WAITS_10_MS = [
    Case(pattern, 0, 10_000, 30)
    for pattern in ("allreduce", "recv", "waitall", "large_send", "large_bcast")
]
WAITS_100_MS = [Case(pattern, 0, 100_000, 10) for pattern in ("allreduce", "recv")]
# A program works too: without that, 10 us of imbalance would be a loop of bare calls.
SHORT_WAITS = [
    Case(pattern, 50, late, max(10_000 // (late + 50), 10))
    for pattern in ("allreduce", "sendrecv")
    for late in (10, 30, 100, 300, 1000, 3000)
]
RANDOM = [
    Case("allreduce", 50, late, rounds, "random") for late, rounds in ((300, 200), (3000, 50))
]
REPEATING = SHORT_WAITS + WAITS_10_MS + WAITS_100_MS


def _launch(
    mpi: Installed,
    policy: str,
    cases: Sequence[Case],
    variables: dict[str, str] | None = None,
    ranks: int = 2,
) -> list[tuple[Case, Timing]]:
    program = mpi.compile(HERE / "waits.c", "-O1")
    rank = mpi.under(policy, [program, *(":".join(map(str, case)) for case in cases)])
    launcher = mpi.mpiexec(ranks, bound=ranks <= usable_cores())
    lines = subprocess.check_output([*mpi.env(variables), *launcher, *rank], text=True).splitlines()
    return list(zip(cases, (Timing(*map(float, line.split())) for line in lines), strict=True))


def _summary(batches: Sequence[tuple[Case, Timing]]) -> Timings:
    """Medians over a case's batches, but the fastest mean: disturbances only add time."""
    summary = {}
    for case in dict(batches):
        timings = [timing for each, timing in batches if each == case]
        medians = Timing(*map(median, zip(*timings, strict=True)))
        summary[case] = medians._replace(mean_us=min(timing.mean_us for timing in timings))
    return summary


def _in_turn(
    policies: Sequence[str], launch: Callable[[str], list[tuple[Case, Timing]]]
) -> list[Timings]:
    batches: dict[str, list[tuple[Case, Timing]]] = {policy: [] for policy in policies}
    for _, policy in product(range(ROUNDS), policies):
        batches[policy] += launch(policy)
    return list(map(_summary, batches.values()))


def _worst(
    name: str, cases: Iterable[Case], value: Callable[[Case], float], at_most: float | None
) -> Figure:
    case = max(cases, key=value)
    return Figure(
        name, value(case), at_most=at_most, note=f"{case.pattern}, {case.late_us} us late"
    )


def _one_node(mpi: Installed) -> Iterator[Figure]:
    cases = BARE + BATCHES * (BALANCED + SHORT_WAITS) + WAITS_10_MS + WAITS_100_MS + RANDOM
    stock, ours, counting = _in_turn(
        ("stock", "lowpower", "spin"),
        lambda policy: _launch(
            mpi, policy, BARE + BATCHES * BALANCED if policy == "spin" else cases
        ),
    )
    setting = OWN_SETTINGS[mpi.family]
    own = _summary(_launch(mpi, "stock", WAITS_10_MS[:2], setting))

    def share(timings: Timings) -> Callable[[Case], float]:
        return lambda case: 100 * timings[case].core_share

    def slowdown(timings: Timings) -> Callable[[Case], float]:
        return lambda case: 100 * (timings[case].mean_us / stock[case].mean_us - 1)

    small = [case for case in REPEATING + RANDOM if not case.pattern.startswith("large")]
    yield _worst("% of a core in 10 ms waits, stock", WAITS_10_MS, share(stock), None)
    best_own = min(map(share(own), own))
    yield Figure("% of a core in 10 ms waits, own setting", best_own, note=" ".join(setting))
    yield _worst("% of a core in 10 ms waits", WAITS_10_MS, share(ours), 5)
    yield _worst("% of a core in 100 ms waits", WAITS_100_MS, share(ours), 2)
    yield _worst("median wake-up, us", small, lambda case: ours[case].wake_us, 100)
    yield _worst(
        "us added to a balanced call", BARE, lambda c: ours[c].median_us - stock[c].median_us, 1
    )
    yield _worst("% slower, balanced", BALANCED, slowdown(ours), 1)
    yield _worst("% slower, balanced, only counting", BALANCED, slowdown(counting), 1)
    yield _worst("% slower, repeating imbalance", REPEATING, slowdown(ours), 3)
    yield _worst("% slower, random imbalance", RANDOM, slowdown(ours), None)
    for name, some, least in (("10 ms", WAITS_10_MS, 40), ("random 0-6 ms", RANDOM[1:], None)):
        saved = min(100 * (1 - ours[case].cpu_s / stock[case].cpu_s) for case in some)
        yield Figure(f"% fewer CPU-seconds, {name} waits", saved, at_least=least)


def _over_tcp(mpi: Installed) -> Iterator[Figure]:
    bare, waits = Case("allreduce", 0, 0, 3000), WAITS_10_MS[:2]
    repeating = [*waits, *BATCHES * SHORT_WAITS[3:5]]
    cases = [*repeating, RANDOM[1], *BATCHES * [bare]]
    stock, ours = _in_turn(
        ("stock", "lowpower"), lambda policy: _launch(mpi, policy, cases, EACH_ITS_OWN_NODE)
    )
    yield _worst("TCP, % of a core in 10 ms waits", waits, lambda c: 100 * ours[c].core_share, None)
    for name, some in (("bare", [bare]), ("repeating", repeating), ("random", RANDOM[1:])):
        yield _worst(
            f"TCP, % slower, {name}",
            some,
            lambda c: 100 * (ours[c].mean_us / stock[c].mean_us - 1),
            None,
        )


def _crowded(mpi: Installed) -> Iterator[Figure]:
    case, ranks = Case("allreduce", 50, 1000, 30), 2 * usable_cores()
    stock, ours = (
        _summary(_launch(mpi, policy, BATCHES * [case], ranks=ranks))[case]
        for policy in ("stock", "lowpower")
    )
    note = f"{ours.mean_us:.0f} us over {stock.mean_us:.0f} us"
    yield Figure("time over stock, two ranks a core", ours.mean_us / stock.mean_us, note=note)


def _melt(mpi: Installed, policy: str, filled: str) -> tuple[float, float]:
    """The time and CPU-seconds of LAMMPS's loop, by its own account."""
    variables = ["-v", "side", 12, "-v", "filled", filled, "-v", "steps", 100]
    command = ["lmp", "-in", HERE / "melt.lammps", "-log", "none", *variables]
    launch = [*mpi.mpiexec(2, bound=True), *mpi.under(policy, command)]
    text = subprocess.check_output(launch, text=True)
    loop_s, percent = re.findall(r"Loop time of (\S+).*?(\S+)% CPU use", text, re.DOTALL)[0]
    return float(loop_s), 2 * float(loop_s) * float(percent) / 100


def _lammps(mpi: Installed) -> Iterator[Figure]:
    for name, filled in (("balanced", "box"), ("uneven", "half")):
        pairs = []
        for number in range(LAMMPS_PAIRS):
            order = ("stock", "lowpower")[:: 1 if number % 2 else -1]
            pairs.append({policy: _melt(mpi, policy, filled) for policy in order})
        for what, index, sign in (("% slower", 0, 100), ("% fewer CPU-seconds", 1, -100)):
            found = estimate(sign * (p["lowpower"][index] / p["stock"][index] - 1) for p in pairs)
            note = f"95%: {found.low:.1f} to {found.high:.1f}"
            yield Figure(f"LAMMPS {name}, {what}", found.value, note=note)


def figures() -> Iterator[Figure]:
    for family, mpi in installed().items():
        parts = [_one_node, _crowded]
        parts += [_over_tcp] if family == "mpich" else []
        parts += [_lammps] if family == "openmpi" and shutil.which("lmp") else []
        for figure in (figure for part in parts for figure in part(mpi)):
            yield replace(figure, name=f"{family}: {figure.name}")
