"""Clocks as each release of Slurm sets them, on stand-ins for NVML and cpufreq."""

import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.launch.clock_watch import ClockWatch, CpuClocks
from joulefront.launch.command import Command
from joulefront.machine.launchers import Request
from joulefront.machine.launchers.srun import Srun
from joulefront.machine.layout import Layout
from slurm.releases import RELEASES

DEFAULT, BOOST, RESTING = 1095, 1410, 210
IDLE, POWER_CAP = 0x1, 0x4


class Card(FakeNvml):
    def __init__(self, version, is_busy=True, cap=BOOST):
        super().__init__(FakeGpu("GPU-a"))
        self.version, self.is_busy, self.cap = version, is_busy, cap
        self.application, self.fixed = DEFAULT, None

    def take(self, option):
        """As the plugin gpu/nvml does. It rounds up, to steps of 15 MHz here."""
        mhz, *others = option.removeprefix("--gpu-freq=").split(",")
        step = -(-int(mhz) // 15) * 15
        if self.version >= "26.05":
            self.fixed = step
        elif "memory=high" in others or self.version < "23.02":
            self.application = self.fixed = step

    def nvmlDeviceGetApplicationsClock(self, handle, clockType):
        return self.application

    def nvmlDeviceGetClockInfo(self, handle, type):
        return min(self.fixed or BOOST, self.cap) if self.is_busy else RESTING

    def nvmlDeviceGetCurrentClocksEventReasons(self, handle):
        return POWER_CAP * (self.cap < (self.fixed or BOOST)) if self.is_busy else IDLE


@pytest.fixture
def verdict(monkeypatch, tmp_path):
    def of(card, mhz, is_obeyed=True):
        card.install(monkeypatch, tmp_path)
        launcher = Srun("srun", card.version)
        monkeypatch.setattr("joulefront.launch.clock_watch.identify", lambda _: launcher)
        clocks = {"gpu_mhz": mhz}
        if is_obeyed:
            card.take(Srun.arguments(Request(Layout(), False, clocks=clocks))[-1])
        watch = ClockWatch(tmp_path, Command([], {}, launcher=["srun"], clocks=clocks))
        watch.stop()
        watch.look()
        return watch.verdicts([], [])["gpu_mhz"]

    return of


@pytest.mark.parametrize("version", RELEASES)
def test_a_gpus_clock_is_judged_under_load(verdict, version):
    assert verdict(Card(version), 1000).actual == 1005
    assert not verdict(Card(version), 1000, is_obeyed=False).effective
    # The application clock reads as asked, although nothing was set and the card boosts.
    assert "under load was 1410 MHz" in verdict(Card(version), DEFAULT, is_obeyed=False).reason


@pytest.mark.parametrize("version", RELEASES)
def test_an_idle_or_capped_card_does_not_condemn_a_setting(verdict, version):
    for card in (Card(version, is_busy=False), Card(version, cap=900)):
        seen = verdict(card, 1005)
        assert (seen.effective, seen.actual) == (True, 1005)
        assert "only the request" in seen.reason
    assert not verdict(Card(version, cap=1200), 1005, is_obeyed=False).effective
    # Where Slurm sets an application clock, even the idle trial shows that it did not.
    ignored = verdict(Card(version, is_busy=False), 1005, is_obeyed=False)
    assert ignored.effective == (version == "26.05.3")


@pytest.mark.parametrize(
    ("asked", "fixed", "actual"),
    [
        (1600, 2000, 2000),
        (1500, 1500, 1500),
        (1600, 1500, None),
        (1600, 2250, None),
        (3000, 2250, None),
    ],
)
def test_a_cpus_clock_is_rounded_up_to_its_table(tmp_path, asked, fixed, actual):
    (folder := tmp_path / "devices/system/cpu/cpu0/cpufreq").mkdir(parents=True)
    (folder / "scaling_available_frequencies").write_text("2250000 2000000 1500000 \n")
    (folder / "scaling_setspeed").write_text(f"{fixed}000\n")
    clocks = CpuClocks(tmp_path, asked)
    clocks.look()
    assert clocks.verdict([0]).actual == actual
    assert not clocks.verdict([0, 1]).effective
