"""Faults that this machine cannot have, on constructed profiles."""

from types import SimpleNamespace

import pytest

from joulefront.cases.case import Case, Layout
from joulefront.config.programs import Program
from joulefront.diagnosis import core, machine, placement, system
from joulefront.diagnosis.fits import amdahl, karp_flatt
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.lowpower import Rank
from joulefront.store.profile import (
    Ceiling,
    LaunchProfile,
    NodeProfile,
    PageSample,
    RankProfile,
    Thread,
)

GB = 10**9


def subject(*, hosts="a", threads=None, rank=None, node=None, ceilings=(), metrics=None, waits=()):
    """A launch of 10 s with a rank on each host, healthy but for what is given."""
    threads = threads or [Thread(True, 10, 0, 0, 0, "0")]
    own = {"rank": None, "wall_s": 10, "cpu_s": sum(t.cpu_s for t in threads), "system_s": 0}
    own |= {"minor_faults": 0, "major_faults": 0, "threads": threads, "counters": {}}
    own |= {"parallel_s": 0, "alone_s": 0, "regions": 0, "has_tasks": False}
    quiet = {"cores": [[0, 2], [1, 3]], "io_wait_s": 0, "stolen_s": 0, "swapped_bytes": 0}
    quiet |= {"settings": {}, "pages": [], "has_paused": False}
    profile = LaunchProfile(
        [RankProfile(host, **own | (rank or {})) for host in hosts],
        [NodeProfile(host, **quiet | (node or {})) for host in hosts],
    )
    judged = SimpleNamespace(
        launch=SimpleNamespace(profile=profile, waits=list(waits), time_s=10),
        entry=SimpleNamespace(factors={"threads": len(threads)}),
        reading=SimpleNamespace(metrics=[(*pair, "") for pair in (metrics or {}).items()]),
        job=SimpleNamespace(ceilings=list(ceilings)),
        verdict=("ok", ""),
    )
    case = Case("p", Program(run="p"), Layout(len(hosts), len(hosts), len(threads)), ("p",))
    return ProfiledCase(case, SimpleNamespace(asides=[judged]), True)


def examined(**given):
    found = subject(**given)
    return [check for level in (placement, system, core) for check in level.checks(found)]


def gains(**given):
    advice = (check.advice for check in examined(**given) if check.advice)
    return {each.finding: each.gain and round(each.gain.value, 3) for each in advice}


HALF_BLOCKED = [Thread(True, 5, 0, 0, 0, "0")]
POWERSAVE = {"governor": "powersave", "lowest_khz": "1000000", "highest_khz": "4000000"}
ROOF = [Ceiling("a", 1, 20, 100, 0)]


def streaming(*rates):
    return {"pages": [PageSample(0.01, gbs * GB // 100, 8 * GB, 0) for gbs in rates]}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {}),
        ({"node": {"settings": POWERSAVE | {"clock_driver": "acpi-cpufreq"}}}, {"governor": 0.75}),
        ({"node": {"settings": POWERSAVE | {"clock_driver": "intel_pstate"}}}, {}),
        ({"node": {"settings": {"governor": "powersave", "highest_khz": "4000000"}}}, {}),
        ({"threads": HALF_BLOCKED}, {}),
        ({"threads": HALF_BLOCKED, "node": {"io_wait_s": 4}}, {"io_wait": 0.4}),
        ({"threads": [Thread(True, 5, 0, 0, GB, "0")]}, {"io_wait": 0.5}),
        ({"node": {"io_wait_s": 9, "swapped_bytes": GB}}, {}),
        (
            {
                "threads": HALF_BLOCKED,
                "rank": {"major_faults": 9},
                "node": {"swapped_bytes": GB, "io_wait_s": 5},
            },
            {"swapping": 0.5},
        ),
        ({"rank": {"minor_faults": 10**7, "system_s": 3}}, {"page_faults": 0.3}),
        ({"rank": {"minor_faults": 100, "system_s": 3}}, {}),
        ({"threads": [Thread(True, 5, None, 0, 0, "1")] * 2}, {"shared_cpus": 0.5}),
        ({"threads": [Thread(True, 5, 0, 0, 0, "1")] * 2}, {}),
        ({"ceilings": ROOF, "metrics": {"gbs": 16}}, {"memory_bandwidth": 0.8}),
        (
            {"ceilings": ROOF, "metrics": {"gflops": 4, "flop_per_byte": 0.25}},
            {"memory_bandwidth": 0.8},
        ),
        ({"ceilings": ROOF, "metrics": {"gbs": 5}}, {}),
        ({"ceilings": ROOF, "metrics": {"gbs": 90}}, {}),
        ({"ceilings": ROOF, "node": streaming(9)}, {"memory_bandwidth": 0.9}),
        ({"ceilings": ROOF, "node": streaming(3)}, {}),
        ({"ceilings": ROOF, "node": streaming(19, 0, 0)}, {}),
        ({"ceilings": ROOF, "node": streaming(500)}, {}),
        (
            {"rank": {"counters": {"cycles": 10, "instructions": 3, "cache_misses": 0.1}}},
            {"memory_latency": None},
        ),
        ({"rank": {"counters": {"cycles": 10, "instructions": 20, "cache_misses": 1}}}, {}),
    ],
)
def test_a_fault_is_found_with_its_gain_and_its_lookalikes_are_not(given, expected):
    assert gains(**given) == expected


def test_work_before_mpi_starts_is_no_demand_for_more_cpus():
    """One rank on one CPU, with an idle helper thread. It computes for 10 s, the last 4 in MPI."""
    threads = [Thread(True, 8, 2, 0, 0, "0"), Thread(False, 0.01, 0, 0, 0, "0")]
    waits = [Rank(0, 1, "a", "spin", True, 1, 4, 3.2, 0, 0, {})]
    found = gains(threads=threads, rank={"rank": 0}, node={"cores": [[0]]}, waits=waits)
    assert not found.keys() & {"oversubscription", "shared_cpus"}


def test_an_idle_helper_thread_is_no_rival_while_other_work_takes_the_cpu():
    """The wait before MPI_Init, which looks like a demand for more CPUs, is the longer one."""
    threads = [Thread(True, 3, 7, 0, 0, "0"), Thread(False, 0.02, 0.4, 0, 0, "0")]
    waits = [Rank(0, 1, "a", "spin", True, 1, 6, 2.5, 0, 0, {})]
    assert gains(threads=threads, rank={"rank": 0}, waits=waits).keys() == {"other_work"}


def test_work_before_mpi_starts_hides_no_wait_for_io():
    """It computes for 4 s, starts MPI, and then computes for 3 s and waits for 3 s."""
    threads, waits = (
        [Thread(True, 7, 0, 0, 0, "0")],
        [Rank(0, 1, "a", "spin", True, 1, 6, 3, 0, 0, {})],
    )
    found = gains(threads=threads, rank={"rank": 0}, node={"io_wait_s": 3}, waits=waits)
    assert found == {"io_wait": 0.3}


def test_a_slow_node_is_named_but_not_for_one_disturbed_probe():
    def probes(*of_c):
        return [Ceiling(h, 1, 20, 100, 0) for h in "ab"] + [Ceiling("c", 1, 20, r, 0) for r in of_c]

    (check,) = [c for c in examined(hosts="abc", ceilings=probes(70, 69)) if c.advice]
    assert check.advice.title == "Node c is slower than its peers"
    assert check.advice.gain.value == pytest.approx(0.3)
    assert gains(hosts="abc", ceilings=probes(70, 99)) == {}


def test_threads_on_the_siblings_of_one_core_are_a_warning():
    def binding(*cpus):
        checks = examined(threads=[Thread(True, 10, 0, 0, 0, cpu) for cpu in cpus])
        return next(check.status for check in checks if check.name == "binding")

    assert (binding("0", "2"), binding("0", "1")) == ("warning", "ok")


def test_the_settings_of_the_machine():
    def statuses(**settings):
        node = {"cores": 4, "hardware_threads": 8}
        return [check.status for check in machine.checks(settings, node)]

    assert statuses() == ["not assessed", "not assessed", "ok", "not assessed"]
    assert statuses(governor="schedutil", boost="1", huge_pages="[always] never") == ["ok"] * 4
    bad = statuses(governor="powersave", no_turbo="1", huge_pages="always madvise [never]")
    assert bad == ["warning", "warning", "ok", "warning"]


@pytest.mark.parametrize("serial", [0, 0.02, 0.4])
def test_both_fits_recover_a_serial_fraction(serial):
    counts = [2, 4, 16, 64]
    speedups = [1 / (serial + (1 - serial) / p) for p in counts]
    assert amdahl(counts, speedups) == pytest.approx(serial, abs=1e-12)
    assert list(map(karp_flatt, speedups, counts)) == pytest.approx([serial] * 4, abs=1e-12)
