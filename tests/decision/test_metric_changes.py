"""`compare` judges a rate as it does a time, and reports the other metrics that changed."""

import json
import math
import random

import pyarrow.parquet as pq
import pytest
import typer

from decision.test_comparison import CASES, PAIRS, _study
from decision.test_rate import WAYS, configure, timed
from joulefront.cli.compare import compare as compare_command
from joulefront.errors import BadInput
from joulefront.store.metric_samples import MetricSamples
from joulefront.tables.comparison import ComparedStudy, compare, write_changes
from joulefront.tables.metric_changes import MetricHistory
from report.constructed import text_of
from scripted import on_cluster, play

HALVED = WAYS | {"thrifty": (200, 18)}


@pytest.fixture(autouse=True)
def cluster():
    with on_cluster():
        yield


def _compared(study, capsys, as_json=False):
    """The exit status and the output."""
    status = 0
    try:
        compare_command(study.folder / "old", study.results, as_json=as_json)
    except typer.Exit as end:
        status = end.exit_code
    except BadInput:
        status = 2
    return status, capsys.readouterr().out


def _two(study, ways, old=None, new=None):
    play(configure(study, **old or {}), timed(seed=3), results="old")
    play(configure(study, **new or {}), timed(ways))


def test_a_fall_of_the_rate_is_a_regression(study, capsys):
    _two(study, HALVED, old={"rate": None})
    path = study.folder / "old/tables/cases.parquet"  # as a release without `rate` stored it
    table = pq.read_table(path)
    added = [name for name in table.column_names if "rate" in name or "work" in name]
    pq.write_table(table.drop_columns([*added, "metric_names"]), path)

    status, text = _compared(study, capsys)
    assert status == 3
    assert "way=thrifty: ns_per_day -" in text
    changes = json.loads(_compared(study, capsys, as_json=True)[1])["changes"]
    assert [(row["figure"], row["verdict"], row["ratio"]) for row in changes] == [
        ("rate", "slower", pytest.approx(0.5, rel=0.01)),
        ("energy_per_work", "hungrier", pytest.approx(2, rel=0.01)),
    ]
    write_changes(study.results, [study.folder / "old"])
    study.report("Against the baseline")
    page = text_of((study.results / "report.html").read_text())
    assert "2 of 9 figures changed, 2 for the worse" in page
    assert "Right of the line is better" in page


@pytest.mark.parametrize(
    ("ways", "old", "new", "status", "words"),
    [
        (WAYS, {}, {}, 0, "None of 9 figures changed"),
        (WAYS | {"idle": (150, 24)}, {}, {}, 0, "faster "),
        (WAYS | {"idle": (300, 12)}, {}, {}, 3, "energy per unit of work +"),
        (WAYS | {"idle": (150, "0")}, {}, {}, 3, "so it did no work"),
        (HALVED, {}, {"rate": None}, 3, "slower "),
        (HALVED, {"rate": None}, {"rate": None}, 0, "lower "),
        (WAYS, {"rate": None, "metrics": {}}, {}, 2, "no metric 'ns_per_day' in the old study"),
        (WAYS, {"rate": None, "metrics": {}}, {"rate": None}, 0, "of: drift of p; ns_per_day of p"),
    ],
)
def test_the_exit_status(study, capsys, ways, old, new, status, words):
    _two(study, ways, old, new)
    found, text = _compared(study, capsys)
    assert found == status
    assert words in text


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ([100] * 6, [100] * 6, "same"),
        ([100] * 6, [104] * 6, "higher"),
        ([100] * 6, [101] * 6, "same"),
        ([0] * 6, [0] * 6, "same"),
        ([0] * 6, [3] * 6, "higher"),
        ([-5, -5.01, -4.99] * 2, [-7, -7.01, -6.99] * 2, "lower"),
        ([1, 1.1, 0.9] * 2, [-1, -1.1, -0.9] * 2, "lower"),
        ([1, -2, 0.5, -1, 2, 0], [2, -1, 0, -2, 1, 1], "same"),
        ([1e-300, 1e-9, 1e300], [1e-200, 1, 1e100], "same"),
    ],
)
def test_metrics_of_any_sign(old, new, verdict):
    assert MetricHistory("m", [new, old]).row(0.01, 100, 0.03)["verdict"] == verdict


def _with_metrics(rng, slowdown=0.0, change=0.0):
    """Each case has five metrics that drift and scatter as its time does, one of them round 0."""

    def samples(typical, shift=0):
        centre = typical * math.exp(rng.gauss(0, 0.01))
        values = (centre * math.exp(rng.gauss(0, 0.01)) - shift * centre for _ in range(6))
        return MetricSamples("", dict(enumerate(values)))

    metrics = {
        str(case): {name: samples(1 + change * (name == "a" and not case)) for name in "abcd"}
        | {"zero": samples(1, shift=1)}
        for case in range(CASES)
    }
    return ComparedStudy(_study(rng, 0.01, slowdown, program="p").cases, {}, metrics)


@pytest.mark.slow
def test_metrics_add_no_false_alarms_and_hide_no_slowdown():
    rng = random.Random(1)
    alarms = slower = higher = 0
    for _ in range(PAIRS):
        old, same, other = _with_metrics(rng), _with_metrics(rng), _with_metrics(rng, 0.08, 0.1)
        alarms += bool(compare(old, same).changes)
        rows = compare(old, other).rows
        slower += rows[0]["verdict"] == "slower"
        higher += rows[2 * CASES]["verdict"] == "higher"
    assert alarms <= 0.05 * PAIRS
    assert min(slower, higher) >= 0.95 * PAIRS
