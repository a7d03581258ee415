"""What `run confirm` and `front` say about a study that has been measured."""

import re
from pathlib import Path

import pytest

from joulefront.cli.front import front
from joulefront.config.reading import YamlDocument
from joulefront.errors import BadInput
from joulefront.pipeline.execution import dry_run
from joulefront.pipeline.jobs import Invocation, PlannedPipeline
from scripted import SIX, Outcome, play

PROGRAM = {"run": "true {way}", "alternatives": {"way": ["a", "b"]}}


@pytest.fixture(autouse=True)
def _in_the_study(study, monkeypatch):
    monkeypatch.chdir(study.folder)


def outcome_of(case):
    return Outcome(60, 1000) if case.argv[-1] == "a" else Outcome(90, 2000)


def test_a_dry_run_tells_what_confirming_costs(study, capsys):
    def said(*targets):
        documents = YamlDocument.read([Path("config/config.yaml")]), YamlDocument.read([])
        with dry_run(PlannedPipeline(Invocation(*documents, targets))):
            pass
        return capsys.readouterr().err

    study.configure(programs={"p": PROGRAM}, repeats=SIX)
    assert "Confirming comes on top" in said("confirm")
    assert "`so_far` launches nothing" in said("so_far")
    play(study, outcome_of)
    assert "no launches" in said()
    assert "no launches" not in (text := said("confirm"))
    assert "To confirm: 2 cases, 12 launches, about 15.0 min" in text
    assert len(play(study, outcome_of, confirm=True)) == 12
    assert "no launches" in said("confirm")


def test_front_names_a_case_by_its_label_and_refuses_several_groups(study, capsys):
    def said(**programs):
        play(study.configure(programs=programs, repeats=SIX), outcome_of)
        front(Path("results/tables/cases.parquet"), "time_s", "energy_j")
        return capsys.readouterr()

    one = said(p=PROGRAM)
    assert re.search(r"Least energy: p, 1 rank . 1 thread, way=a\n", one.out)
    with pytest.raises(BadInput, match="cannot be ranked together: p, q"):
        said(p=PROGRAM, q=PROGRAM)
