"""Following a live launch, in its output and its files."""

import os
import select
import shutil
import subprocess
import time

import numpy as np
import pytest

from applications import water_box
from joulefront.config.progress import Progress
from joulefront.launch.observers import Watch
from joulefront.launch.progress import ProgressFollower
from support import QUICK_MPI, tool

STEP = r"step (?P<step>\d+)"


def following(folder, pattern=STEP, file=None, steps=None):
    return ProgressFollower(Progress(pattern=pattern, file=file), folder, steps)


def lines(steps):
    return "".join(f"step {step}\n" for step in steps)


def test_only_the_last_line_of_a_burst_is_dated(tmp_path):
    follower = following(tmp_path)
    assert (follower.step, follower.curve()) == (None, ([], []))
    for burst in (1, 2, 3):  # each comes in two reads
        follower.update(lines(range(burst * 10 - 9, burst * 10 - 4)).split("\n"), burst)
        follower.update(lines(range(burst * 10 - 4, burst * 10 + 1)).split("\n"), burst + 0.001)
    assert (follower.step, follower.curve()) == (30, ([10, 20, 30], [1.001, 2.001, 3.001]))


def buffered(folder, group, value, wall_s):
    """200 steps that end at `wall_s(step)`, in bursts that come with some delay."""
    follower = following(folder, rf"{STEP} (?P<{group}>\S+)")
    for last, delay in zip(
        range(20, 201, 20), [0.3, 0, 0.2, 0.1, 0, 0.2, 0.3, 0, 0.1, 0.2], strict=True
    ):
        burst = [f"step {step} {value(step):.4f}" for step in range(last - 19, last + 1)]
        follower.update(burst, wall_s(last) + delay)
    return follower.curve()


def test_a_clock_that_agrees_is_anchored_by_the_least_delay(tmp_path):
    for group, value in (("elapsed", lambda step: 0.123 * step), ("took", lambda step: 0.123)):
        steps, times = buffered(tmp_path, group, value, lambda step: 5 + 0.123 * step)
        assert steps == [*range(1, 201)]
        assert times == pytest.approx(5 + 0.123 * np.array(steps))


@pytest.mark.parametrize(
    ("group", "value", "wall_s"),
    [
        ("elapsed", lambda step: 0.117 * step, lambda step: 0.123 * step),  # CPU time
        ("elapsed", lambda step: 0.492 * step, lambda step: 0.123 * step),  # of four threads
        ("elapsed", lambda step: int(0.123 * step), lambda step: 0.123 * step),
        ("took", lambda step: 0.123, lambda step: 0.123 * step + 2 * (step > 190)),  # output
    ],
)
def test_a_clock_that_misses_time_or_is_coarse_gives_way(tmp_path, group, value, wall_s):
    steps, times = buffered(tmp_path, group, value, wall_s)
    assert (len(steps), times[-1]) == (10, pytest.approx(wall_s(200) + 0.2))


def test_a_flood_is_thinned_and_its_slow_steps_survive(tmp_path):
    follower, now_s = following(tmp_path, "tick"), 0.0
    for piece in range(1, 20_001):
        now_s += 3.0 if piece % 3001 == 0 else 0.001 if piece < 5000 else 0.03
        follower.update(["tick"] * 5, now_s)
    steps, times = map(np.array, follower.curve())
    assert len(steps) <= 1000
    assert (follower.step, steps[-1], times[-1]) == (100_000, 100_000, now_s)
    assert np.sum((np.diff(times) > 2.9) & (np.diff(steps) <= 110)) == 6


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def copy_in_place_of_link(path):
    shutil.copy(path, path.with_name("draft"))
    path.with_name("draft").rename(path)


CHANGES = {
    "appends": copy_in_place_of_link,
    "truncates": lambda path: (copy_in_place_of_link(path), path.write_text("")),
    "renames": lambda path: path.rename(path.with_name("run.1.log")),
    "copies": lambda path: (shutil.copy(path, path.with_name("run.1.log")), path.unlink()),
    "cuts back": lambda path: os.truncate(path, len(lines(range(1, 4001)))),
}


@pytest.mark.parametrize("pattern", [STEP, "step"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_earlier_runs_log_never_counts(tmp_path, change, pattern):
    (tmp_path / "users").write_text(lines(range(1, 5001)))
    log = tmp_path / "run.log"
    log.symlink_to("users")
    follower = following(tmp_path, pattern, "*.log")
    follower.update(["step 7"], 10)  # with a file, the output does not count
    if change == "cuts back":
        copy_in_place_of_link(log)
        follower.update([], 20)
    CHANGES[change](log)
    follower.update([], 30)
    assert follower.step is None
    first = {"appends": 5001, "cuts back": 4001}.get(change, 1)
    append(log, lines(range(first, first + 3)) + "ste")
    follower.update([], 40)
    append(log, f"p {first + 3}\n")
    follower.update([], 50)
    assert follower.curve() == ([3, 4], pytest.approx([40, 50], abs=5))


def test_old_lines_that_are_not_yet_written_over_never_count(tmp_path):
    log = tmp_path / "run.log"
    log.write_text(lines(range(1, 5001)))
    follower = following(tmp_path, file="run.log")
    with log.open("r+", buffering=1) as file:
        os.utime(log, (1, 1))
        follower.update([], 0)
        file.seek(len(lines(range(1, 4001))))
        for step in range(4001, 4004):
            file.write(f"resumed at step {step}\n")
            follower.update([], step)
    assert follower.curve().steps == [1, 2, 3]


def test_a_log_that_is_replaced_between_two_looks(tmp_path):
    (tmp_path / "a[1].log").write_text("old\n" + lines(range(1, 4)))
    follower = following(tmp_path, file="a[1].log")
    for now_s, text in enumerate(["new\n" + lines(range(1, 9)), "step 9\n", "step 10\n"], 1):
        (tmp_path / "a[1].log").write_text(text)
        follower.update([], 10 * now_s)
    assert follower.curve().steps == [8, 9, 10]


def test_another_bar_is_not_the_run(tmp_path):
    follower = following(tmp_path, "tqdm", steps=1000)
    for n in range(8):
        follower.update([f"Loading: 0%| | {n}/7 [00:0{n}<?, ?it/s]"], n)
    assert follower.step is None
    for n in range(3):
        follower.update([f" 0%| | {n}/1000 [00:0{n}<?, ?it/s]"], 10 + n)
    assert follower.curve() == ([0, 1, 2], [10, 11, 12])


def test_lines_that_the_pattern_misses(tmp_path):
    follower = following(tmp_path)
    follower.update(["Reading the mesh"], 0)
    for second in range(1, 23):
        assert not follower.repeats_other_lines()
        follower.update([f"Iteration {second}: {-second / 7:.3e}"], second)
    assert follower.repeats_other_lines()
    assert follower.last_lines() == ["Reading the mesh", "Iteration 22: -3.143e+00"]
    follower.update(["step 1"], 23)
    assert not follower.repeats_other_lines()


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("lammps", "Setting up cg style minimization ..."),
        ("cp2k", " GLOBAL| Run type                 MD"),
        ("openfoam", "Time = 1"),
    ],
)
def test_a_known_codes_long_start_is_no_miss(tmp_path, code, line):
    follower = following(tmp_path, code)
    follower.update([line, "Step Temp"], 0)
    for second in range(60):
        follower.update([f"{second} 0.5"], second)
    assert (follower.step, follower.repeats_other_lines()) == (None, False)


def followed(folder, code, *command):
    follower = following(folder, code)
    watch = Watch([lambda live: follower.update(live.new_lines, live.elapsed_s)], list, list)
    environment = os.environ | QUICK_MPI | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        while True:
            is_ready = select.select([process.stdout], [], [], 0.1)[0]
            output = os.read(process.stdout.fileno(), 2**16) if is_ready else b""
            if is_ready and not output:
                break
            watch.wants_stop(output)
    assert process.returncode == 0
    time.sleep(0.1)
    watch.wants_stop(b"")
    return follower


RUNS = """lattice fcc 0.8442
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
displace_atoms all random 0.1 0.1 0.1 1
thermo 10
minimize 0 0 30 100
fix 1 all nve
run 100
reset_timestep 0
thermo_style custom temp step cpu
run 200
thermo_style multi
run 40 post no
thermo_style custom elapsed temp
run 20
"""


def test_real_lammps(tmp_path):
    (tmp_path / "in").write_text(RUNS)
    for options in (["-log", "none"], ["-screen", "none"], ["-screen", "none"]):
        assert followed(tmp_path, "lammps", tool("lmp"), "-in", "in", *options).step == 360


@pytest.mark.slow
def test_real_gromacs(study):
    water_box(study, 100)
    mdrun = [tool("gmx_mpi"), "mdrun", "-s", "md.tpr"]
    assert followed(study.folder, "gromacs", *mdrun, "-deffnm", "prod").step == 100
    longer = ["-deffnm", "prod", "-cpi", "prod.cpt", "-nsteps", "50"]
    assert followed(study.folder, "gromacs", *mdrun, *longer).step == 50
    (study.folder / "logs").mkdir()
    assert followed(study.folder, "gromacs", *mdrun, "-g", "logs/unseen", "-v").step == 100
