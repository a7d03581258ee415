"""What became slower, faster or hungrier between two results folders, and what else differs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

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
from joulefront.store.parquet import Row, write_table
from joulefront.store.rows import columns, grouped
from joulefront.store.tables import StoredTables

LEAST_EFFECT = 0.03
REGRESSIONS = ("slower", "hungrier", "fails")
UNKNOWN = "unknown"

_GLARING = 2.0  # a ratio this large is never called noise, however wide its interval
_FIGURES = {
    "time": ("times_s", "slower", "faster"),
    "energy": ("energies_j", "hungrier", "thriftier"),
}
# These facts differ between any two studies, so they are not compared.
_PASSING_FACTS = ("load_average", "SLURM_JOB_ID", "allocation", "idle_w.")


@dataclass(frozen=True)
class ComparedStudy:
    """What a comparison needs of one study."""

    cases: dict[str, Row]  # by case id
    facts: dict[str, str]

    @classmethod
    def read(cls, results: Path) -> "ComparedStudy":
        tables = StoredTables(results)
        facts = {
            name: "; ".join(sorted(values))
            for name, values in tables.facts.items()
            if not name.startswith(_PASSING_FACTS)
        }
        return cls({case["case_id"]: case for case in tables.rows("cases")}, facts)

    def basis(self, case: Row, figure: str) -> object:
        """Figures may be compared only where this is equal."""
        if figure == "time":
            return case["region"]
        model = self.facts.get("model") if case["energy_method"] == MODELLED else None
        return case["region"], case["energy_boundary"], model

    def level(self, case_id: str, figure: str, basis: object) -> Level | None:
        case = self.cases.get(case_id)
        if not case or self.basis(case, figure) != basis:
            return None
        samples = _samples(case, figure)
        if len(samples) >= FEWEST_LAUNCHES:
            return level(samples)
        if len(samples) > 1 and case.get("dropped"):
            return level_of_few(samples, [_samples(c, figure) for c in self.groups[case["group"]]])
        return None

    @cached_property
    def groups(self) -> dict[str, list[Row]]:
        return grouped(self.cases.values(), lambda case: case["group"])


def _samples(case: Row, figure: str) -> list[float]:
    return list(filter(None, case[_FIGURES[figure][0]] or []))


@dataclass
class Comparison:
    rows: list[Row]  # one for each figure of each case
    provenance: list[Row]  # the facts that differ
    drift: float  # the drift that was allowed for each study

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
    shared = [case_id for case_id in new.cases if case_id in old.cases]
    levels = {
        (case_id, figure): [each.level(case_id, figure, basis) for each in (new, old, *earlier)]
        for case_id in shared
        for figure in _FIGURES
        for basis in [new.basis(new.cases[case_id], figure)]
    }
    seen = drift_between([list(filter(None, found[1:])) for found in levels.values()])
    drift, rows = max(seen, least_effect / 3), []
    comparisons = sum(all(found[:2]) for found in levels.values())
    for (case_id, figure), (after, before, *_) in levels.items():
        was, now = old.cases[case_id], new.cases[case_id]
        row = _about(now, figure)
        if outcome := _by_status(was, now, old, new):
            if figure == "time":  # it holds for the case, and is listed once
                rows.append(row | outcome)
        elif figure == "time" and now["failures"] > 1 and not was["failures"]:  # one may be chance
            reason = f"{now['failures']} launches failed, {now['n']} ok: {now['reason']}"
            rows.append(row | {"verdict": "fails", "reason": reason})
        elif before and after:
            found = change(before, after, drift, comparisons)
            row["energy_method"] = now["energy_method"] if figure == "energy" else None
            rows.append(row | _by_figure(found, figure, least_effect))
        else:
            rows.append(row | {"verdict": UNKNOWN, "reason": _obstacle(was, now, figure)})
    for one, other, name in ((old, new, "old"), (new, old, "new")):
        lone = (case for case_id, case in one.cases.items() if case_id not in other.cases)
        verdict = {"verdict": UNKNOWN, "reason": f"a case in the {name} study only"}
        rows += [_about(case, "time") | verdict for case in lone]
    return Comparison(rows, [*_differences(old, new), *_other_programs(old, new, shared)], drift)


def _about(case: Row, figure: str) -> Row:
    return columns(case, "case_id", "group", "label") | {"figure": figure}


def _by_status(was: Row, now: Row, old: ComparedStudy, new: ComparedStudy) -> Row | None:
    """The verdict on a case that lacks a usable result in either study."""
    statuses = was["status"], now["status"]
    if statuses == ("ok", "ok"):
        return None
    if "pending" in statuses:
        return {"verdict": UNKNOWN, "reason": "a case that one study has not measured yet"}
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
    _, more, less = _FIGURES[figure]
    matters = abs(math.log(found.ratio)) >= math.log1p(least_effect)
    verdict = more if found.low > 1 else less if found.high < 1 else "same"
    row: Row = {"ratio": found.ratio, "ratio_low": found.low, "ratio_high": found.high}
    if verdict == "same" and found.ratio >= _GLARING:
        reason = "launches that vary too much to tell whether it has doubled, as it seems"
        return row | {"verdict": UNKNOWN, "reason": reason}
    return row | {"verdict": verdict if matters else "same"}


def _obstacle(was: Row, now: Row, figure: str) -> str:
    if was["region"] and now["region"] and was["region"] != now["region"]:
        return f"the region '{was['region']}' before and '{now['region']}' now"
    if min(len(_samples(case, figure)) for case in (was, now)) < FEWEST_LAUNCHES:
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
