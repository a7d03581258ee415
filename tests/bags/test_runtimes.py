import csv
import json

import pytest

from joulefront.bags.runtimes import Runtimes, read_runtimes
from joulefront.errors import BadInput
from support import shared


def read(tmp_path, text):
    path = tmp_path / "bag.csv"
    path.write_text(text)
    return read_runtimes(path)


def test_real_bags_read_as_a_plain_reader_reads_them():
    paths = list(shared("bags/runtimes").glob("*.csv"))
    assert paths
    for path in paths:
        rows = csv.DictReader(path.read_text().splitlines())
        assert read_runtimes(path).seconds == [float(row["runtime_s"]) for row in rows]


@pytest.mark.parametrize(
    "text",
    [
        "90\n30\n",
        "# my runtimes\n90\n30\n",
        "00:01:30\n00:00:30\n",
        "runtime_min\n1,5\n0,5\n",
        "Monday's tasks\n\nRuntime\n90\n30\n",
        "solve (ms)\n90000\n30000\n",
        "task;Wall time [min]\na;1,5\nb;0,5\n",
        "task,duration\n,min\na,1.5\nb,0.5\n",
        "time,runtime_ms\n1700000000,90000\n1700000090,30000\n",
        "\x1b[32mtask time\x1b[0m\n\x1b[32m---- ----\x1b[0m\na      90\nb      30\n",
        "runtime,status\n90,ok.\n30,\uff2f\uff2b\n",
        "JobIDRaw|Elapsed\n1|00:01:30\n1.batch|00:01:30\n2|00:00:30\n",
        "task time\n---- --\na    90.0\ntask time\n---- --\nb    030\n",
        "JobID|Elapsed|State|\n1|00:01:30|COMPLETED|\n2|00:00:30|COMPLETED|\n",
    ],
)
def test_names_units_and_bare_columns(tmp_path, text):
    assert read(tmp_path, text) == Runtimes([90, 30], [])


def test_unfinished_tasks_are_kept_as_lower_bounds(tmp_path):
    bag = read(tmp_path, "runtime_s,Status\n1,ok\n2,TIMEOUT\n3,failed\n4,running\n")
    assert bag.seconds == [1, 2, 3, 4]
    cut_short, unknown = bag.warnings
    assert "line 3" in cut_short and "2 of 4 tasks" in cut_short and "lower bounds" in cut_short
    assert "line 5" in unknown and "1 of 4 tasks" in unknown


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("task,runtime_s\n", "the bag is empty"),
        ("task,runtime_s\na,1\nb,-2\n", "line 3.*'-2' is negative"),
        ("task,runtime_s\na,1\nb,\n", "line 3.*missing"),
        ("task,runtime_s\na,1\nb\n", "line 3.*missing"),
        ("1\n2\nsoon\n3\n", "line 3: 'soon'"),
        ("task,runtme_s\na,1\n", "did you mean 'runtme_s'"),
        ("cores\n1\n2\n", "no column 'runtime_s'"),
        ("1,5\n2,25\n", "no header row"),
        ("time\n1700000000\n", "line 2.*over 10 years"),
        ("JobID|Elapsed\n12345678_10+|00:01:00\n", "line 2.*cut short.*--allocations"),
        ("JobName|Elapsed\na|00:01:00\nbatch|00:01:00\n", "job steps.*--allocations"),
        ("task time\n---- ----\na 12345\n", "line 3: its cells are not under"),
    ],
)
def test_bad_bags_get_the_cause(tmp_path, text, cause):
    with pytest.raises(BadInput, match=f"bag.csv.*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "tasks", "first_s", "censored"),
    [
        ("hpc2n_excerpt.swf", 3145, 31405, 0),
        ("wagap_excerpt_nonstandard.swf", 200, 56011, 0),
        ("seismology-200p.wfformat.json", 200, 4.038, 0),
        ("sacct_parsable2_excerpt.txt", 1000, 10 * 86400 + 13 * 3600 + 27 * 60 + 6, 988),
    ],
)
def test_real_logs(name, tasks, first_s, censored):
    bag = read_runtimes(shared(f"bags/formats/{name}"))
    assert (len(bag.seconds), bag.seconds[0], len(bag.censored)) == (tasks, first_s, censored)


def test_swf_jobs_that_failed_are_censored_and_those_that_never_ran_are_no_tasks(tmp_path):
    jobs = [(90, 1), (-1, 5), (30, 0), (10, 2)]
    lines = (f"1 0 0 {seconds} 1 1 1 1 1 1 {status}{' 1' * 7}\n" for seconds, status in jobs)
    bag = read(tmp_path, "; Version: 2.2\n" + "".join(lines))
    assert (bag.seconds, bag.censored) == ([90, 30], [1])
    assert "left out 1 job" in bag.warnings[0]


def test_swf_without_failures_may_have_comments_and_further_fields(tmp_path):
    lines = [f"  {n}  0 5  {s}  {'-1 ' * 14} queue-a 7 ; a remark" for n, s in enumerate([90, 30])]
    assert read(tmp_path, "\n".join(["; Note: two jobs", ";", *lines])) == Runtimes([90, 30], [])


@pytest.mark.parametrize("is_new", [True, False])
def test_a_workflow_s_bag_is_its_commonest_program_unless_another_is_picked(tmp_path, is_new):
    runs = [("split", 2), ("solve", 90.5), ("solve", 30), ("join", 4)]
    new = [{"command": {"program": name}, "runtimeInSeconds": s} for name, s in runs]
    old = [{"category": name, "runtime": s} for name, s in runs]
    workflow = {"execution": {"tasks": new}} if is_new else {"jobs": old}
    bag = read(tmp_path, json.dumps({"workflow": workflow}))
    assert bag.seconds == [90.5, 30]
    assert "tasks of 'solve', without 2 tasks of other programs" in bag.warnings[0]
    assert read_runtimes(tmp_path / "bag.csv", kind="join") == Runtimes([4], [])
    with pytest.raises(BadInput, match=r"no task runs 'slove'.*'solve'"):
        read_runtimes(tmp_path / "bag.csv", kind="slove")


def test_sacct_s_days_and_the_ways_in_which_a_job_is_cut_short(tmp_path):
    states = ["COMPLETED", "CANCELLED by 77", "NODE_FAIL", "OUT_OF_MEMORY"]
    rows = [f"{n}|{n}-02:03:04|{state}\n" for n, state in enumerate(states, 1)]
    bag = read(tmp_path, "JobID|Elapsed|State\n" + "".join(rows))
    assert (bag.seconds, bag.censored) == ([n * 86400 + 7384 for n in (1, 2, 3, 4)], [1, 2, 3])


def test_steps_and_pending_jobs_of_sacct_are_no_tasks(tmp_path):
    bag = read(
        tmp_path,
        "JobID           JobName    Elapsed      State \n"
        "------------ ---------- ---------- ---------- \n"
        "7_1               solve   00:01:30  COMPLETED \n"
        "7_1.batch         batch   00:01:30  COMPLETED \n"
        "7_1.0             solve   00:01:29  COMPLETED \n"
        "22105866          solve   00:00:30    TIMEOUT \n"
        "22105866.ba+      batch   00:00:30  CANCELLED \n"
        "7_[3-9]           solve   00:00:00    PENDING \n",
    )
    assert (bag.seconds, bag.censored) == ([90, 30], [1])


def test_one_kind_is_picked_and_ordered_by_a_column(tmp_path):
    (tmp_path / "bag.csv").write_text("kind,size,runtime\na,10,1\nb,1,2\na,9,3\n")
    bag = read_runtimes(tmp_path / "bag.csv", kind="a", by="size")
    assert (bag.seconds, bag.order) == ([1, 3], [1, 0])
