"""Runs on GPUs in the report, from constructed tables."""

from joulefront.cases.case import Layout
from joulefront.report import page
from joulefront.report.sections import qcd
from report.constructed import Study, text_of


def test_they_have_rates_and_speed_ups_but_no_phases(tmp_path, monkeypatch):
    study = Study(tmp_path)
    monkeypatch.setattr(page, "SECTIONS", {"Lattice QCD": qcd.blocks})
    for ranks, seconds in ((1, 8), (2, 5)):
        case = study.case(seconds, 900, "cg", layout=Layout(1, ranks, 1, 1))
        study.metrics(case, {"gflops": 4000 / seconds, "global_sums": 1000})
    text = text_of(study.page())
    assert " 500 " in text and " 800 " in text and " 1.60 " in text
    assert not any(words in text for words in ("Phases", "none seen", "prediction"))
