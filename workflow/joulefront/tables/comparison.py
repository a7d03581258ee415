"""What became slower, faster or hungrier between two results folders, and what else differs.

Reference: commands, compare

A case cannot be compared if:

- only one study has measured it;
- the studies differ in its region, or in its energy's boundary or model;
- it has fewer than three launches, or two if it was dropped early;
- it seems to have doubled, but varies too much to be sure;
- no case of its group works in either study.

A case `fails` if all its launches fail, or two or more where none did before. The opposite is
`fixed`. A modelled rest of the node is left out of the energy. If either study has `rate`, the rate
and the energy for each unit of work are compared, and the other study needs the same metric.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from statistics import median

from joulefront.energy.channel import MODELLED
from joulefront.stats.change import (
    FEWEST_LAUNCHES,
    Change,
    Level,
    change,
    drift_between,
    level,
    level_of_few,
)
from joulefront.store import findings
from joulefront.store.metric_samples import MetricSamples, metric_samples
from joulefront.store.parquet import Row, write_table
from joulefront.store.rows import as_measured, columns, grouped
from joulefront.store.tables import StoredTables
from joulefront.tables.metric_changes import METRIC, MetricHistory

LEAST_EFFECT = 0.03
REGRESSIONS = ("slower", "hungrier", "fails")
UNKNOWN = "unknown"

_GLARING = 2.0  # a ratio this large is never called noise, however wide its interval
_FREEDOM_OF_PROBES = 15  # a probe's error comes from the scatter of 16 blocks of its steps
RATE, PER_WORK = "rate", "energy_per_work"
_ENERGIES = ("energy", PER_WORK)
# The verdicts on a figure that has risen, and on one that has fallen.
_VERDICTS = {
    "time": ("slower", "faster"),
    "energy": ("hungrier", "thriftier"),
    RATE: ("faster", "slower"),
    PER_WORK: ("hungrier", "thriftier"),
}
# Metrics get this share of the 5% of false alarms, so that hundreds of them hide no regression.
_METRICS_SHARE = 0.2
# These facts differ between any two studies, so they are not compared.
_PASSING_FACTS = ("load_average", "SLURM_JOB_ID", "allocation", "idle_w.")


@dataclass(frozen=True)
class ComparedStudy:
    """What a comparison needs of one study."""

    cases: dict[str, Row]  # by case id
    facts: dict[str, str]
    metrics: dict[str, dict[str, MetricSamples]] = field(default_factory=dict)  # by case id

    @classmethod
    def read(cls, results: Path) -> "ComparedStudy":
        tables = StoredTables(results)
        facts = {
            name: "; ".join(sorted(values))
            for name, values in tables.facts.items()
            if not name.startswith(_PASSING_FACTS)
        }
        # A modelled rest follows the time and its own calibration, so it shows no change by itself.
        cases = [as_measured(case) for case in tables.rows("cases")]
        whole = (case for case in cases if not case["full_steps"])  # probes differ in length
        return cls({case["case_id"]: case for case in cases}, facts, metric_samples(tables, whole))

    def metric(self, case_id: str, name: str) -> MetricSamples | None:
        return self.metrics.get(case_id, {}).get(name)

    def samples(self, case: Row, figure: str, rate: str | None = None) -> list[float]:
        """The figure in each launch. `rate` is a metric's name, whether or not this study has that
        key, so a study from before `rate` was set can be compared for each unit of work too."""
        if not rate:
            return list(filter(None, case["times_s" if figure == "time" else "energies_j"] or []))
        found = self.metric(case["case_id"], rate)
        if not (rates := {key: r for key, r in found.values.items() if r > 0} if found else {}):
            return []
        if figure == RATE:
            return list(rates.values())
        launches = zip(case["rounds"], case["times_s"], case["energies_j"], strict=True)
        return [joules / s / rates[key] for key, s, joules in launches if joules and key in rates]

    def basis(self, case: Row, figure: str, rate: str | None = None) -> object:
        """Figures may be compared only where this is equal."""
        if figure == "time":
            return case["region"], case.get("full_steps")
        unit = (found := self.metric(case["case_id"], rate)) and found.unit if rate else None
        if figure == RATE:
            return unit
        is_modelled = case["energy_method"] == MODELLED
        model = (self.facts.get("model"), case.get("rest_basis")) if is_modelled else None
        return case["region"], case.get("full_steps"), case["energy_boundary"], model, unit

    def level(self, case_id: str, figure: str, basis: object, rate: str | None) -> Level | None:
        case = self.cases.get(case_id)
        if not case or self.basis(case, figure, rate) != basis:
            return None
        if (error := case.get("probe_error")) and not rate:
            value = case["time_s" if figure == "time" else "energy_j"]
            return Level(math.log(value), error**2, _FREEDOM_OF_PROBES)
        samples = self.samples(case, figure, rate)
        if len(samples) >= FEWEST_LAUNCHES:
            return level(samples)
        if len(samples) > 1 and case.get("dropped"):
            alike = [self.samples(each, figure, rate) for each in self.groups[case["group"]]]
            return level_of_few(samples, alike)
        return None

    @cached_property
    def groups(self) -> dict[str, list[Row]]:
        return grouped(self.cases.values(), lambda case: case["group"])


@dataclass
class Comparison:
    rows: list[Row]  # one for each figure of each case
    provenance: list[Row]  # the facts that differ
    drift: float  # the drift that was allowed for each study
    other_metrics: list[str] = field(default_factory=list)  # that could not be compared

    @property
    def changes(self) -> list[Row]:
        return [row for row in self.rows if row["verdict"] not in ("same", UNKNOWN)]

    @property
    def unknown(self) -> list[Row]:
        return [row for row in self.rows if row["verdict"] == UNKNOWN]

    @property
    def has_regression(self) -> bool:
        return any(row["verdict"] in REGRESSIONS for row in self.rows)


def compare(
    old: ComparedStudy,
    new: ComparedStudy,
    earlier: Sequence[ComparedStudy] = (),
    least_effect: float = LEAST_EFFECT,
) -> Comparison:
    """`earlier` are further studies of what `old` measured; they show how far studies drift."""
    shared = [
        case_id
        for case_id, now in new.cases.items()
        if (was := old.cases.get(case_id)) and not was["status"] == now["status"] == "untried"
    ]
    studies = (new, old, *earlier)
    rates = {
        key: new.cases[key].get("rate_metric") or old.cases[key].get("rate_metric")
        for key in shared
    }
    levels = {
        (case_id, figure): [each.level(case_id, figure, basis, rate) for each in studies]
        for case_id, rate in rates.items()
        for figure in ((RATE, PER_WORK) if rate else ("time", "energy"))
        for basis in [new.basis(new.cases[case_id], figure, rate)]
    }
    histories, other_metrics = _metric_histories(studies, rates)
    seen = drift_between([list(filter(None, found[1:])) for found in levels.values()])
    drift, rows = max(seen, least_effect / 3), []
    comparisons: float = sum(all(found[:2]) for found in levels.values())
    comparisons /= 1 - _METRICS_SHARE if histories else 1
    for (case_id, figure), (after, before, *_) in levels.items():
        was, now = old.cases[case_id], new.cases[case_id]
        rate, is_energy = rates[case_id], figure in _ENERGIES
        row = _about(now, figure) | ({"metric": rate} if rate else {})
        if outcome := _by_status(was, now, old, new):
            if not is_energy:  # it holds for the case, and is listed once
                rows.append(row | outcome)
        elif not is_energy and now["failures"] > 1 and not was["failures"]:  # one may be chance
            reason = f"{now['failures']} launches failed, {now['n']} ok: {now['reason']}"
            rows.append(row | {"verdict": "fails", "reason": reason})
        elif before and after:
            found = change(before, after, drift, comparisons)
            row["energy_method"] = now["energy_method"] if is_energy else None
            if figure == RATE:
                row["old"] = median(old.samples(was, RATE, rate))
                row["new"] = median(new.samples(now, RATE, rate))
            rows.append(row | _by_figure(found, figure, least_effect))
        else:
            reason = _obstacle(old, new, case_id, figure, rate)
            rows.append(row | {"verdict": UNKNOWN, "reason": reason})
    for case_id, history in histories:
        judged = history.row(drift, len(histories) / _METRICS_SHARE, least_effect)
        rows.append(_about(new.cases[case_id], METRIC) | judged)
    for one, other, name in ((old, new, "old"), (new, old, "new")):
        lone = (case for case_id, case in one.cases.items() if case_id not in other.cases)
        verdict = {"verdict": UNKNOWN, "reason": f"a case in the {name} study only"}
        rows += [_about(case, "time") | verdict for case in lone]
    provenance = [*_differences(old, new), *_other_programs(old, new, shared)]
    return Comparison(rows, provenance, drift, other_metrics)


def _metric_histories(
    studies: Sequence[ComparedStudy], rates: dict[str, str | None]
) -> tuple[list[tuple[str, MetricHistory]], list[str]]:
    """Each metric that can be compared, with its case id; and the names of those that cannot.

    `studies` begin with the new and the old one. A rate is judged as a figure of its own.
    """
    histories, is_compared = [], dict[str, bool]()
    for case_id, rate in rates.items():
        if any(each.cases[case_id]["status"] != "ok" for each in studies[:2]):
            continue
        names = {name: None for each in studies[:2] for name in each.metrics.get(case_id, ())}
        for name in (name for name in names if name != rate):
            history = MetricHistory.of(name, [each.metric(case_id, name) for each in studies])
            histories += [(case_id, history)] if history else []
            title = f"{name} of {studies[0].cases[case_id]['program']}"
            is_compared[title] = is_compared.get(title) or bool(history)
    return histories, [title for title, is_done in is_compared.items() if not is_done]


def figure_name(row: Row) -> str:
    """What a row of a comparison is about, such as `modelled energy` or `ns_per_day`."""
    if row["figure"] in (RATE, METRIC):
        return str(row["metric"])
    name = "energy per unit of work" if row["figure"] == PER_WORK else row["figure"]
    return f"modelled {name}" if row.get("energy_method") == MODELLED else str(name)


def size_of_change(row: Row) -> float:
    """Halving is as large a change as doubling, and a failure is larger than any."""
    return abs(math.log(row["ratio"])) if row["ratio"] else math.inf


def _about(case: Row, figure: str) -> Row:
    return columns(case, "case_id", "group", "label") | {"figure": figure}


def _by_status(was: Row, now: Row, old: ComparedStudy, new: ComparedStudy) -> Row | None:
    """The verdict on a case that lacks a usable result in either study."""
    statuses = was["status"], now["status"]
    if statuses == ("ok", "ok"):
        return None
    if "pending" in statuses:
        return {"verdict": UNKNOWN, "reason": "a case that one study has not measured yet"}
    if "untried" in statuses:
        return {"verdict": UNKNOWN, "reason": "a case that the search of one study did not try"}
    if was["status"] == "ok":
        return {"verdict": "fails", "reason": now["reason"] or now["status"]}
    if now["status"] == "ok":
        return {"verdict": "fixed", "reason": f"it works now, and did not before: {was['reason']}"}
    # A case that fails in both is unchanged if another of its group works, or if the two studies
    # are one. Otherwise nothing of its program has been compared.
    is_known = any(case["status"] == "ok" for case in new.groups[now["group"]]) or old == new
    reason = f"a case that fails in both studies: {now['reason']}"
    return {"verdict": "same" if is_known else UNKNOWN, "reason": reason}


def _by_figure(found: Change, figure: str, least_effect: float) -> Row:
    more, less = _VERDICTS[figure]
    matters = abs(math.log(found.ratio)) >= math.log1p(least_effect)
    verdict = more if found.low > 1 else less if found.high < 1 else "same"
    row: Row = {"ratio": found.ratio, "ratio_low": found.low, "ratio_high": found.high}
    cost, change_ = (1 / found.ratio, "halved") if figure == RATE else (found.ratio, "doubled")
    if verdict == "same" and cost >= _GLARING:
        reason = f"launches that vary too much to tell whether it has {change_}, as it seems"
        return row | {"verdict": UNKNOWN, "reason": reason}
    return row | {"verdict": verdict if matters else "same"}


def _obstacle(
    old: ComparedStudy, new: ComparedStudy, case_id: str, figure: str, rate: str | None
) -> str:
    was, now = old.cases[case_id], new.cases[case_id]
    if rate:
        before, after = old.metric(case_id, rate), new.metric(case_id, rate)
        if not (before and after):
            return f"no metric '{rate}' in the {'new' if before else 'old'} study"
        if before.unit != after.unit:
            return f"the unit '{before.unit}' before and '{after.unit}' now"
    if was.get("full_steps") != now.get("full_steps"):
        return f"`steps` of {was.get('full_steps')} before and {now.get('full_steps')} now"
    if figure != RATE and was["region"] and now["region"] and was["region"] != now["region"]:
        return f"the region '{was['region']}' before and '{now['region']}' now"
    counts = len(old.samples(was, figure, rate)), len(new.samples(now, figure, rate))
    if min(counts) < FEWEST_LAUNCHES and not now.get("full_steps"):
        return f"fewer than {FEWEST_LAUNCHES} launches that have the figure"
    if was["energy_boundary"] != now["energy_boundary"]:
        return f"the boundary '{was['energy_boundary']}' before and '{now['energy_boundary']}' now"
    return "another energy model, or a model in one study only"


def _differences(old: ComparedStudy, new: ComparedStudy) -> Iterator[Row]:
    for name in sorted({name for name, _ in old.facts.items() ^ new.facts.items()}):
        yield {"name": name, "old": old.facts.get(name), "new": new.facts.get(name)}


def _other_programs(old: ComparedStudy, new: ComparedStudy, shared: list[str]) -> Iterator[Row]:
    """For each program that changed, the old and new command, or else the two fingerprints."""
    found: dict[str, Row] = {}
    for was, now in ((old.cases[case_id], new.cases[case_id]) for case_id in shared):
        if was.get("fingerprint") != now.get("fingerprint"):
            before, after = (_plain(case["command"]) for case in (was, now))
            row = {"name": f"command of {now['program']}", "old": before, "new": after}
            if before == after:
                name = f"fingerprint of {now['program']} (executable, inputs, MPI, node type)"
                row = {"name": name, "old": was["fingerprint"], "new": now["fingerprint"]}
            found.setdefault(now["program"], row)
    yield from found.values()


def _plain(command: str) -> str:
    """Remove what differs between any two studies: build folders, and a job's length."""
    lines = [line for line in command.splitlines() if not line.startswith("#")]
    making = next((line for line in lines if line.startswith("mkdir -p ")), "")
    text = "; ".join(line for line in lines if line != making)
    return text.replace(making.removeprefix("mkdir -p ").strip("'"), "{build}") if making else text


def write_changes(results: Path, baselines: Sequence[Path]) -> None:
    new, old, *earlier = map(ComparedStudy.read, [results, *baselines])
    found = compare(old, new, earlier)
    rows = [row | {"baseline": str(baselines[0]), "drift": found.drift} for row in found.rows]
    write_table(results / "tables/changes.parquet", rows, findings.CHANGES)
    write_table(results / "tables/differences.parquet", found.provenance, findings.DIFFERENCES)
