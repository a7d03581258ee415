import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from joulefront.config.programs import Knobs
from joulefront.energy.knobs import control, originals
from joulefront.energy.knobs.control import KNOBS, Controls, NotRestored, commands, recover
from joulefront.errors import BadInput
from knobs.kernel import file_modes_apply, node, number, snapshot
from support import run

SETTINGS = {"cpu_mhz": 2000, "cpu_cap_w": 100}
HOLD = f"""
import os, sys
from pathlib import Path
from joulefront.energy.knobs import sysfs
from joulefront.energy.knobs.control import Controls

write, writes_left = sysfs.write_file, int(sys.argv[2])
def write_then_die(path, value):
    global writes_left
    write(path, value)
    if not (writes_left := writes_left - 1):
        os.kill(os.getpid(), 9)
sysfs.write_file = write_then_die

with Controls(Path(sys.argv[1])).applied({SETTINGS}):
    print("held", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def before(sysfs):
    node(sysfs)
    return snapshot(sysfs)


@contextmanager
def holder(sysfs, **variables):
    """Another process, which holds the settings until the block ends."""
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, sysfs.name, "-1"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        cwd=sysfs.parent,
        env=os.environ | variables,
    ) as process:
        assert process.stdout.readline() == b"held\n"
        yield process


def leave_changed(sysfs):
    """As a killed holder leaves the machine, at less cost than starting one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(control, "_undo", lambda *_: None)
        with Controls(sysfs).applied(SETTINGS):
            pass


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt, SystemExit])
def test_an_exception_restores(sysfs, before, error):
    with pytest.raises(error), Controls(sysfs).applied(SETTINGS):
        assert snapshot(sysfs) != before
        raise error
    assert snapshot(sysfs) == before
    assert recover() == []


def test_ctrl_c_restores(sysfs, before):
    with holder(sysfs) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert snapshot(sysfs) == before


def test_ctrl_c_at_every_write_interrupts_neither_setting_nor_restoring(sysfs, before, kernel):
    kernel.before_write = lambda *_: os.kill(os.getpid(), signal.SIGINT)
    handler, done = signal.getsignal(signal.SIGINT), threading.Event()
    threading.Thread(target=done.wait).start()  # as a sampler's thread, it may take the signal
    try:
        with pytest.raises(KeyboardInterrupt), Controls(sysfs).applied(SETTINGS):
            pytest.fail("the launch began after Ctrl-C")
    finally:
        done.set()
    assert snapshot(sysfs) == before
    assert originals.saved() == []
    assert signal.getsignal(signal.SIGINT) is handler


def test_the_next_start_restores_after_kill_9(sysfs, before):
    with holder(sysfs) as process:
        process.kill()
        process.wait()
    assert snapshot(sysfs) != before
    cap, clock = recover()
    assert cap.startswith("Restored cpu_cap_w")
    assert clock.startswith("Restored cpu_mhz")
    assert snapshot(sysfs) == before
    assert recover() == []


@pytest.mark.parametrize("last_write", ["first", "while restoring"])
def test_kill_9_between_two_writes(sysfs, before, last_write):
    writes = 1 if last_write == "first" else 2 * len(os.sched_getaffinity(0)) + 5
    assert run(sys.executable, "-c", HOLD, sysfs, writes, input="").returncode == -9
    assert snapshot(sysfs) != before
    assert recover()
    assert snapshot(sysfs) == before


def test_a_dead_runs_settings_are_never_taken_for_the_originals(sysfs, before):
    leave_changed(sysfs)
    with Controls(sysfs).applied({"cpu_mhz": 1000, "cpu_cap_w": 50}) as found:
        assert all(one.effective for one in found.values())
    assert snapshot(sysfs) == before


@pytest.mark.parametrize("cache", ["cache", "another user's cache"])
def test_a_live_holder_is_left_alone(sysfs, before, cache):
    with holder(sysfs, JOULEFRONT_CACHE=str(sysfs.parent / cache)):
        held = snapshot(sysfs)
        assert recover() == []
        with Controls(sysfs).applied({"cpu_mhz": 1000}) as found:
            assert found["cpu_mhz"].reason == "another process is turning this knob"
        assert snapshot(sysfs) == held != before
    assert snapshot(sysfs) == before


def test_state_of_another_boot_or_host_is_ignored(sysfs, before, monkeypatch):
    leave_changed(sysfs)
    left = snapshot(sysfs)
    monkeypatch.setattr(originals, "_this_boot", lambda: "another")
    assert recover() == []
    assert snapshot(sysfs) == left


def test_a_failed_restore_is_reported_and_kept_for_the_next_try(sysfs, before):
    limit = sysfs / "class/powercap/intel-rapl:1/constraint_1_power_limit_uw"
    with file_modes_apply():
        failure = pytest.raises(NotRestored, match=r"cpu_cap_w could not .* permission denied")
        with failure, Controls(sysfs).applied(SETTINGS):
            limit.chmod(0o444)
        assert snapshot(sysfs) == before | {limit: "100000000\n"}
        (sentence,) = recover()
        assert "Could not restore" in sentence
        with Controls(sysfs).applied({"cpu_cap_w": 50}) as found:
            assert "an earlier run left it changed" in found["cpu_cap_w"].reason
    limit.chmod(0o644)
    assert recover()[0].startswith("Restored cpu_cap_w")
    assert number(limit) == 150_000_000


def test_a_damaged_record_does_not_stop_the_others(sysfs, before):
    leave_changed(sysfs)
    originals.saved()[0].write_text("{")
    damaged, restored = recover()
    assert "damaged" in damaged
    assert restored.startswith("Restored cpu_mhz")


def test_another_users_record_is_not_obeyed(sysfs, before, monkeypatch):
    leave_changed(sysfs)
    left = snapshot(sysfs)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert ["as that user" in sentence for sentence in recover()] == [True, True]
    assert snapshot(sysfs) == left


def test_a_root_that_is_gone_is_forgotten(sysfs, before):
    leave_changed(sysfs)
    sysfs.rename(sysfs.with_name("moved"))
    assert ["no longer exists" in sentence for sentence in recover()] == [True, True]
    assert recover() == []


def test_nothing_is_written_unless_the_originals_were_saved(sysfs, before, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(originals, "write_text", full_disk)
    with Controls(sysfs).applied(SETTINGS) as found:
        assert snapshot(sysfs) == before
    assert "no space left" in found["cpu_mhz"].reason


def test_one_knob_holds_while_another_is_dropped(sysfs, before):
    with Controls(sysfs).applied({"cpu_mhz": 9000, "cpu_cap_w": 100}) as found:
        assert number(sysfs / "class/powercap/intel-rapl:0/constraint_1_power_limit_uw") == 10**8
    assert (found["cpu_mhz"].effective, found["cpu_cap_w"].effective) == (False, True)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"cpu_hz": 1}, "did you mean 'cpu_mhz'"), ({"cpu_mhz": float("nan")}, "above 0 MHz")],
)
def test_bad_settings(sysfs, settings, words):
    with pytest.raises(BadInput, match=words), Controls(sysfs).applied(settings):
        pass
    with pytest.raises(BadInput, match=words):
        commands(settings)


def test_every_knob_is_found_and_has_its_key_in_the_config():
    assert {*KNOBS, "wait"} == set(Knobs.model_fields)
    assert list(KNOBS).index("gpu_mhz") < list(KNOBS).index("gpu_cap_w")
