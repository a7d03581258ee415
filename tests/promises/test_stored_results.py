"""What users stored with a release opens whole in every later one.

Each `format-N` folder is a study as a release left it. Add one for each new format.
"""

import json
import shutil
from pathlib import Path

import pytest
from scripts.reference import TABLES

from joulefront.bags.schedules import build_schedules
from joulefront.cases.plan import Plan
from joulefront.machine.mpi import own_tool
from joulefront.report.page import build_report
from joulefront.store.journal import Journal
from joulefront.store.parquet import read_table
from joulefront.store.records import Launch, encode
from joulefront.store.version import FORMAT_VERSION
from joulefront.tables.build import build_tables
from studies import succeeded
from support import joulefront, joulefront_here

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def stored(request, study, monkeypatch):
    shutil.copytree(request.param, study.folder, dirs_exist_ok=True)
    monkeypatch.chdir(study.folder)
    study.script("../bin/mpiexec", f'exec "{own_tool("mpiexec")}" "$@"')  # for its `mpi: system`
    monkeypatch.setenv("PATH", str(study.beside("bin")), prepend=":")
    return study


def _holds(now, then):
    if isinstance(then, dict):
        return all(key in now and _holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(_holds, now, then))
    return now == then


def test_the_present_format_has_its_folder():
    assert f"format-{FORMAT_VERSION}" in [folder.name for folder in FOLDERS]


def test_every_field_of_the_journal_is_read(stored):
    journal = Journal(stored.results)
    lines = [line for path in journal.files() for line in path.read_text().splitlines()[1:]]
    records = list(journal.records())
    assert len(records) == len(lines) > 40
    for line, (name, record) in zip(lines, records, strict=True):
        assert _holds(json.loads(encode(record)), json.loads(line)), line
        assert not isinstance(record, Launch) or "output" in journal.raw(name, record.raw)


def test_its_tables_give_a_report_and_a_comparison(stored):
    paths = list(stored.results.glob("tables/*.parquet"))
    assert len(paths) > 20
    for path in paths:
        for column in read_table(path).schema:
            assert path.stem == "cases" or TABLES[path.stem].field(column.name).type == column.type
    build_report(stored.results)
    page = (stored.results / "report.html").read_text()
    assert stored.rows("recommendations")[0]["label"] in page
    assert stored.rows("advice")[0]["title"] in page
    compared = succeeded(joulefront_here("compare", "results", "results", "--json"))
    assert json.loads(compared.stdout)["changes"] == []


def test_its_tables_give_verdicts_and_a_graph(stored):
    claims = json.loads(succeeded(joulefront_here("claims", "--json")).stdout)["claims"]
    answer = json.loads(
        succeeded(joulefront_here("literature", "query", "claims", "--json")).stdout
    )
    assert claims and [row["claim"] for row in answer["rows"]] == [row["claim"] for row in claims]


def test_its_journal_gives_the_same_launches_and_its_config_the_same_cases(stored):
    def kept(table, *names):
        return sorted([row[name] for name in names] for row in stored.rows(table))

    def figures():
        return (
            kept("launches", "launch_id", "case_id", "phase", "status", "time_s", "cpu_s"),
            kept("metrics", "launch_id", "name", "value"),
            kept("mpi_calls", "launch_id", "rank", "name", "count"),
            kept("cases", "case_id", "label"),
        )

    before = figures()
    shutil.rmtree(stored.results / "tables")
    build_tables(Plan(stored.plan().spec))
    assert figures() == before


def test_its_bag_is_still_done(stored):
    before = [(row["bag"], row["tasks"], row["done"]) for row in stored.rows("bags")]
    assert before == [("naps", 6, 6)]
    build_schedules(stored.plan().study)
    assert [(row["bag"], row["tasks"], row["done"]) for row in stored.rows("bags")] == before


def test_its_chain_goes_on_from_the_checkpoint(stored):
    history, parameters = stored.folder / "chain.chain/history.csv", stored.folder / "chain.yaml"
    before = history.read_text().splitlines()
    parameters.write_text(parameters.read_text().replace("trajectories: 3", "trajectories: 4"))
    succeeded(joulefront("qcd", "hmc", parameters))
    after = history.read_text().splitlines()
    assert after[:-1] == before and len(after) == 5
