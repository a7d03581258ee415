"""Each claim's verdict, as rows of `claims` and `claim_evidence`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import yaml

from joulefront.claims import columns, matching
from joulefront.claims.claim_files import StatedClaim
from joulefront.claims.figures import Figure, FigureCalculator
from joulefront.claims.guards import Guards, gpus_of, is_about_energy
from joulefront.claims.matching import Match, Matcher, Untestable
from joulefront.claims.subjects import StudyTables
from joulefront.claims.verdicts import FigureVerdict, decide
from joulefront.config.claims import Claim
from joulefront.energy.channel import MODELLED
from joulefront.literature.identifiers import doi_iri
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store.claims import CLAIMS, CONSISTENT, CONTRADICTED, INCONCLUSIVE, NOT_TESTED
from joulefront.store.parquet import Row
from joulefront.units import counted

_MOST_CAUSES = 3
_OF_A_FIGURE = ("value", "low", "high", "n", "paired", "comparisons")
_NEEDS_SENSOR = "It needs an energy sensor: `joulefront doctor` says how to get one."


@dataclass
class Assessment:
    row: Row
    evidence: list[Row] = field(default_factory=list)
    jobs: list[str] = field(default_factory=list)  # the jobs that measured the evidence


def assess(claims: Sequence[StatedClaim], tables: StudyTables) -> list[Assessment]:
    works: dict[str, Row] = {}
    for work in tables.scan("works", ["work_id", "doi", "title"]).to_pylist():
        works |= dict.fromkeys([work["work_id"], doi_iri(work["doi"] or "")], work)
    methods = {case.row["energy_method"] for case in tables.cases.values()}
    lacks_sensor, assessments = methods <= {MODELLED, None}, []
    for stated in claims:
        try:
            found = _ClaimTest(stated, tables).assessment()
        except Untestable as reason:
            found = Assessment({"verdict": NOT_TESTED, "reason": str(reason), "matches": 0})
        found.row = dict.fromkeys(CLAIMS.names) | _statement(stated, works) | found.row
        if found.row["verdict"] in (CONSISTENT, CONTRADICTED):
            found.row["to_test"] = None
        elif found.row["verdict"] == NOT_TESTED and is_about_energy(stated) and lacks_sensor:
            found.row["notes"] = [_NEEDS_SENSOR]
        assessments.append(found)
    return assessments


def _statement(stated: StatedClaim, works: dict[str, Row]) -> Row:
    claim, to_test = stated.claim, stated.claim.to_test
    work = next((works[name] for name in stated.works if name in works), {})
    if isinstance(to_test, dict):
        flow = yaml.dump(
            to_test, Dumper=_AsTyped, default_flow_style=True, width=10**6, sort_keys=False
        )
        to_test = flow.strip()[1:-1]
    return {
        "claim": stated.name,
        "work": work.get("work_id") or next(iter(stated.works), None),
        "title": work.get("title") or claim.title,
        "locator": claim.locator,
        "says": claim.says,
        "test": _test_in_words(claim),
        "quantity": claim.quantity,
        "compare": claim.compare if claim.against else None,
        "threshold": claim.bounds_in_words(),
        "threshold_low": claim.lower,
        "threshold_high": claim.upper,
        "threshold_from": claim.threshold_from,
        "notes": [],
        "to_test": to_test and " ".join(to_test.split()),
        "source_file": stated.file,
        "source_line": stated.line,
    }


class _AsTyped(yaml.SafeDumper):
    """Writes scalars without quotes, as the user typed them in the claims file."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


def _test_in_words(claim: Claim) -> str:
    mean = "the geometric mean over each" if claim.is_ratio else "the mean over each"
    scope = {"all": "for every", "any": "for some", "mean": mean, "median": "the median over each"}
    text = claim.quantity
    if claim.against:
        relation = "over" if claim.is_ratio else "less"
        text += f", {relation} that with {matching.in_words(claim.against)}"
    rows = f" with {matching.in_words(claim.select)}" if claim.select else ""
    return f"{text}: {scope[claim.combine]} {matching.noun(claim)}{rows}"


class _ClaimTest:
    def __init__(self, stated: StatedClaim, tables: StudyTables) -> None:
        self._stated, self._claim, self._tables = stated, stated.claim, tables
        self._guards, self._calculator = Guards(stated, tables), FigureCalculator(stated, tables)
        self._left_out: Counter[str] = Counter()

    def _may_matter(self, case: Row) -> bool:
        claim = self._claim
        unknown = {*columns.BY_LAUNCH[claim.table], *columns.outcomes(claim.table)}
        tests = [claim.select, *filter(None, [claim.against])]
        return any(matching.meets(case, conditions, unknown) for conditions in tests)

    def assessment(self) -> Assessment:
        claim = self._claim
        subjects = self._tables.subjects(claim.table, self._stated.formula.names, self._may_matter)
        matcher = Matcher(claim, subjects)
        figures = list(self._figures(matcher.matches(matching.selected(claim, subjects))))
        if not figures:
            raise Untestable(self._causes())
        matches = [match for match, _ in figures]
        overall, findings = decide(claim, figures, matcher.choices())
        cases = {side.case_id: side.case for match in matches for side in match.sides}
        jobs = sorted({j for case in cases.values() if case for j in self._tables.jobs_of(case)})
        same_hardware, hardware = self._hardware(matches, jobs)
        notes = [claim.caveat, hardware, *self._guards.doubts(matches), *_warnings(overall)]
        notes += [f"Left out: {self._causes()}."] if self._left_out else []
        row = self._figure_columns(overall, matches) | {
            "reason": self._reason(overall, findings),
            "matches": len(matches),
            "evidence": _name(overall.match) if overall.match else counted(len(matches), "match"),
            "same_hardware": same_hardware,
            "qualified": bool(claim.caveat or (claim.hardware and not same_hardware)),
            "notes": list(filter(None, notes)),
        }
        if overall.verdict == INCONCLUSIVE and self._would_gain_from_launches(overall):
            row["to_test"] = f"repeats: {{min: {2 * max(overall.figure.n, MIN_SAMPLES)}}}"
        return Assessment(row, [self._evidence_row(each) for each in findings], jobs)

    def _would_gain_from_launches(self, overall: FigureVerdict) -> bool:
        figure, claim = overall.figure, self._claim
        is_sampled = columns.is_of_cases(claim.table) and claim.combine != "median"
        return is_sampled and bool(figure.reach or figure.n < MIN_SAMPLES)

    def _figures(self, matches: list[Match]) -> Iterator[tuple[Match, Figure]]:
        for match in matches:
            try:
                self._guards.check(match)
                yield match, self._calculator.of(match)
            except Untestable as reason:
                self._left_out[str(reason)] += 1

    def _causes(self) -> str:
        causes = self._left_out.most_common(_MOST_CAUSES)
        return "; ".join(f"in {counted(count, 'match')}, {cause}" for cause, count in causes)

    def _figure_columns(self, finding: FigureVerdict, matches: Sequence[Match]) -> Row:
        figure, table = finding.figure, self._claim.table
        behind = [finding.match] if finding.match else matches
        rows = [side.row for match in behind for side in match.sides]
        boundaries = sorted({row["energy_boundary"] for row in rows if row.get("energy_boundary")})
        basis = "measured" if behind[0].subject.case or table == "bags" else "recorded"
        return {name: getattr(figure, name) for name in _OF_A_FIGURE} | {
            "verdict": finding.verdict,
            "unit": self._calculator.unit(behind[0].subject),
            "basis": "simulated" if table in columns.SIMULATED else basis,
            "energy_boundary": ", ".join(boundaries) if self._guards.is_about_energy else None,
        }

    def _evidence_row(self, finding: FigureVerdict) -> Row:
        assert finding.match
        subject, baseline = finding.match.subject, finding.match.baseline
        return self._figure_columns(finding, []) | {
            "claim": self._stated.name,
            "label": subject.label,
            "case_id": subject.case_id,
            "baseline": baseline and baseline.label,
            "baseline_id": baseline and baseline.case_id,
        }

    def _reason(self, overall: FigureVerdict, findings: list[FigureVerdict]) -> str:
        claim, figure = self._claim, overall.figure
        if figure.reach is None:
            return f"there is no interval: {self._why_no_interval(overall, findings)}"
        relation = {CONSISTENT: "is", CONTRADICTED: "is not", INCONCLUSIVE: "may or may not be"}
        text = f"by its interval, the figure {relation[overall.verdict]} {claim.bounds_in_words()}"
        if overall.match and len(findings) > 1:
            alike = sum(each.verdict == overall.verdict for each in findings)
            text += f", in {alike:,} of {len(findings):,} matches"
        if figure.comparisons > 1:
            text += f"; the interval allows for {figure.comparisons:,} comparisons"
        return text

    def _why_no_interval(self, overall: FigureVerdict, findings: list[FigureVerdict]) -> str:
        if self._claim.combine == "median":
            if len(findings) >= MIN_SAMPLES:
                return "the matches share their baselines, so they are no separate observations"
            return f"a median takes {MIN_SAMPLES} matches, and the study has {len(findings)}"
        if overall.figure.n < MIN_SAMPLES and columns.is_of_cases(self._claim.table):
            return f"it takes {MIN_SAMPLES} launches, and a case has {overall.figure.n}"
        return "the table gives none. Use `combine: median`, or `exact: true` if nothing scatters"

    def _hardware(self, matches: list[Match], jobs: list[str]) -> tuple[bool | None, str]:
        if not (words := self._claim.hardware):
            return None, "The work's hardware is not known." if self._claim.work else ""
        uses_gpus = any(gpus_of(side) for match in matches for side in match.sides)
        parts = ["cpu_model", "gpu_models"][: 1 + uses_gpus]
        facts = (self._tables.facts.get(job, {}) for job in jobs or self._tables.facts)
        machines = sorted({", ".join(filter(None, map(each.get, parts))) for each in facts} - {""})
        theirs = f"the work's ({', '.join(words)})"
        if not machines:
            return None, f"The machine was not recorded, and may not be like {theirs}."
        if all(word.lower() in machine.lower() for word in words for machine in machines):
            return True, ""
        return False, f"Tested on other hardware than {theirs}: {'; '.join(machines)}."


def _warnings(finding: FigureVerdict) -> list[str]:
    """The warnings of the cases that decide a verdict."""
    cases = [side.case for side in finding.match.sides] if finding.match else []
    return [
        f"With {case['label']}, {'; '.join(case['warnings'])}."
        for case in cases
        if case and case["warnings"]
    ]


def _name(match: Match) -> str:
    subject, baseline = match.subject, match.baseline
    if not baseline:
        return subject.label
    shared = f"{subject.row.get('group')}, "
    return f"{subject.label}, against {baseline.label.removeprefix(shared)}"
