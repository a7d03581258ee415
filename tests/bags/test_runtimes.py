import csv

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
    ],
)
def test_bad_bags_get_the_cause(tmp_path, text, cause):
    with pytest.raises(BadInput, match=f"bag.csv.*{cause}"):
        read(tmp_path, text)
