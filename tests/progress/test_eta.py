"""joulefront eta."""

import json
import os
import sys
import threading
import time

import pytest

from support import joulefront_here, run

PATTERN = r"step (?P<step>\d+) at (?P<elapsed>\S+)"


def eta(log, progress, steps, *options):
    return joulefront_here("eta", log, "--progress", progress, "--steps", steps, *options)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "job.log"
    path.write_text("".join(f"step {5000 + n} at {30 + 2 * n}\n" for n in range(1, 101)))
    return path


def test_the_time_left(log):
    data = json.loads(eta(log, PATTERN, "1e3", "--json").stdout)
    assert (data["steps_done"], data["first_step"], data["warnings"]) == (100, 5000, [])
    assert data["remaining_s"] == pytest.approx(1800)
    assert 1650 < data["remaining_low_s"] < 1800 < data["remaining_high_s"] < 1950
    text = eta(log, PATTERN, "1,000").stdout
    assert "100 of 1,000 steps (10.0%)" in text and "left: 30.0 min" in text and "Ends" in text


def test_a_restart_and_an_old_log_are_pointed_out(log):
    os.utime(log, (1e9, 1e9))
    done = eta(log, PATTERN, 6000)
    assert "give --steps 1000" in done.stderr and "may have stopped" in done.stderr
    assert done.returncode == 0 and "Ends" not in done.stdout


def test_a_finished_run_needs_no_clock(tmp_path):
    (tmp_path / "log.lammps").write_text("Step Temp\n0 1.5\n50 1.5\n")
    assert eta(tmp_path, "lammps", 50).stdout == "All 50 steps are done.\n"


def test_a_log_without_a_clock_is_watched(log):
    stop = threading.Event()

    def write():
        began, step = time.monotonic(), 5100
        while not stop.wait(0.05):
            with log.open("a") as file:  # the step follows the time, however late we wake
                file.write(f"step {step + round(1000 * (time.monotonic() - began))}\n")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        done = eta(log, r"step (?P<step>\d+)", 1e6, "--watch", "2s", "--json")
    finally:
        stop.set()
        writer.join()
    data = json.loads(done.stdout)
    assert (data["clock"], data["step_s"]) == ("watched", pytest.approx(0.001, rel=0.5))


@pytest.mark.parametrize(
    ("name", "progress", "steps", "message"),
    [
        ("job.log", "lammps", 10, "lines such as:\n  step 5100 at 230"),
        ("job.log", "vasp", 10, "The known codes are lammps, "),
        ("job.log", r"step (?P<step>\d+)", 1000, "add a group for it"),
        ("job.log", "gromax", 10, "did you mean 'gromacs'"),
        ("job.log", PATTERN, 0, "--steps"),
        ("nothing", PATTERN, 10, "no such file"),
        (".", "wrf", 10, "holds no rsl.error.0000"),
    ],
)
def test_bad_input(log, name, progress, steps, message):
    os.utime(log, (1e9, 1e9))
    done = eta(log.parent / name, progress, steps)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_real_tqdm(tmp_path):
    pytest.importorskip("tqdm")
    program = """import time, tqdm
for _ in tqdm.trange(7, desc="Loading"): pass
for epoch in tqdm.trange(3):
    for _ in tqdm.trange(40, leave=False, mininterval=0): time.sleep(0.03)
"""
    (tmp_path / "log").write_text(run(sys.executable, "-c", program).stderr)
    assert json.loads(eta(tmp_path / "log", "tqdm", 400, "--json").stdout)["steps_done"] == 120
