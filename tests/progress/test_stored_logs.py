"""Reading the log of a job: the known codes' lines, and what real logs do to them."""

import os
import time

import numpy as np
import pytest
from bench.projection import LINES, true_curve

from joulefront.config.progress import CODES, Progress
from joulefront.errors import BadInput
from joulefront.launch.progress_lines import number
from joulefront.launch.progress_log import read_log
from support import shared

CLOCKED = r"step (?P<step>\d+) at (?P<elapsed>\S+)"


@pytest.fixture
def read(tmp_path):
    def read(text, pattern=CLOCKED, steps=1e9, written=1e9):
        path = tmp_path / "job.log"
        text = text if isinstance(text, str | bytes) else "\n".join(text) + "\n"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, (written, written))
        return read_log(path, Progress(pattern=pattern), steps)

    return read


def points(found):
    return [(step, round(at, 6)) for step, at in zip(*found.curve, strict=True)]


def clocked(steps, start_s=0.0):
    return [f"step {step} at {start_s + index + 1}" for index, step in enumerate(steps)]


def test_real_logs_read_as_a_plain_reader_reads_them():
    paths = sorted(shared("progress").glob("*.log"))
    assert len(paths) == 13
    for path in paths:
        code = path.name.split("_")[0]
        _, steps, times = np.array(true_curve(path.read_text().splitlines(), LINES[code])).T
        found = read_log(path, Progress(pattern=code if code in CODES else LINES[code]), steps[-1])
        assert found.done == steps[-1], path.name
        seen = np.array(found.curve.steps) >= steps[0]
        expected = np.interp(found.curve.steps, steps, times)
        assert np.array(found.curve.times_s)[seen] == pytest.approx(expected[seen]), path.name


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.5D+02", 150),
        ("0.25d0", 0.25),
        ("12,000", 12_000),
        ("0,125", 0.125),
        ("1.2k", 1200),
        ("1:01:30", 3690),
        ("3.5s,", 3.5),
        ("*******", None),
        ("nan", None),
        ("-1", None),
        ("", None),
    ],
)
def test_numbers(text, value):
    assert number(text) == value


def test_a_restart_counts_from_where_it_began(read):
    found = read(clocked([1_000_100, 1_000_200]))
    assert (found.first_step, points(found)) == (1_000_000, [(100, 1), (200, 2)])
    assert points(read(clocked([500, 600], start_s=-1))) == [(0, 0), (100, 1)]


def test_runs_add_up_and_a_clock_may_restart(read):
    found = read(clocked(range(10, 60, 10)) * 2)
    assert (found.runs, points(found)) == (2, [(10 * n, n) for n in range(1, 11)])
    assert points(read(clocked([1, 2, 3], 100) + clocked([4, 5])))[-1] == (5, 105)


def test_epochs_that_count_from_zero_lose_no_step(read):
    assert points(read(clocked([0, 1, 2, 3] * 3)))[-1] == (11, 12)


def test_an_earlier_job_in_the_file_is_left_out_if_the_steps_say_so(read):
    found = read(clocked(range(1, 101)) + clocked(range(1, 11)), steps=100)
    assert (found.done, found.earlier_steps, points(found)[-1]) == (10, 100, (10, 10))


def test_steps_since_a_checkpoint_are_done_again(read):
    found = read(clocked(range(1, 91)) + clocked(range(51, 61), 20))
    assert points(found) == [(n, n) for n in range(1, 61)]


def test_a_stray_line_changes_nothing(read):
    lines = clocked([*range(1, 11)] * 3)
    lines.insert(18, "best: step 5 at 15")
    assert points(read(lines))[-1] == (30, 30)


@pytest.mark.parametrize("chunk", [1, 2, 30])
def test_lines_of_several_ranks_count_once(read, chunk):
    own = clocked(range(1, 91))
    lines = [line for at in range(0, 90, chunk) for line in own[at : at + chunk] * 3]
    assert points(read(lines))[-1] == (90, 90)


@pytest.mark.parametrize("label", ["{:2}: ", "[1,{}]<stdout>:", "[{}] "])
@pytest.mark.parametrize("pattern", [r"^took (?P<took>\S+)", r"took (?P<took>\S+)"])
@pytest.mark.parametrize("ranks", [[3], [1, 0, 11]])
def test_of_labelled_ranks_one_is_followed(read, label, pattern, ranks):
    lines = [f"{label.format(rank)}took 2" for _ in range(5) for rank in ranks]
    assert points(read(lines, pattern))[-1] == (5, 10)


def test_a_counter_is_no_label(read):
    lines = [f"{n}: took 2" for n in range(20)]
    assert points(read(lines, r"took (?P<took>\S+)"))[-1] == (20, 40)


def test_colours_line_ends_encodings_and_damage(read):
    text = "\x1b[32mstep \x1b[1m1\x1b[0m at 1\r\n\0\0step 2 at 2\rstep 3 at 3 é\n"
    for data in (text.encode() + b"\xe2\x96", text.encode("utf-16"), text.encode("cp1252")):
        assert points(read(data)) == [(1, 1), (2, 2), (3, 3)]


def test_a_half_written_last_line_is_left_out(read):
    assert read("step 1 at 10\nstep 2 at 20\nstep 3 at 3").done == 2
    assert read("step 1 at 10\nstep 2 at 20\nstep 3 at 30 s").done == 3


def test_took_is_one_steps_time(read):
    lines = [f"step {step} took 250ms" for step in (10, 20, 30)]
    found = read(lines, r"step (?P<step>\d+) took (?P<took_ms>\d+)")
    assert np.diff(found.curve.times_s).tolist() == [2.5, 2.5]


@pytest.mark.parametrize("group", ["took", "elapsed"])
def test_a_long_log_keeps_its_sums_and_its_slow_steps(read, group):
    took = np.where(np.arange(1, 60_001) % 7001 == 0, 50.0, 0.01)
    values = took if group == "took" else np.cumsum(took)
    found = read([f"t={value:.4f}" for value in values], rf"t=(?P<{group}>\S+)")
    steps, times = map(np.array, found.curve)
    assert len(steps) <= 5000
    assert (steps[-1], times[-1]) == (60_000, pytest.approx(took.sum()))
    assert steps[1:][np.diff(times) / np.diff(steps) > 49].tolist() == [*range(7001, 60_000, 7001)]


def test_lammps_styles_runs_and_minimisation(read):
    text = """\
 5 6 7
minimize 0 0 100 100
   Step          Temp           CPU
         0   1.44           0
        73   1.44           9
Loop time of 9 on 1 procs for 73 steps with 864 atoms
print Step two
run 20
Temp Step c_msd[4] CPU
 1.44 73 0 0
WARNING: Bond 1 2 (src/a.cpp:1)
Step by step
 1.13 83 -nan 1
 7 8
 0.63 93 1e-3 2
Loop time of 2 on 1 procs for 20 steps with 864 atoms
 1 200 3 4
reset_timestep 5000
------------ Step           5000 ----- CPU =            0 (sec) -------------
TotEng   =        -4.6193 KinEng   =         0.9582
------------ Step           5010 ----- CPU =          1.5 (sec) -------------
Loop time of 1.5 on 1 procs for 10 steps with 864 atoms
---
keywords: ['Step', 'Temp', 'CPU', ]
data:
  - [0, 3, 0, ]
  - [50, 1.67, 4.5, ]
  - [100, 1.67, 9"""
    assert points(read(text, "lammps")) == [(0, 0), (10, 1), (20, 2), (30, 3.5), (80, 8)]
    with pytest.raises(BadInput, match="not finished a step"):
        read(text.partition("Loop")[0], "lammps")


def gromacs_log(start, steps):
    entries = (f"           Step           Time\n{n:15}{n / 500:15.5f}\n\n" for n in steps)
    return f"   12   0.5\nStarted mdrun on rank 0 {time.ctime(start)}\n\n" + "".join(entries)


def test_gromacs_by_its_start_and_the_files_time(read):
    found = read(gromacs_log(1e9 - 600, [0, 500, 1000]), "gromacs")
    assert (found.clock, points(found)) == ("modified", [(0, 0), (1000, 600)])
    with pytest.raises(BadInput, match="give no time"):
        read(gromacs_log(1e9 + 600, [0, 500, 1000]), "gromacs")


def test_gromacs_by_the_checkpoints_of_its_last_start(read):
    text = gromacs_log(1e8, [0, 500]) + f"Writing checkpoint, step 500 at {time.ctime(1e8 + 9)}\n"
    text += gromacs_log(2e8, [500, 1000])
    assert points(read(text.replace(time.ctime(1e8), time.ctime(1e8 - 90)), "gromacs")) == [
        (0, 0),
        (500, 99),
    ]
    text += f"Writing checkpoint, step 1200 at {time.ctime(2e8 + 900)}\n"
    found = read(text + "           Step           Time\n  1500  3.00000\n", "gromacs")
    assert (found.clock, found.done, points(found)) == ("dates", 1500, [(500, 0), (1200, 900)])


def test_namd_takes_its_clock_from_timing_and_its_step_from_energy(read):
    lines = [f"ENERGY: {step:7}  236.5950" for step in range(1000, 1260, 10)]
    lines += [
        f"TIMING: {n}00  CPU: 1, 0.01/step  Wall: {n}.5, 0.01/step, 0 hours" for n in (11, 12)
    ]
    found = read(lines, "namd")
    assert (found.done, points(found)) == (250, [(100, 11.5), (200, 12.5)])


@pytest.mark.parametrize(("cpu_share", "count"), [(0.99, 100), (0.5, 26)])
def test_openfoam_counts_time_steps_and_trusts_cpu_time_only_if_it_agrees(read, cpu_share, count):
    lines = ["ExecutionTime = 0 s  ClockTime = 0 s"]
    for n in range(1, 101):
        clocks = f"ExecutionTime = {n / 4 * cpu_share:.2f} s  ClockTime = {n // 4} s"
        lines += [f"Time = {n * 1e-5:g}s", clocks, clocks]
    found = read(lines, "openfoam")
    assert (found.done, len(found.curve.steps)) == (100, count)
    assert found.curve.times_s[-1] == pytest.approx(25, rel=0.011)


def test_cp2k_s_energy_file_gives_each_step_s_time(read):
    rows = [
        f"{n:8} {n / 2:12.4f} {0.01:12.6f} {300:12.6f} {-17.5:12.6f} {-17.4:12.6f} {took:12.6f}"
        for n, took in enumerate([0, 9.5, 2, 2.25])
    ]
    found = read(["# Step Nr. Time[fs] and so on", *rows], "cp2k")
    assert (found.done, points(found)) == (3, [(0, 0), (1, 9.5), (2, 11.5), (3, 13.75)])


def test_the_documented_pattern_for_vasp_leaves_out_the_sum_of_an_ionic_step(read):
    lines = [f"   LOOP:  cpu time  1.0000: real time {took:9.4f}" for took in (4, 2.5)]
    lines = [*lines, "  LOOP+:  cpu time  2.0000: real time    7.0000", *lines]
    found = read(lines, r"LOOP:.*real time +(?P<took>\S+)")
    assert points(found) == [(1, 4), (2, 6.5), (3, 10.5), (4, 13)]


def test_counted_lines_begin_a_new_run_where_their_clock_restarts(read):
    lines = [f"  total cpu time spent up to now is {s:8.1f} secs" for s in (2, 9, 20, 3, 8)]
    found = read(lines, r"total cpu time spent up to now is +(?P<elapsed>\S+)")
    assert (found.runs, points(found)) == (2, [(1, 2), (2, 9), (3, 20), (4, 23), (5, 28)])


def test_a_clock_in_milliseconds(read):
    lines = [f"step:{n}/90 clock:{250 * n}ms" for n in (1, 2, 3)]
    found = read(lines, r"step:(?P<step>\d+)/\d+ clock:(?P<elapsed_ms>\d+)ms")
    assert points(found) == [(1, 0.25), (2, 0.5), (3, 0.75)]


def test_wrf_counts_the_outer_domain_and_output_once(read):
    def main(domain, took, note=""):
        return f"Timing for main{note}: time 2005-06-04_06:00:15 on domain {domain:3}: {took:10.5f} elapsed seconds"  # noqa: E501

    writing = "Timing for Writing wrfout_d01 for domain        1:   30.00000 elapsed seconds"
    lines = [main(2, 1), main(11, 1), main(1, 3), writing, main(1, 33, " (dt= 20.50)")]
    assert points(read([*lines, writing, main(1, 3)], "wrf")) == [(1, 3), (2, 36), (3, 69)]


def bar(step, total, seconds):
    return f"\rEpoch 1:  5%|▌   | {step}/{total} [00:{seconds:02}<01:00,  2.00it/s, loss=0.5]"


def test_tqdm_takes_the_runs_own_bar_at_the_ticks_of_its_clock(read):
    text = "".join(bar(n, 50, 0) for n in range(51)) + "\n"
    text += "".join(bar(n, 1000, n // 4) + "\n" + bar(n, 77, 0) + "\x1b[A" for n in range(10))
    found = read(text, "tqdm", 1000)
    assert (found.done, points(found)) == (9, [(0, 0), (4, 1), (8, 2)])


def test_tqdm_epochs_and_other_forms(read):
    epoch = "".join(bar(n, 10, n) for n in range(0, 10, 2))  # it vanishes before 10/10
    assert read(epoch * 3, "tqdm", 100).done == 28
    assert read("\r0it [00:00, ?it/s]\r1.50kit [00:03, 500it/s]", "tqdm").done == 1500
    assert points(read(bar(50, 1000, 10), "tqdm", 1000)) == [(0, 0), (50, 10)]
