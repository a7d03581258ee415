"""Claims, verdicts and measurements as Turtle, in PROV-O, CiTO and QUDT.

It is written as text: an RDF library would take minutes and gigabytes for a large study.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from urllib.parse import quote

from joulefront import secrets
from joulefront.claims.judging import Assessment
from joulefront.claims.tables import Tables
from joulefront.energy.channel import MODELLED
from joulefront.files import digest
from joulefront.literature.vocabulary import CITO, DCT, OWN, PROV, XSD
from joulefront.store.claims import CONSISTENT, CONTRADICTED
from joulefront.store.parquet import Row

MOST_EVIDENCE = 100  # of one claim
MOST_LAUNCHES = 20_000

_PREFIXES = {
    "cito": CITO,
    "dct": DCT,
    "jf": OWN,
    "prov": PROV,
    "qudt": "http://qudt.org/schema/qudt/",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "unit": "http://qudt.org/vocab/unit/",
    "xsd": XSD,
}
_QUDT = {
    "": "UNITLESS",
    "s": "SEC",
    "us": "MicroSEC",
    "J": "J",
    "W": "W",
    "J/s": "W",
    "J*s": "J-SEC",
    "kWh": "KiloW-HR",
    "MHz": "MegaHZ",
    "B": "BYTE",
    "MiB": "MebiBYTE",
    "g": "GM",
    "GB/s": "GigaBYTE-PER-SEC",
    "Gflop/s": "GigaFLOPS",
}
_STANCES = {CONSISTENT: "cito:confirms", CONTRADICTED: "cito:disagreesWith"}
_OF_MACHINES = ("host", "cpu_model", "gpu_models", "architecture", "sockets", "cores", "system")
_OF_LAUNCHES = ("time_s", "energy_j", "energy_method", "energy_boundary", "round", "hosts")


class Term(str):
    """Turtle as it stands. Any other text becomes a literal."""


def _node(kind: str, name: str) -> Term:
    return Term(f"<{OWN}{kind}:{quote(name, safe='')}>")


def _term(value: object) -> str:
    match value:
        case Term():
            return value
        case float():
            return repr(value) + "e0" * ("e" not in repr(value))
        case datetime():
            return f'"{value.isoformat()}"^^xsd:dateTime'
    return json.dumps(value, ensure_ascii=False)  # its strings, integers and truths are Turtle's


def _describe(node: str, kinds: str, facts: Row) -> str:
    """A fact may be a list of values, or None."""
    lines = [f"{node} a {kinds}"]
    for predicate, value in facts.items():
        values = [
            each for each in (value if isinstance(value, list) else [value]) if each is not None
        ]
        if values:
            lines.append(f"{predicate} {', '.join(map(_term, values))}")
    return " ;\n    ".join(lines) + " .\n\n"


def _own(row: Row, *names: str) -> Row:
    return {_predicate(name): row.get(name) for name in names}


@cache
def _predicate(column: str) -> str:
    """`energy_j` is `jf:energyJ`."""
    first, *rest = column.split("_")
    return f"jf:{first}{''.join(map(str.title, rest))}"


def _quantity(row: Row) -> Row:
    unit = _QUDT.get(row["unit"])
    return {
        "qudt:value": row["value"],
        "qudt:hasUnit": unit and Term(f"unit:{unit}"),
        **_own(row, "quantity", "low", "high", "n", "basis", "energy_boundary"),
    }


class _Study:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        config = tables.spec.config if tables.spec else None
        self._config_text = secrets.MARKER.sub(r"${\1}", json.dumps(config))
        self._config = _node("config", digest(config)) if config is not None else None
        self._machines = {
            job: _node("machine", digest([facts.get(name) for name in _OF_MACHINES]))
            for job, facts in tables.facts.items()
        }

    def setting(self) -> Iterator[str]:
        if self._config:
            yield _describe(
                self._config, "jf:Config, prov:Entity", {"prov:value": self._config_text}
            )
        for machine, job in {node: job for job, node in self._machines.items()}.items():
            facts = self._tables.facts[job]
            label = {"rdfs:label": facts.get("cpu_model")}
            yield _describe(machine, "jf:Machine, prov:Agent", label | _own(facts, *_OF_MACHINES))
        for job, facts in self._tables.facts.items():
            links = {"prov:used": self._config, "prov:wasAssociatedWith": self._machines[job]}
            mpis = {"jf:mpi": [value for name, value in facts.items() if name.startswith("mpi.")]}
            own = _own(facts, "allocation", "joulefront", "compiler", "governor")
            yield _describe(_node("run", job), "jf:Run, prov:Activity", links | own | mpis)

    def cases(self) -> Iterator[str]:
        for case_id, subject in self._tables.cases.items():
            case, node = subject.row, _node("case", case_id)
            facts = {"rdfs:label": case["label"], "prov:wasDerivedFrom": self._config}
            facts |= _own(case, "program", "group", "factors", "nodes", "ranks", "threads", "gpus")
            yield _describe(
                node, "jf:Case, prov:Entity", facts | _own(case, "status", "recommended")
            )
            links = {
                "jf:case": node,
                "prov:wasGeneratedBy": [_node("run", job) for job in self._tables.jobs_of(case)],
            }
            for figure in _figures(case):
                result = _node("result", digest([case_id, case["fingerprint"], figure]))
                yield _describe(result, "jf:Result, prov:Entity", links | _quantity(figure))

    def launches(self, case_ids: Sequence[str]) -> Iterator[str]:
        names = ["launch_id", "case_id", "session_id", "started", *_OF_LAUNCHES]
        for launch in self._tables.launches(case_ids, names).to_pylist():
            facts = {
                "prov:used": _node("case", launch["case_id"]),
                "dct:isPartOf": _node("run", launch["session_id"]),
                "prov:startedAtTime": launch["started"],
            }
            node = _node("launch", launch["launch_id"])
            yield _describe(node, "jf:Launch, prov:Activity", facts | _own(launch, *_OF_LAUNCHES))

    def assessment(self, found: Assessment, launches: dict[str, list[Term]]) -> Iterator[str]:
        row = found.row
        claim = _node("claim", digest([row[key] for key in ("claim", "says", "test", "threshold")]))
        work = row["work"] and Term(f"<{row['work']}>")
        statement = {
            "rdfs:label": row["claim"],
            "prov:value": row["says"],
            "prov:wasDerivedFrom": work,
            "cito:citesAsSourceDocument": work,
            "jf:workTitle": row["title"],
            **_own(row, "locator", "test", "quantity", "compare", "threshold", "threshold_from"),
            **_own(row, "threshold_low", "threshold_high"),
            "dct:source": row["source_file"],
            "jf:line": row["source_line"],
        }
        yield _describe(claim, "jf:Claim, prov:Entity", statement)

        name = digest([claim, row["verdict"], row["value"], found.jobs, self._config])
        evidence = []
        for place, each in enumerate(found.evidence[:MOST_EVIDENCE]):
            evidence.append(node := _node("evidence", f"{name}-{place + 1}"))
            facts = {
                "rdfs:label": each["label"],
                "jf:case": each["case_id"] and _node("case", each["case_id"]),
                "jf:baseline": each["baseline_id"] and _node("case", each["baseline_id"]),
                "jf:baselineLabel": each["baseline"],
                **_quantity(each | {"quantity": row["quantity"]}),
                **_own(each, "verdict", "paired", "comparisons"),
                "prov:wasInfluencedBy": [x for c in _cases([each]) for x in launches.get(c, ())],
            }
            yield _describe(node, "jf:Evidence, prov:Entity", facts)

        facts = {"jf:claim": claim, "prov:wasDerivedFrom": [*evidence, self._config]}
        if stance := _STANCES.get(row["verdict"]):
            facts["cito:qualifies" if row["qualified"] else stance] = claim
        facts |= _own(row, "verdict", "reason", "matches", "same_hardware", "to_test")
        facts |= _quantity(row) if found.evidence else {}
        facts |= {
            "rdfs:comment": row["notes"],
            "prov:wasInfluencedBy": [_node("run", job) for job in found.jobs],
            "jf:machine": sorted({self._machines[j] for j in found.jobs if j in self._machines}),
        }
        yield _describe(_node("assessment", name), "jf:Assessment, prov:Entity", facts)


def _figures(case: Row) -> Iterator[Row]:
    for name, ending, unit in (("time", "s", "s"), ("energy", "j", "J")):
        if (value := case[f"{name}_{ending}"]) is not None:
            is_energy = name == "energy"
            yield {
                "quantity": f"{name}_{ending}",
                "value": value,
                "low": case[f"{name}_low_{ending}"],
                "high": case[f"{name}_high_{ending}"],
                "unit": unit,
                "n": case["n"],
                "basis": MODELLED
                if is_energy and case["energy_method"] == MODELLED
                else "measured",
                "energy_boundary": case["energy_boundary"] if is_energy else None,
            }


def _cases(evidence: Iterable[Row]) -> list[str]:
    return list(
        dict.fromkeys(row[k] for row in evidence for k in ("case_id", "baseline_id") if row[k])
    )


def _cases_with_launches(assessments: Sequence[Assessment], tables: Tables) -> list[str]:
    """Each claim's most telling match, and then as many more cases as fit, evidence first."""
    by_place = [
        row for at in range(MOST_EVIDENCE) for a in assessments for row in a.evidence[at : at + 1]
    ]
    certain = set(_cases(row for each in assessments for row in each.evidence[:1]))
    chosen, total = [], 0
    for case_id in dict.fromkeys([*_cases(by_place), *tables.cases]):
        total += tables.cases[case_id].row["n"] or 0
        if total <= MOST_LAUNCHES or case_id in certain:
            chosen.append(case_id)
    return chosen


def turtle(assessments: Sequence[Assessment], tables: Tables) -> Iterator[str]:
    study, case_ids = _Study(tables), _cases_with_launches(assessments, tables)
    launches: dict[str, list[Term]] = {}
    for row in tables.launches(case_ids, ["launch_id", "case_id"]).to_pylist():
        launches.setdefault(row["case_id"], []).append(_node("launch", row["launch_id"]))
    yield "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in _PREFIXES.items()) + "\n"
    for each in assessments:
        yield from study.assessment(each, launches)
    yield from study.setting()
    yield from study.cases()
    yield from study.launches(case_ids)
