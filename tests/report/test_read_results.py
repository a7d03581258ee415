"""A study's tables and graph in Python."""

import re
import shutil
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest
from scripts.reference import TABLES

from joulefront import read_results
from joulefront.cli.literature import ingest
from support import ROOT, run

STORED = ROOT / "tests/promises/format-1"


def test_nulls_stay_null_and_their_columns_keep_their_types(study):
    study.case(2, 30, cores_per_node=2**53 + 1, on_front=True, energies_j=[1.5, None])
    study.unmeasured()
    cases = read_results(str(study.write())).cases
    assert cases.cores_per_node.tolist() == [2**53 + 1, pd.NA]
    assert cases.on_front[0].item() is True
    assert cases.energies_j[0] == [1.5, None]
    for name in ("on_front", "time_s", "region", "energies_j"):
        assert cases[name][1] is pd.NA
    assert cases[cases.on_front].time_s.tolist() == [2]


@pytest.mark.parametrize("name", TABLES)
def test_a_stored_table_opens_whole_and_an_absent_one_is_empty(name):
    frame = getattr(read_results(STORED / "results"), name)
    path = STORED / f"results/tables/{name}.parquet"
    stored = pq.read_table(path).to_pylist() if path.exists() else []
    assert set(TABLES[name].names) <= set(frame.columns)
    unknown = dict.fromkeys(frame.columns)
    assert frame.to_dict("records") == [unknown | row for row in stored]


def test_an_empty_frame_has_the_types_of_a_full_one(study):
    study.case(1, 1)
    study.add("works", work_id="w", year=2009)
    full = read_results(study.write())
    types = full.cases.dtypes, full.works.dtypes
    for name in ("cases", "works"):
        (study.folder / f"tables/{name}.parquet").unlink()
    empty = read_results(study.folder)
    assert empty.cases.empty and empty.cases.dtypes.equals(types[0])
    assert empty.works.empty and empty.works.dtypes.equals(types[1])


def test_a_table_is_read_once_and_only_when_it_is_used(study, monkeypatch):
    study.case(1, 1)
    monkeypatch.chdir(study.write())
    (study.folder / "tables/launches.parquet").write_text("damaged")
    results = read_results(".")
    monkeypatch.chdir(ROOT)
    assert len(results.cases) == 1
    assert results.cases is results.cases
    with pytest.raises(ValueError, match=r"launches\.parquet: not a readable table"):
        _ = results.launches


def test_a_wrong_folder_or_name_is_explained(study):
    results = read_results(study.write())
    for wrong in ("absent", "tables", "tables/cases.parquet"):
        with pytest.raises(ValueError, match=f"{wrong} is no results folder"):
            read_results(study.folder / wrong)
    with pytest.raises(AttributeError, match="no table 'lanches'; did you mean 'launches'"):
        _ = results.lanches
    with pytest.raises(ValueError, match=r"knowledge\.ttl: no such graph"):
        _ = results.graph
    assert {*TABLES, "graph"} <= set(dir(results))


def test_importing_the_package_loads_no_large_library():
    script = "import sys, joulefront; print({'pandas', 'pyarrow', 'rdflib'} & set(sys.modules))"
    assert run(sys.executable, "-c", script).stdout == "set()\n"


def test_the_manuals_example(tmp_path, monkeypatch, capsys):
    shutil.copytree(STORED / "results/tables", tmp_path / "results/tables")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "refs.bib").write_text("@article{a, title={On joules}, year=2009}")
    ingest([tmp_path / "refs.bib"], tmp_path / "works", tmp_path / "results/knowledge.ttl")
    page = (ROOT / "docs/how-to/read-results.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, names := {})
    stored = pq.read_table("results/tables/cases.parquet").to_pylist()
    assert set(names["front"].case_id) == {case["case_id"] for case in stored if case["on_front"]}
    assert names["times"]["count"].to_dict() == {c["case_id"]: c["n"] for c in stored if c["n"]}
    assert capsys.readouterr().out.endswith("On joules\n")
