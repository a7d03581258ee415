"""Claims, verdicts and measurements as RDF, in PROV-O, CiTO and QUDT.

Reference: formats, Knowledge graph

A study's graph adds these nodes, where `jf:` stands for `urn:joulefront:`.

- A `jf:Claim` has its wording as `prov:value`.
- A `jf:Assessment` has `jf:claim`, `jf:verdict` and `jf:machine`, and may point to its claim with
  `cito:confirms`, `cito:disagreesWith` or `cito:qualifies`.
- A `jf:Evidence` is one match, with `jf:case` and `jf:baseline`. A claim keeps at most 100.
- A `jf:Result` is a case's time or energy, with `qudt:value`, `qudt:hasUnit`, `jf:low`, `jf:high`,
  `jf:n` and `jf:basis`.
- A `jf:Launch` names its case with `prov:used`, and its run with `dct:isPartOf`. The graph keeps
  about 20,000 launches, and the tables have the rest.
- A `jf:Run` is one measuring job. It `prov:used` a `jf:Config`, and `prov:wasAssociatedWith` a
  `jf:Machine`.

`prov:wasDerivedFrom` leads from a claim to its work, and from an assessment to its evidence.
`prov:wasInfluencedBy` leads from evidence to its launches, and `prov:wasGeneratedBy` from a result
to its runs.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import IO
from urllib.parse import quote

from rdflib import RDF, Literal, URIRef

from joulefront import secrets
from joulefront.claims.assessment import Assessment
from joulefront.claims.subjects import StudyTables
from joulefront.energy.channel import MODELLED
from joulefront.files import digest
from joulefront.literature.graph import Triple, write_turtle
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


def _node(kind: str, name: str) -> URIRef:
    return URIRef(f"{OWN}{kind}:{quote(name, safe='')}")


@cache
def _expanded(name: str) -> URIRef:
    """The IRI of a prefixed name such as `prov:used`."""
    prefix, _, local = name.partition(":")
    return URIRef(_PREFIXES[prefix] + local)


def _describe(node: URIRef, kinds: str, facts: Row) -> Iterator[Triple]:
    """State a node's types and facts. A fact may be one value, a list of values, or None."""
    for kind in kinds.split(", "):
        yield node, RDF.type, _expanded(kind)
    for predicate, values in facts.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                term = value if isinstance(value, URIRef) else Literal(value)
                yield node, _expanded(predicate), term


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
        "qudt:hasUnit": unit and _expanded(f"unit:{unit}"),
        **_own(row, "quantity", "low", "high", "n", "basis", "energy_boundary"),
    }


class _StudyGraph:
    def __init__(self, tables: StudyTables) -> None:
        self._tables = tables
        config = tables.spec.config if tables.spec else None
        self._config_text = secrets.MARKER.sub(r"${\1}", json.dumps(config))
        self._config = _node("config", digest(config)) if config is not None else None
        self._machines = {
            job: _node("machine", digest([facts.get(name) for name in _OF_MACHINES]))
            for job, facts in tables.facts.items()
        }

    def setting(self) -> Iterator[Triple]:
        if self._config:
            yield from _describe(
                self._config, "jf:Config, prov:Entity", {"prov:value": self._config_text}
            )
        for machine, job in {node: job for job, node in self._machines.items()}.items():
            facts = self._tables.facts[job]
            label = {"rdfs:label": facts.get("cpu_model")}
            yield from _describe(
                machine, "jf:Machine, prov:Agent", label | _own(facts, *_OF_MACHINES)
            )
        for job, facts in self._tables.facts.items():
            links = {"prov:used": self._config, "prov:wasAssociatedWith": self._machines[job]}
            mpis = {"jf:mpi": [value for name, value in facts.items() if name.startswith("mpi.")]}
            own = _own(facts, "allocation", "joulefront", "compiler", "governor")
            yield from _describe(_node("run", job), "jf:Run, prov:Activity", links | own | mpis)

    def cases(self) -> Iterator[Triple]:
        for case_id, subject in self._tables.cases.items():
            case, node = subject.row, _node("case", case_id)
            facts = {"rdfs:label": case["label"], "prov:wasDerivedFrom": self._config}
            facts |= _own(case, "program", "group", "factors", "nodes", "ranks", "threads", "gpus")
            yield from _describe(
                node, "jf:Case, prov:Entity", facts | _own(case, "status", "recommended")
            )
            links = {
                "jf:case": node,
                "prov:wasGeneratedBy": [_node("run", job) for job in self._tables.jobs_of(case)],
            }
            for figure in _figures(case):
                result = _node("result", digest([case_id, case["fingerprint"], figure]))
                yield from _describe(result, "jf:Result, prov:Entity", links | _quantity(figure))

    def launches(self, case_ids: Sequence[str]) -> Iterator[Triple]:
        names = ["launch_id", "case_id", "session_id", "started", *_OF_LAUNCHES]
        for launch in self._tables.launches(case_ids, names).to_pylist():
            facts = {
                "prov:used": _node("case", launch["case_id"]),
                "dct:isPartOf": _node("run", launch["session_id"]),
                "prov:startedAtTime": launch["started"],
            }
            node = _node("launch", launch["launch_id"])
            yield from _describe(
                node, "jf:Launch, prov:Activity", facts | _own(launch, *_OF_LAUNCHES)
            )

    def assessment(self, found: Assessment, launches: dict[str, list[URIRef]]) -> Iterator[Triple]:
        row = found.row
        claim = _node("claim", digest([row[key] for key in ("claim", "says", "test", "threshold")]))
        work = row["work"] and URIRef(row["work"])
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
        yield from _describe(claim, "jf:Claim, prov:Entity", statement)

        config = self._config and self._config.n3()
        name = digest([claim.n3(), row["verdict"], row["value"], found.jobs, config])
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
            yield from _describe(node, "jf:Evidence, prov:Entity", facts)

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
        yield from _describe(_node("assessment", name), "jf:Assessment, prov:Entity", facts)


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


def _cases_with_launches(assessments: Sequence[Assessment], tables: StudyTables) -> list[str]:
    """Choose the cases whose launches go into the graph.

    Those of each claim's deciding match always do. Other evidence comes next, and then the other
    cases, up to MOST_LAUNCHES.
    """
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


def write_claims(assessments: Sequence[Assessment], tables: StudyTables, file: IO[bytes]) -> None:
    """Write the claims, their verdicts and the study's measurements as Turtle."""
    study, case_ids = _StudyGraph(tables), _cases_with_launches(assessments, tables)
    launches: dict[str, list[URIRef]] = {}
    for row in tables.launches(case_ids, ["launch_id", "case_id"]).to_pylist():
        launches.setdefault(row["case_id"], []).append(_node("launch", row["launch_id"]))
    verdicts = (study.assessment(each, launches) for each in assessments)
    triples = chain(*verdicts, study.setting(), study.cases(), study.launches(case_ids))
    write_turtle(triples, _PREFIXES, file)
