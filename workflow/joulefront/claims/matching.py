"""Which rows a claim is about, and the baseline of each."""

import difflib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from joulefront.claims import columns
from joulefront.claims.subjects import ClaimRow
from joulefront.config.claims import Claim, Condition, is_level, number
from joulefront.store.parquet import Row

MOST_MATCHES = 100_000

Conditions = Mapping[str, Condition]


class Untestable(Exception):
    """The claim, or one match of it, cannot be tested, for the reason given."""


@dataclass(frozen=True)
class Match:
    subject: ClaimRow
    baseline: ClaimRow | None

    @property
    def sides(self) -> list[ClaimRow]:
        return [self.subject, self.baseline] if self.baseline else [self.subject]


def meets(row: Row, conditions: Conditions, but_for: Collection[str] = ()) -> bool:
    return all(each.holds_for(row.get(n)) for n, each in conditions.items() if n not in but_for)


def in_words(conditions: Conditions) -> str:
    return ", ".join(condition.in_words(name) for name, condition in conditions.items())


def noun(claim: Claim) -> str:
    return {"cases": "case", "bags": "bag of commands"}.get(claim.table, f"row of {claim.table}")


def selected(claim: Claim, subjects: Sequence[ClaimRow]) -> list[ClaimRow]:
    """Apply the claim's conditions one at a time, so as to name the one that no row meets."""
    if not subjects:
        is_narrowed = claim.select and claim.table in columns.BY_LAUNCH
        which = f" with {in_words(claim.select)}" if is_narrowed else ""
        raise Untestable(f"the study has no {noun(claim)}{which}")
    found, met = list(subjects), {}
    for name, condition in claim.select.items():
        met[name] = condition
        if not (found := [each for each in found if condition.holds_for(each.row.get(name))]):
            raise Untestable(f"no {noun(claim)} has {in_words(met)}{_misspelt([name], subjects)}")
    return found


def _misspelt(names: Collection[str], subjects: Sequence[ClaimRow]) -> str:
    known = {name for each in subjects for name in each.row}
    for name in sorted(set(names) - known):
        for nearest in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            return f" (for '{name}', did you mean '{nearest}'?)"
    return ""


class Matcher:
    def __init__(self, claim: Claim, subjects: Sequence[ClaimRow]) -> None:
        self._claim, self._subjects = claim, subjects
        self._by_chance = columns.outcomes(claim.table) & {*claim.select, *claim.against}

    def _key(self, subject: ClaimRow) -> str:
        if names := self._claim.match:
            return json.dumps([subject.row.get(name) for name in names], default=str)
        shared = {k: v for k, v in subject.factors.items() if k not in self._claim.against}
        return json.dumps(shared, sort_keys=True)

    def _candidates(self, but_for: Collection[str] = ()) -> dict[str, list[ClaimRow]]:
        found = defaultdict(list)
        for each in self._subjects:
            if meets(each.row, self._claim.against, but_for):
                found[self._key(each)].append(each)
        return found

    def matches(self, chosen: Sequence[ClaimRow]) -> list[Match]:
        claim = self._claim
        if not claim.against:
            return [Match(each, None) for each in chosen]
        for name in claim.match or ():
            if not any(name in each.row for each in chosen):  # or else all rows would match
                hint = _misspelt([name], self._subjects)
                raise Untestable(f"no selected {noun(claim)} has the '{name}' to match{hint}")
        baselines = {key: self._best(alike) for key, alike in self._candidates().items()}
        own = [(each, baselines.get(self._key(each), [])) for each in chosen]
        if (count := sum(len(others) for _, others in own)) > MOST_MATCHES:
            raise Untestable(f"it makes {count:,} pairs, and {MOST_MATCHES:,} are the most")
        found = [
            Match(each, other) for each, others in own if each not in others for other in others
        ]
        if not found:
            same = ", ".join(claim.match or ["other settings"])
            hint = _misspelt(claim.against, self._subjects)
            raise Untestable(
                f"no selected {noun(claim)} has a baseline: another with "
                f"{in_words(claim.against)} and the same {same}{hint}"
            )
        return found

    def _best(self, candidates: list[ClaimRow]) -> list[ClaimRow]:
        for name, condition in self._claim.against.items():
            for level in condition.one_of or ():
                if preferred := [each for each in candidates if is_level(each.row[name], level)]:
                    candidates = preferred
                    break
            if condition.pick:
                figures = [(number(each.row[name]), each) for each in candidates]
                extreme = min if condition.pick == "least" else max
                end = extreme((figure for figure, _ in figures if figure is not None), default=0)
                candidates = [each for figure, each in figures if figure == end]
        return candidates

    def choices(self) -> int:
        """How many matches chance could have chosen, if rows are chosen by their results; or 1."""
        if not self._by_chance:
            return 1
        pool = [e for e in self._subjects if meets(e.row, self._claim.select, self._by_chance)]
        if not self._claim.against:
            return len(pool)
        candidates = {key: set(alike) for key, alike in self._candidates(self._by_chance).items()}
        own = ((each, candidates.get(self._key(each), set())) for each in pool)
        return max(1, sum(len(others) - (each in others) for each, others in own))
