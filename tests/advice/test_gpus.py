"""Advice for GPU programs. The cards are a stand-in for NVML, or traces recorded on real ones."""

import csv
import inspect
import os
import re
import sys
import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest
from pytest import approx

from advice.test_system import subject
from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.diagnosis import gpus
from joulefront.energy.knobs.base import settles
from joulefront.launch.profiling import gpus as watching
from joulefront.launch.profiling.gpus import GpuWatch, Sample, summary
from joulefront.report.summary import summarise
from support import shared

POWER_CAP = pynvml.nvmlClocksEventReasonSwPowerCap
HOT = pynvml.nvmlClocksEventReasonSwThermalSlowdown
BRAKE = pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown | pynvml.nvmlClocksEventReasonHwSlowdown
SETTING = pynvml.nvmlClocksEventReasonApplicationsClocksSetting
STRANGER = 2**22 + 1  # above any process id


def card(*spells, others=(), cap_w=700):
    """Each spell is its seconds, how busy the card is, and what else is unusual."""
    samples = []
    for seconds, busy, *unusual in spells:
        state = {"mhz": 1980, "processes": frozenset({1})} | dict(*unusual)
        samples += [
            Sample((len(samples) + n) / 5, busy, **state) for n in range(round(5 * seconds))
        ]
    return replace(summary("GPU-a", samples, others), top_mhz=1980, cap_w=cap_w, usual_cap_w=700)


def examined(*cards, ranks=1, knobs=None, **node):
    found = subject(hosts="a" * ranks, node={"gpus": list(cards)} | node)
    del found.evidence.asides[0].launch.profile.nodes[1:]
    found.case = replace(found.case, layout=replace(found.case.layout, gpus=1), knobs=knobs or {})
    return [*gpus.system_checks(found), *gpus.application_checks(found)]


def gains(*cards, **given):
    advice = (check.advice for check in examined(*cards, **given) if check.advice)
    return {each.finding: each.gain.value for each in advice}


def slowed(reasons, mhz=990, **limits):
    return card((10, 1, {"reasons": reasons, "mhz": mhz}), **limits)


def beside_a_stranger(share):
    shares = None if share is None else {1: 1 - share, STRANGER: share}
    state = {"processes": frozenset({1, STRANGER}), "shares": shares}
    return card((10, 1, state), others={STRANGER})


BUSY, IDLE = card((10, 0.98)), card((10, 0))
TWO_RANKS = card((10, 1, {"processes": frozenset({1, 2})}))
CASES = {
    "healthy": ([BUSY, BUSY], {}, {}),
    "gaps between kernels": ([card((10, 0.8))], {}, {}),
    "a long start and end": ([card((1.2, 0), (0.2, 0.2), (3, 0), (4, 1), (1.6, 0))], {}, {}),
    "the last launch shows": ([card((0.8, 1), (5.2, 0), (4, 1))], {}, {}),
    "one card waits for another": ([BUSY, card((10, 0.4))], {"ranks": 2}, {}),
    "starved": ([card((10, 0.4))], {}, {"gpu_starved": 0.41}),
    "starved in long spells": ([card((3, 1), (4, 0), (3, 1))], {}, {"gpu_starved": 0.39}),
    "unused": ([card((1.2, 0), (0.2, 0.3), (8.6, 0))], {}, {"gpu_idle": 1}),
    "three of four unused": ([BUSY, IDLE, IDLE, IDLE], {}, {"gpu_idle": 0.75}),
    "one rank's two processes": ([TWO_RANKS, IDLE], {}, {"gpu_idle": 0.5}),
    "ranks on one card": ([TWO_RANKS, IDLE], {"ranks": 2}, {"gpu_shared": 0.44}),
    "a stray context": ([TWO_RANKS, BUSY], {"ranks": 2}, {}),
    "ranks share the only card": ([TWO_RANKS], {"ranks": 2}, {}),
    "a stranger works": ([beside_a_stranger(0.5)], {}, {"gpu_shared": 0.44}),
    "a stranger rests": ([beside_a_stranger(0)], {}, {}),
    "a stranger is not timed": ([beside_a_stranger(None)], {}, {}),
    "hot": ([BUSY, slowed(HOT | POWER_CAP)], {}, {"gpu_throttled": 0.34}),
    "a little hot": ([slowed(HOT, 1900)], {}, {}),
    "hot at the clock asked for": ([slowed(HOT)], {"knobs": {"gpu_mhz": 1005}}, {}),
    "braked": ([slowed(BRAKE)], {}, {"gpu_throttled": 0.34}),
    "flat out at its usual cap": ([slowed(POWER_CAP)], {}, {}),
    "the site's cap": ([slowed(POWER_CAP, cap_w=300)], {}, {"gpu_throttled": 0.34}),
    "its own cap": ([slowed(POWER_CAP, cap_w=300)], {"knobs": {"gpu_cap_w": 300}}, {}),
    "the site's clock": ([slowed(SETTING)], {}, {"gpu_throttled": 0.34}),
    "its own clock": ([slowed(SETTING)], {"knobs": {"gpu_mhz": 1200}}, {}),
    "too brief": ([card((1.5, 0))], {}, {}),
}


@pytest.mark.parametrize(("cards", "given", "expected"), CASES.values(), ids=CASES)
def test_a_fault_is_found_with_its_gain_and_its_lookalikes_are_not(cards, given, expected):
    """Of the 10 s, 8.8 are sampled, and 6.8 are left without the two blurred ends."""
    assert gains(*cards, **given) == approx(expected, abs=0.01)


def test_the_cure_follows_what_the_host_does_meanwhile():
    def cure(**node):
        return next(c.advice.action for c in examined(card((10, 0.4)), **node) if c.advice)

    assert "`threads`" in cure()
    assert "storage" in cure(io_wait_s=5)


@pytest.mark.parametrize("model", ["a100", "rtx3090"])
@pytest.mark.parametrize(("load", "busy"), [("step", 1.0), ("square", 0.5)])
def test_real_cards_under_a_steady_load_and_one_that_is_off_half_the_time(model, load, busy):
    lines = shared(f"energy/gpu_traces/{model}_{load}_nvidia_smi.csv").read_text().splitlines()
    rows = [row for row in csv.reader(lines[1:]) if len(row) > 4]
    times = [datetime.fromisoformat(row[0].replace("/", "-") + "Z").timestamp() for row in rows]
    samples = {
        (when - times[0]) // watching.INTERVAL_S: Sample(
            when - times[0], int(row[1]) / 100, int(row[4])
        )
        for when, row in zip(times, rows, strict=True)
    }
    found = replace(summary("GPU-a", list(samples.values())), top_mhz=2100)
    assert found.busy_at_work == approx(busy, abs=0.02)
    assert gains(found).keys() == ({"gpu_starved"} if busy < 1 else set())


@pytest.mark.parametrize(("levels", "busy"), [((1, 0.98), 0.99), ((0.9, 0.6, 0.1, 0.4), 0.5)])
def test_a_load_that_flickers_between_two_rests_counts_by_its_mean(levels, busy):
    """The two samples that are half in a rest, and those of the rests, are left out."""
    flicker = [(0.2, level) for level in levels] * (40 // len(levels))
    found = card((2, 0), (0.2, 0.3), *flicker, (0.2, 0.3), (2, 0))
    assert found.busy_at_work == approx(busy, abs=0.02)
    assert gains(found).keys() == ({"gpu_starved"} if busy == 0.5 else set())


@dataclass
class Card(FakeGpu):
    """A process uses it by writing `PERCENT` to the file `PID` in its folder."""

    folder: Path | None = None
    strangers: dict[int, int] = field(default_factory=dict)
    reasons: int = 0

    def users(self):
        files = (path for path in self.folder.glob("*") if Path("/proc", path.name).exists())
        return {int(path.name): int(path.read_text() or 0) for path in files} | self.strangers


class Driver(FakeNvml):
    samples = 0

    def nvmlDeviceGetUtilizationRates(self, handle):
        handle.answer()
        self.samples += 1
        return pynvml.c_nvmlUtilization_t(min(sum(handle.users().values()), 100), 0)

    def nvmlDeviceGetComputeRunningProcesses(self, handle):
        return [SimpleNamespace(pid=pid) for pid in handle.users()]

    def nvmlDeviceGetProcessUtilization(self, handle, timeStamp):
        if not (users := handle.users()):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        sample = pynvml.c_nvmlProcessUtilizationSample_t
        return [sample(pid=pid, timeStamp=timeStamp + 1, smUtil=users[pid]) for pid in users]

    def nvmlDeviceGetCurrentClocksEventReasons(self, handle):
        return handle.reasons

    def nvmlDeviceGetClockInfo(self, handle, type):
        return 990 if handle.reasons else 1980

    def nvmlDeviceGetMaxClockInfo(self, handle, type):
        return 1980

    def nvmlDeviceGetEnforcedPowerLimit(self, handle):
        return 700_000

    def nvmlDeviceGetPowerManagementDefaultLimit(self, handle):
        return 700_000


@pytest.fixture
def driver(study, monkeypatch):
    """Three cards, whose utilisation has next to no lag."""
    monkeypatch.setattr(watching, "LAG_S", 0.03)
    monkeypatch.setattr(watching, "INTERVAL_S", 0.01)
    monkeypatch.setattr(gpus, "LEAST_SAMPLED_S", 0.1)
    monkeypatch.setattr("joulefront.energy.idle.LONGEST_S", 0)
    cards = [Card(f"GPU-{name}", folder=study.beside(f"GPU-{name}")) for name in "abc"]
    for each in cards:
        each.folder.mkdir()
    return Driver(*cards).install(monkeypatch, study.folder / "sys")


def test_the_stand_in_has_the_real_functions():
    for name, function in vars(Driver).items():
        if name.startswith("nvml"):
            ours, real = (inspect.signature(f).parameters for f in (function, vars(pynvml)[name]))
            assert list(ours)[1:] == list(real)


def advise(study, driver, programs, profile=1):
    cards = driver.gpus[0].folder.parent
    study.script("use", f"echo $1 > {cards}/${{2:-${{CUDA_VISIBLE_DEVICES%%,*}}}}/$$; sleep 0.6")
    repeats = {"warmup": 0, "min": 1, "max": 1, "profile": profile}
    study.configure(programs=programs, energy={"sysfs": "sys"}, repeats=repeats)
    assert {row["status"] for row in study.measure()} == {"ok"}
    found = (row for row in study.rows("advice") if row["finding"].startswith("gpu"))
    return {(row["group"], row["finding"]): row for row in found}


@pytest.mark.slow
def test_faults_of_programs_reach_the_table_the_summary_and_the_report(study, driver):
    on_one_card = "from mpi4py import MPI; import os; os.system('env -i ./use 50 GPU-a')"
    programs = {
        "starved": {"run": "./use 30", "gpus": 1},
        "healthy": {"run": "./use 95", "gpus": 1},
        "host": {"run": "sleep 0.6", "gpus": 1},
        "piled": {"run": [sys.executable, "-c", on_one_card], "gpus": 1, "ranks": 2},
    }
    found = advise(study, driver, programs)
    assert found.keys() == {
        ("starved", "gpu_starved"),
        ("host", "gpu_idle"),
        ("piled", "gpu_shared"),
    }
    assert "ran kernels 30% of the time" in found["starved", "gpu_starved"]["evidence"]
    assert found["piled", "gpu_shared"]["evidence"].startswith("2 of its processes")
    healthy = {c["name"]: c["status"] for c in study.rows("checks") if c["group"] == "healthy"}
    assert [status for name, status in healthy.items() if "GPU" in name] == ["ok"] * 4
    assert re.search(r"Advice for \w+: It.* GPU", summarise(study.results))
    study.report("Advice")
    page = (study.results / "report.html").read_text()
    assert all(row["title"] in page for row in found.values())


@pytest.mark.slow
def test_faults_of_the_node_are_found_and_measured_launches_are_left_alone(study, driver):
    driver.gpus[0].reasons, driver.gpus[0].strangers = HOT, {STRANGER: 50}
    programs = {"p": {"run": "./use 50", "gpus": 1}}
    assert (advise(study, driver, programs, profile=0), driver.samples) == ({}, 0)
    assert advise(study, driver, programs).keys() == {("p", "gpu_shared"), ("p", "gpu_throttled")}
    assert driver.users == 0


@pytest.mark.parametrize(("knows_ours", "others"), [(True, 1), (False, 0)])
def test_a_late_stranger_is_told_only_where_the_ids_are_ours(study, driver, knows_ours, others):
    watch = GpuWatch(study.folder / "sys", ["GPU-b"], lambda pid: knows_ours and pid == os.getpid())
    driver.gpus[1].strangers = {os.getpid(): 50, STRANGER: 50}
    while driver.samples < 10:
        time.sleep(0.01)
    assert [(each.uuid, each.others) for each in watch.stop()] == [("GPU-b", others)]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"slices": ("MIG-1",)}, "MIG slice"),
        ({"error": pynvml.NVML_ERROR_GPU_IS_LOST}, "GPU is lost"),
        ({"delay_s": 3600}, "did not answer"),
    ],
)
def test_a_card_that_tells_nothing_is_not_called_idle(study, driver, fault, words, monkeypatch):
    patience_s = 0.3 if "delay_s" in fault else 60
    monkeypatch.setattr(watching, "_PATIENCE_S", patience_s)
    vars(driver.gpus[0]).update(fault)
    watch = GpuWatch(study.folder / "sys", [], bool)
    settles(lambda: watch.refusal, patience_s)
    (check,) = examined(*watch.stop(), no_gpus=watch.refusal)
    assert (check.status, words in check.text) == ("not assessed", True)
