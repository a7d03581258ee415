import contextlib

import pytest

from joulefront.errors import BadInput
from joulefront.pipeline.bags import BagJobs
from joulefront.pipeline.files import Files
from report.constructed import text_of
from studies import fell_short


@pytest.mark.slow
def test_a_study_plans_and_runs_its_bags(study):
    lines = [f"echo {n} >> ran{'; cat in' * (n == 7)}\n" for n in range(20)]
    study.write("in", "old")
    study.write("tasks.txt", "".join(lines) + "exit 4\n")
    late = {"run": "sleep 0.0{n}", "sweep": {"n": list(range(1, 10))}, "deadline": "1ms"}
    study.configure(bags={"my bag": {"tasks": "tasks.txt", "max_nodes": 2}, "late": late})
    assert "Bag my bag: 20 of 21 tasks done, 1 failed" in fell_short(study.run()).stdout
    assert sorted(map(int, (study.folder / "ran").read_text().split())) == list(range(20))
    chosen = [row["bag"] for row in study.rows("bag_plans") if row["recommended"]]
    assert chosen == ["my bag"]
    page = text_of((study.results / "report.html").read_text())
    assert "No schedule is within the deadline of 1" in page
    assert "Run, as it went" in page and "task 21: exit status 4" in page
    assert _due(study) == []
    (sentence,) = _due(study, remeasure="failed")
    assert "1 task to run" in sentence

    study.write("in", "new")
    assert "Since task 8 ran, in has changed" in fell_short(study.run()).stdout
    assert "remeasure=changed" in text_of((study.results / "report.html").read_text())
    fell_short(study.run("--config", "remeasure=changed"))
    assert (study.folder / "ran").read_text().split()[20:] == ["7"]
    assert [row["changed"] for row in study.rows("bags")] == [0, 0]


def _due(study, **overrides):
    spec = study.plan(**overrides).spec
    with contextlib.chdir(study.folder):
        sentences = BagJobs(spec, Files(spec.study.results)).sentences()
        return [sentence for sentence in sentences if "skips" not in sentence]


@pytest.mark.parametrize(
    ("bag", "cause"),
    [
        ("{tasks: a, runtimes: b}", "`tasks` or `runtimes`, not both"),
        ("{tasks: a, sweep: {n: [1]}}", "`sweep` goes only with `run`"),
        ("{run: a, sweep: {n: [1]}, alternatives: {n: [2]}}", "'n' is already a factor"),
        ("{runtimes: a, retries: 1}", "`retries` goes only with `tasks` or `run`"),
    ],
)
def test_keys_of_another_kind_of_bag_are_refused(study, bag, cause):
    with pytest.raises(BadInput, match=cause):
        study.configure(f"bags: {{b: {bag}}}").plan()
