"""The groups whose cases are searched, and whether each search is over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from joulefront.cases.case import Allocation, Case
from joulefront.cases.history import History
from joulefront.files import digest
from joulefront.store.records import Searched


@dataclass(eq=False)
class SearchGroup:
    """Rivals on one kind of device. Those on another may have no energy boundary in common."""

    cases: list[Case]
    fingerprints: Mapping[str, str]  # by case id
    history: History

    @cached_property
    def key(self) -> str:
        return digest([case.case_id for case in self.cases])

    @property
    def name(self) -> tuple[str, str]:
        """Stays the same when cases come and go."""
        return self.cases[0].group, self.cases[0].layout.device

    @cached_property
    def ids(self) -> set[str]:
        return {case.case_id for case in self.cases}

    @cached_property
    def allocations(self) -> list[Allocation]:
        return sorted({case.allocation for case in self.cases})

    @cached_property
    def _own(self) -> set[str]:
        return {self.fingerprints[case.case_id] for case in self.cases}

    def _launches(self, fingerprints: Iterable[str]) -> int:
        return sum(self.history.launched[each] for each in fingerprints)

    def conclusion(self, rule: str) -> Searched:
        launched = sorted(each for each in self._own if self.history.launched[each])
        fingerprints = launched or [self.fingerprints[self.cases[0].case_id]]
        return Searched(self.key, fingerprints, self._launches(launched), rule)

    @property
    def is_all_tried(self) -> bool:
        closings = (closed for each in self._own for closed in self.history.closed.get(each, ()))
        is_cut = any(closed.why == "untried" for closed in closings)
        return not is_cut and all(self.history.launched[each] for each in self._own)

    @property
    def has_failed(self) -> bool:
        return not self._own.isdisjoint(self.history.failed)

    def is_over(self, rules: Iterable[str]) -> bool:
        """Under any of these rules. A search that has lost a launch is open again."""
        return any(
            self._own.issuperset(each.fingerprints)
            and self._launches(each.fingerprints) >= each.launches
            for rule in rules
            for each in self.history.searched
            if (each.cases, each.rule) == (self.key, rule)
        )


def search_groups(
    cases: Iterable[Case], fingerprints: Mapping[str, str], history: History
) -> list[SearchGroup]:
    found: dict[tuple[str, str], list[Case]] = {}
    for case in cases:
        if case.settings.is_searched:
            found.setdefault((case.group, case.layout.device), []).append(case)
    return [SearchGroup(rivals, fingerprints, history) for rivals in found.values()]
