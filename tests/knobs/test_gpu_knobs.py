"""Against a stand-in for NVML: no real card is ever set."""

import inspect
import os
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pynvml
import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from energy.readings import series_of
from joulefront.energy.channel import power_channel
from joulefront.energy.knobs import gpu_mhz, nvidia
from joulefront.energy.knobs.control import Controls, NotRestored, commands, recover
from joulefront.energy.trace import Trace
from support import run, shared, tool

BOTH = {"gpu_mhz": 1400, "gpu_cap_w": 400}
UNTOUCHED = (None, 650_000)


@dataclass
class Card(FakeGpu):
    busy_file: Path | None = None  # locked by a process that uses the card
    lock_mhz: int | tuple[int, int] | None = None  # a clock, or a range; NVML tells neither
    limit_mw: int = 650_000  # a site's own, not the card's default
    board_limit_mw: int = 700_000
    capability: int = 9
    idles_below_a_lock: bool = False
    ignores: bool = False
    refuses: bool = False
    is_used: bool = False  # by a program that outlasts the test
    steps: tuple[int, ...] = tuple(range(1980, 344, -15))
    unlocked_mhz: tuple[int, int] = (345, 1980)  # at rest, and under load
    application_mhz: tuple[int, int] | None = None  # the present one, and the default

    @property
    def idle(self):
        with self.busy_file.open("w") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except OSError:
                return False
        return not self.is_used

    @property
    def mhz(self):
        lock = self.lock_mhz or self.unlocked_mhz
        low, high = lock if isinstance(lock, tuple) else (lock, lock)
        return high if not self.idle else 345 if self.idles_below_a_lock else low

    def set(self, **values):
        if self.refuses:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NO_PERMISSION)
        if not self.ignores:
            vars(self).update(values)


class Driver(FakeNvml):
    version = 999  # one without the deprecated functions

    def settings(self):
        return [(card.lock_mhz, card.limit_mw) for card in self.gpus]

    def nvmlDeviceGetHandleByUUID(self, uuid):
        return next(card for card in self.gpus if card.uuid == uuid)

    def nvmlDeviceGetCudaComputeCapability(self, handle):
        return handle.capability, 0

    def nvmlDeviceGetSupportedMemoryClocks(self, handle):
        return [2619, 1593]

    def nvmlDeviceGetSupportedGraphicsClocks(self, handle, memoryClockMHz):
        return list(handle.steps)

    def nvmlDeviceGetApplicationsClock(self, handle, type):
        self._has_function(handle.application_mhz)
        return handle.application_mhz[0]

    def nvmlDeviceGetDefaultApplicationsClock(self, handle, type):
        self._has_function(handle.application_mhz)
        return handle.application_mhz[1]

    def nvmlDeviceSetGpuLockedClocks(self, handle, minGpuClockMHz, maxGpuClockMHz):
        assert minGpuClockMHz == maxGpuClockMHz
        handle.set(lock_mhz=maxGpuClockMHz)

    def nvmlDeviceResetGpuLockedClocks(self, handle):
        handle.set(lock_mhz=None)

    def nvmlDeviceGetClockInfo(self, handle, type):
        return handle.mhz

    def nvmlDeviceGetCurrentClocksEventReasons(self, handle):
        self._has_function(self.version >= 535)
        return pynvml.nvmlClocksEventReasonGpuIdle * handle.idle

    def _has_function(self, has):
        if not has:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)

    def nvmlDeviceGetCurrentClocksThrottleReasons(self, handle):
        self._has_function(self.version < 999)
        return pynvml.nvmlClocksThrottleReasonGpuIdle * handle.idle

    def nvmlDeviceGetPowerManagementLimitConstraints(self, handle):
        return [200_000, 700_000]

    def nvmlDeviceGetPowerManagementLimit(self, handle):
        return handle.limit_mw

    def nvmlDeviceGetEnforcedPowerLimit(self, handle):
        return min(handle.limit_mw, handle.board_limit_mw)

    def nvmlDeviceSetPowerManagementLimit(self, handle, limit):
        assert isinstance(limit, int)
        handle.set(limit_mw=limit)


@pytest.fixture(scope="module")
def libcuda(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("libcuda"), Path(__file__).with_name("libcuda.c")
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    assert run(tool("cc"), *flags, source, "-o", folder / "libcuda.so.1").stderr == ""
    return folder


@pytest.fixture
def driver(sysfs, monkeypatch, libcuda, tmp_path):
    """Two cards, on a machine whose real root is the tree."""
    monkeypatch.setattr(nvidia, "REAL_SYSFS", sysfs)
    monkeypatch.setattr(gpu_mhz, "_RAMP_S", 0.01)
    monkeypatch.delenv(nvidia.HELPER_VARIABLE, raising=False)
    monkeypatch.delenv(nvidia.UNLOCKED_VARIABLE, raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libcuda), prepend=os.pathsep)
    monkeypatch.setenv("BUSY_CARDS", str(tmp_path))
    cards = [Card(uuid, busy_file=tmp_path / uuid) for uuid in ("GPU-aa11", "GPU-bb22")]
    return Driver(*cards).install(monkeypatch, sysfs)


def program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_the_stand_in_has_the_real_functions():
    for name, function in vars(Driver).items():
        if name.startswith("nvml"):
            ours, real = (inspect.signature(f).parameters for f in (function, vars(pynvml)[name]))
            assert len(ours) - 1 == len(real), name


def test_only_allocated_cards_are_set_and_then_restored(sysfs, driver, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-bb")
    with pytest.raises(KeyboardInterrupt), Controls(sysfs).applied(BOTH) as found:
        assert driver.settings() == [UNTOUCHED, (1395, 400_000)]
        raise KeyboardInterrupt
    assert [(one.effective, one.actual) for one in found.values()] == [(True, 1395), (True, 400)]
    assert driver.settings() == [UNTOUCHED] * 2


def test_another_root_never_opens_nvml(sysfs, driver, monkeypatch):
    monkeypatch.setattr(nvidia, "REAL_SYSFS", sysfs / "elsewhere")
    controls = Controls(sysfs)
    with controls.applied(BOTH) as found:
        assert (driver.users, driver.settings()) == (0, [UNTOUCHED] * 2)
    assert not any(one.effective for one in found.values())
    assert controls.status("gpu_mhz").state == "absent"


@pytest.mark.parametrize(
    ("knob", "fault", "words"),
    [
        ("gpu_mhz", {"refuses": True}, "Insufficient Permissions"),
        ("gpu_cap_w", {"refuses": True}, "Insufficient Permissions"),
        ("gpu_mhz", {"ignores": True, "is_used": True}, "GPU-bb22 runs at 1980 MHz"),
        ("gpu_cap_w", {"ignores": True}, "GPU-bb22 reads back 650 W for 400 W"),
        ("gpu_cap_w", {"board_limit_mw": 300_000}, "enforces 300 W"),
        ("gpu_mhz", {"capability": 6}, "older than Volta"),
        ("gpu_cap_w", {"slices": ("MIG-cc",)}, "MIG slice"),
    ],
)
def test_a_fault_of_one_card_undoes_all(sysfs, driver, knob, fault, words, monkeypatch):
    monkeypatch.setenv(nvidia.UNLOCKED_VARIABLE, "1")
    vars(driver.gpus[1]).update(fault)
    with Controls(sysfs).applied({knob: BOTH[knob]}) as found:
        assert driver.settings() == [UNTOUCHED] * 2
    assert not found[knob].effective
    assert words in found[knob].reason
    assert recover() == []


@pytest.mark.parametrize("version", [525, 999])
def test_an_idle_card_proves_nothing(sysfs, driver, version):
    driver.gpus[0].idles_below_a_lock, driver.version = True, version
    with Controls(sysfs).applied(BOTH) as found:
        assert found["gpu_mhz"].effective
        assert "only the request" in found["gpu_mhz"].reason


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"lock_mhz": 1200}, "GPU-aa11 rests at 1200 MHz"),
        ({"lock_mhz": 1980}, "GPU-aa11 rests at 1980 MHz"),
        ({"lock_mhz": (345, 1200)}, "GPU-aa11 runs at 1200 MHz under load"),
        ({"lock_mhz": 1200, "idles_below_a_lock": True}, "GPU-aa11 runs at 1200 MHz under load"),
        ({"lock_mhz": 1200, "application_mhz": (1200, 1200)}, "runs at 1200 MHz under load"),
        ({"lock_mhz": 1200, "application_mhz": (1200, 1500)}, "rests at 1200 MHz"),
        ({"lock_mhz": 1980, "application_mhz": (1980, 1980)}, "rests at 1980 MHz"),
    ],
)
def test_a_site_s_lock_is_not_touched(sysfs, driver, state, words, monkeypatch):
    monkeypatch.setattr(gpu_mhz, "_WATCH_S", 0.01 if "rests" in words else 1)
    vars(driver.gpus[0]).update(state)
    with Controls(sysfs).applied({"gpu_mhz": 900}) as found:
        assert not found["gpu_mhz"].effective
    assert words in found["gpu_mhz"].reason
    assert [card.lock_mhz for card in driver.gpus] == [state["lock_mhz"], None]
    assert all(card.idle for card in driver.gpus)


@pytest.mark.parametrize("capture", ["a100-sxm4-v12", "tesla-t4"])
def test_a_captured_card_that_rests_at_its_application_clock(sysfs, driver, capture, monkeypatch):
    xml = ElementTree.parse(shared(f"energy/nvidia_smi/{capture}.xml"))

    def mhz(path):
        return tuple(int(each.text.split()[0]) for each in xml.iterfind(f".//{path}"))

    kinds = "clocks", "max_clocks", "applications_clocks", "default_applications_clocks"
    rest, top, *application = (mhz(f"{kind}/graphics_clock")[0] for kind in kinds)
    steps = mhz("supported_graphics_clock")
    assert min(steps) < rest < top
    monkeypatch.setattr(gpu_mhz, "_WATCH_S", 3)
    for card in driver.gpus:
        card.set(steps=steps, unlocked_mhz=(rest, top), application_mhz=application)
    with Controls(sysfs).applied({"gpu_mhz": 900}) as found:
        assert [card.lock_mhz for card in driver.gpus] == [900, 900], found


def test_a_card_that_rests_at_its_default_application_clock_is_not_locked(
    sysfs, driver, monkeypatch
):
    monkeypatch.setattr(gpu_mhz, "_WATCH_S", 3)
    for card in driver.gpus:
        steps = tuple(range(1800, 299, -100))
        card.set(steps=steps, unlocked_mhz=(1100, 1800), application_mhz=(1100, 1100))
    with Controls(sysfs).applied({"gpu_mhz": 900}) as found:
        assert [card.lock_mhz for card in driver.gpus] == [900, 900], found


def test_a_site_s_application_clock_is_no_lock(sysfs, driver, monkeypatch):
    monkeypatch.setattr(gpu_mhz, "_WATCH_S", 3)
    driver.gpus[0].set(unlocked_mhz=(345, 1500), application_mhz=(1500, 1980))
    with Controls(sysfs).applied({"gpu_mhz": 900}) as found:
        assert found["gpu_mhz"].effective, found


def test_a_card_that_cannot_be_tried_needs_the_site_s_word(sysfs, driver, monkeypatch):
    monkeypatch.setenv("BUSY_CARDS", "nowhere")
    with Controls(sysfs).applied({"gpu_mhz": 900}) as found:
        assert "cuInit failed with status 100" in found["gpu_mhz"].reason
    monkeypatch.setenv(*re.search(r"export (\w+)=(\w+)", found["gpu_mhz"].reason).groups())
    with Controls(sysfs).applied({"gpu_mhz": 900}):
        assert [card.lock_mhz for card in driver.gpus] == [900, 900]


def test_what_the_site_sets_during_a_launch_stays(sysfs, driver):
    with Controls(sysfs).applied(BOTH):
        driver.gpus[0].set(lock_mhz=1605, limit_mw=300_000)
    assert driver.settings() == [(1605, 300_000), UNTOUCHED]


def test_a_card_that_draws_more_than_its_cap_has_none(sysfs, driver):
    controls = Controls(sysfs)
    with controls.applied({"gpu_cap_w": 400}) as found:
        for watts, holds in [(410, True), (520, False)]:
            card = series_of(
                power_channel("nvml", "GPU-aa11", "gpu", 1, 1), enumerate([watts] * 60)
            )
            assert (
                controls.checked(found, Trace("a", 0, 59, (card,)))["gpu_cap_w"].effective == holds
            )


def test_the_next_start_restores_cards_outside_its_own_allocation(sysfs, driver, monkeypatch):
    with pytest.raises(NotRestored), Controls(sysfs).applied(BOTH):
        driver.gpus[1].refuses = True
    assert ["Could not restore" in sentence for sentence in recover()] == [True, True]
    assert driver.settings() == [UNTOUCHED, (1395, 400_000)]
    driver.gpus[1].refuses = False
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert [sentence.split()[0] for sentence in recover()] == ["Restored"] * 2
    assert driver.settings() == [UNTOUCHED] * 2


def test_status(sysfs, driver, monkeypatch):
    for administrator, state in [(True, "ok"), (False, "denied")]:
        monkeypatch.setattr(nvidia, "is_administrator", lambda answer=administrator: answer)
        clock, cap = map(Controls(sysfs).status, BOTH)
        assert (clock.state, clock.low, clock.high) == (state, 345, 1980)
        assert (cap.state, cap.low, cap.high) == (state, 200, 700)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert Controls(sysfs).status("gpu_mhz").reason == "no GPU is allocated"
    driver.init_error = pynvml.NVML_ERROR_NO_PERMISSION
    assert Controls(sysfs).status("gpu_mhz").state == "denied"


def test_the_helper_is_asked_only_what_the_fix_allows(sysfs, driver, monkeypatch, tmp_path):
    monkeypatch.setattr(nvidia, "is_administrator", lambda: False)
    allowed = re.search(r"\^.*\$", Controls(sysfs).status("gpu_mhz").fix)[0]
    log = tmp_path / "log"
    monkeypatch.setenv(nvidia.HELPER_VARIABLE, program(tmp_path / "smi", f'echo "$@" >> {log}'))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setenv(nvidia.UNLOCKED_VARIABLE, "1")
    driver.gpus[0].is_used = True
    with Controls(sysfs).applied(BOTH) as found:
        assert not any(one.effective for one in found.values())  # this helper sets nothing
    calls = log.read_text().splitlines()
    settings = ["-lgc 1395", "-rgc", "-pl 400.000", "-pl 650.000"]
    assert calls == [f"-i GPU-aa11 {setting}" for setting in settings]
    assert all(re.match(allowed, call) for call in calls)
    program(tmp_path / "smi", "echo a password is required >&2; exit 1")
    with Controls(sysfs).applied(BOTH) as found:
        assert "a password is required" in found["gpu_mhz"].reason


def test_a_helper_that_hangs_may_have_locked_the_clock(sysfs, driver, monkeypatch, tmp_path):
    monkeypatch.setattr(nvidia, "_HELPER_TIMEOUT_S", 0.02)
    monkeypatch.setenv(nvidia.HELPER_VARIABLE, program(tmp_path / "smi", "exec sleep 60"))
    with pytest.raises(NotRestored, match="no answer"), Controls(sysfs).applied({"gpu_mhz": 1400}):
        pass
    monkeypatch.delenv(nvidia.HELPER_VARIABLE)
    assert recover()[0].startswith("Restored gpu_mhz")


def test_the_lines_to_paste_name_the_allocated_cards(tmp_path):
    program(tmp_path / "sudo", 'echo "$@"')
    variables = {"PATH": f"{tmp_path}:{os.defpath}", "CUDA_VISIBLE_DEVICES": "GPU-aa11,GPU-bb22"}
    assert run("sh", "-c", "\n".join(commands(BOTH)), env=variables).stdout.splitlines() == [
        "nvidia-smi --id=GPU-aa11,GPU-bb22 --lock-gpu-clocks=1400,1400",
        "nvidia-smi --id=GPU-aa11,GPU-bb22 --power-limit=400",
    ]
