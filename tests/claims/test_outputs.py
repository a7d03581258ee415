"""The command, the graph and the report's section."""

import json
from importlib.resources import files

import pytest
import rdflib
from rdflib.namespace import PROV, RDF, RDFS
from typer.testing import CliRunner

from claims.constructed import MODELLED, Constructed
from joulefront.claims import graph
from joulefront.claims.outputs import assess_study
from joulefront.cli import app
from joulefront.report.blocks import Cell, Plot, Table
from joulefront.report.drawing import drawn
from joulefront.report.results import Results
from joulefront.report.sections import claims as section
from joulefront.store.parquet import read_table

JF, CITO = rdflib.Namespace("urn:joulefront:"), rdflib.Namespace("http://purl.org/spar/cito/")
QUDT, UNIT = (rdflib.Namespace(f"http://qudt.org/{x}/") for x in ("schema/qudt", "vocab/unit"))
WORK = rdflib.URIRef("https://doi.org/10.1000/a%3Cb%3E")
LIBRARY = f'@prefix jf: <urn:other:> .\n<{WORK}> jf:title "A title" . # and no last newline'
AWKWARD = 'a "quoted" \\ name > . <b>é\U0001f600'


def fill(tables):
    program = {"run": "true {way}", "alternatives": {"way": ["old", "new", "other"]}}
    for case, time in zip(tables.cases_of(programs={AWKWARD: program}), (2, 1, 3), strict=True):
        tables.launched(case, time)
    claim = {"says": AWKWARD, "work": "10.1000/a<b>", "quantity": "time_s"}
    claim |= {"select": {"way": "new"}, "against": {"way": "old"}}
    return tables.claims_file(
        right=claim | {"below": 0.6},
        wrong=claim | {"above": 0.6},
        elsewhere=claim | {"below": 0.6, "hardware": "POWER9"},
        open=claim | {"below": 1, "against": {}},
        thrifty=claim | {"below": 0.6, "quantity": "energy_j"},
    )


@pytest.fixture(scope="module")
def judged(tmp_path_factory):
    tables = Constructed(tmp_path_factory.mktemp("judged"), MODELLED)
    fill(tables)
    tables.config["claims"] = ["own.yaml"]
    tables.config["results"] = "results"
    tables.folder /= "results"
    (tables.write() / "state/literature.ttl").write_text(LIBRARY)
    done = CliRunner().invoke(app, ["claims", str(tables.folder), "--json"])
    assert done.exit_code == 0, done.output
    return tables.folder, json.loads(done.stdout)


@pytest.fixture(scope="module")
def knowledge(judged):
    return rdflib.Graph().parse(judged[0] / "knowledge.ttl")


def assessment(knowledge, name):
    claim = knowledge.value(None, RDFS.label, rdflib.Literal(name))
    return knowledge.value(None, JF.claim, claim), claim


def test_the_command_finds_the_studys_claims_from_another_folder(judged):
    folder, printed = judged
    assert printed["claims"] == read_table(folder / "tables/claims.parquet").to_pylist()
    assert {row["claim"]: row["verdict"] for row in printed["claims"][-5:]} == {
        "right": "consistent",
        "wrong": "contradicted",
        "elsewhere": "consistent",
        "open": "inconclusive",
        "thrifty": "not tested",
    }
    assert printed["verdicts"]["not tested"] == len(printed["claims"]) - 4


def test_a_verdict_leads_to_its_work_launches_config_and_machine(judged, knowledge):
    assert (judged[0] / "knowledge.ttl").read_text().startswith(LIBRARY)
    node, claim = assessment(knowledge, "right")
    assert str(knowledge.value(claim, PROV.value)) == AWKWARD
    assert knowledge.value(claim, PROV.wasDerivedFrom / rdflib.URIRef("urn:other:title"))
    launches = set(knowledge.objects(node, PROV.wasDerivedFrom / PROV.wasInfluencedBy))
    times = sorted(knowledge.value(each, JF.timeS).toPython() for each in launches)
    assert times == pytest.approx([1] * 7 + [2] * 7, rel=0.01)
    (run,) = {knowledge.value(each, rdflib.DCTERMS.isPartOf) for each in launches}
    assert AWKWARD in json.loads(knowledge.value(run, PROV.used / PROV.value))["programs"]
    assert str(knowledge.value(run, PROV.wasAssociatedWith / JF.cpuModel)) == "Some CPU"
    assert knowledge.value(node, QUDT.value).toPython() == 0.5
    assert knowledge.value(node, QUDT.hasUnit) == UNIT.UNITLESS


def test_only_a_decisive_verdict_takes_a_stance(knowledge):
    names = ("right", "wrong", "elsewhere", "open", "thrifty")
    links = [set(knowledge.predicates(*assessment(knowledge, name))) - {JF.claim} for name in names]
    assert links == [{CITO.confirms}, {CITO.disagreesWith}, {CITO.qualifies}, set(), set()]


def test_the_ready_queries_give_what_the_tables_hold(judged, knowledge):
    def ask(name):
        return knowledge.query((files("joulefront.literature") / f"queries/{name}.rq").read_text())

    found = [(str(row.claim), str(row.verdict)) for row in ask("claims")]
    assert found == [(row["claim"], row["verdict"]) for row in judged[1]["claims"]]
    found = [(row.value.toPython(), row.unit, str(row.basis)) for row in ask("results")]
    assert found == [
        figure
        for time in (1, 2, 3)
        for figure in ((time, UNIT.SEC, "measured"), (100 * time, UNIT.J, "modelled"))
    ]


def test_a_large_graph_keeps_every_result_and_the_launches_of_the_evidence(tables, monkeypatch):
    monkeypatch.setattr(graph, "MOST_LAUNCHES", 10)
    own = fill(tables)
    assess_study(tables.write(), founding=own)
    found = rdflib.Graph().parse(tables.folder / "knowledge.ttl")
    counts = [len(set(found.subjects(RDF.type, kind))) for kind in (JF.Result, JF.Launch)]
    assert counts == [6, 14]


def test_the_section_shows_verdicts_thresholds_and_what_is_missing(judged):
    summary, tested, plot, untested = section.blocks(Results(judged[0]))
    assert "2 consistent, 1 contradicted, 1 inconclusive" in summary
    assert isinstance(tested, Table) and isinstance(plot, Plot)
    _, verdict, found, threshold, notes = tested.rows[2]
    assert (verdict.text, found.text) == ("consistent, on other hardware", "0.5×")  # noqa: RUF001
    assert threshold == Cell(
        "below 0.6",
        "our threshold, for time_s, over that with way old: for every case with way new",
    )
    assert "POWER9" in notes
    assert "modelled energy" in untested.rows[-1][1].text
    assert [row["claim"] for row in plot.data] == ["right", "wrong", "elsewhere", "open"]
    with drawn(plot, plot.name) as figure:
        marks = {line.get_marker(): list(line.get_xdata()) for line in figure.axes[0].lines[::-1]}
    assert marks == {"o": [0.5 / 0.6] * 2, "X": [0.5 / 0.6], "s": [1]}


def test_a_measured_study_is_judged(study):
    program = {"run": "echo steps {n}", "alternatives": {"n": [3, 12]}}
    program |= {"metrics": {"solver steps": r"steps (\d+)"}}
    study.configure(programs={"p": program}, repeats={"warmup": 0, "max": 6}).measure()
    claim = {"says": "Less.", "select": {"factor_n": 3}, "against": {"factor_n": 12}, "below": 0.3}
    own = {
        "steps": claim | {"quantity": "{solver steps}"},
        "joules": claim | {"quantity": "energy_j"},
    }
    steps, joules = assess_study(study.results, founding=study.write("own.yaml", own))[::-1]
    assert [steps[name] for name in ("verdict", "high", "n", "paired")] == [
        "consistent",
        0.25,
        6,
        True,
    ]
    is_modelled = study.rows("cases")[0]["energy_method"] == "modelled"
    assert (joules["verdict"] == "not tested") == is_modelled
    found = rdflib.Graph().parse(study.results / "knowledge.ttl")
    launches = {JF[f"launch:{row['launch_id']}"] for row in study.rows("launches")}
    assert set(found.objects(None, PROV.wasDerivedFrom / PROV.wasInfluencedBy)) == launches
