"""The factors of a space as numbers: what each one stands for, and how alike its levels are."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from joulefront.search.surrogate import Floats

Indexes = NDArray[np.intp]

NODES, RANKS, RANKS_A_NODE, THREADS = "nodes", "ranks", "ranks a node", "threads"
CLOCK, MEMORY_CLOCK, CAP, OTHER = "clock", "memory clock", "cap", "other"
WIDTHS = (NODES, RANKS, RANKS_A_NODE, THREADS)

_RANK = r"(ranks?|tasks?|procs?|processes|cores?|cpus?)"
_COUNT = r"(n|num|number_of|total|mpi|omp|omp_num|openmp)?_?"
_CLOCK = r"(.*_)?([mgk]hz|freq|frequency|clock|clk)(_.*)?"
# A recorded sweep names its factors freely. The first pattern that matches gives the role.
_ROLES = {
    NODES: r"nodes",
    MEMORY_CLOCK: rf"(?=.*(mem|dram|uncore)){_CLOCK}",
    CLOCK: _CLOCK,
    CAP: r"(.*_)?(cap|powercap|(power|pwr)_limit)(_.*)?",
    RANKS_A_NODE: rf"{_COUNT}{_RANK}_(per|a)_node|ppn",
    THREADS: rf"{_COUNT}threads?(_per_{_RANK})?|cpus_per_task|omp",
    RANKS: rf"{_COUNT}{_RANK}|np",
}
_UNSET = 1.1  # a clock or a cap that is not set counts as this much above the highest that is


@dataclass(frozen=True)
class Factor:
    role: str
    levels: Indexes  # for each case, the number of its level
    values: Floats | None  # for each level; None if the levels are names
    places: Floats | None  # for each level, from 0 to 1, by its logarithm where it has one

    def gaps(self, rows: Indexes, columns: Indexes) -> Floats:
        """The distance between each pair of cases, from 0 to 1."""
        left, right = self.levels[rows], self.levels[columns]
        if self.places is None:
            return np.not_equal.outer(left, right).astype(float)
        return np.abs(np.subtract.outer(self.places[left], self.places[right]))


def role_of(name: str) -> str:
    words = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    return next((role for role, form in _ROLES.items() if re.fullmatch(form, words)), OTHER)


def _numbers(levels: Sequence[object], role: str) -> Floats | None:
    try:
        given = [None if level is None else float(str(level)) for level in levels]
    except ValueError:
        return None
    known = [number for number in given if number is not None]
    if not known or not all(map(math.isfinite, known)):
        return None
    if role == OTHER and len(known) < len(given):
        return None
    unset = 1.0 if role in WIDTHS else _UNSET * max(known)
    return np.array([unset if number is None else number for number in given])


def _factor(name: str, cases: Sequence[Mapping[str, object]]) -> Factor:
    numbered: dict[object, int] = {}
    levels = np.array([numbered.setdefault(case.get(name), len(numbered)) for case in cases])
    role = role_of(name)
    values = _numbers(list(numbered), role)
    if values is None:
        return Factor(OTHER, levels, None, None)
    is_positive = values.min() > 0
    scale = np.log(values) if is_positive else np.arcsinh(values)
    places = (scale - scale.min()) / np.ptp(scale) if np.ptp(scale) else None
    return Factor(role if is_positive else OTHER, levels, values, places)


def _counts_workers(factor: Factor) -> bool:
    """Whether the levels look like numbers of ranks: many whole numbers, from a few upwards."""
    values = factor.values
    if factor.role != OTHER or values is None or len(values) < 6 or (values % 1).any():
        return False
    return bool(1 <= values.min() <= 4 and 8 * values.min() <= values.max() <= 4096)


def _with_ranks(factors: list[Factor]) -> list[Factor]:
    """If no name says that it counts ranks or threads, one factor's values may."""
    likely = [factor for factor in factors if _counts_workers(factor)]
    if len(likely) != 1 or any(each.role in (RANKS, RANKS_A_NODE, THREADS) for each in factors):
        return factors
    return [replace(each, role=RANKS_A_NODE) if each is likely[0] else each for each in factors]


class Factors:
    """All factors of a space, and the layout of each case that follows from them."""

    def __init__(self, cases: Sequence[Mapping[str, object]]) -> None:
        self.count = len(cases)
        self._all = _with_ranks([_factor(name, cases) for name in sorted(set().union(*cases))])
        self.varying = [factor for factor in self._all if factor.levels.any()]
        self.nodes, self.threads = self._width(NODES), self._width(THREADS)
        in_all, a_node = self.settings(RANKS), self.settings(RANKS_A_NODE)
        self.ranks = in_all[0] if in_all else self.nodes * (a_node[0] if a_node else 1)
        self.cores_a_node = self.ranks * self.threads / self.nodes

    def settings(self, role: str) -> list[Floats]:
        """For each factor of this role, its value in each case."""
        return [f.values[f.levels] for f in self._all if f.role == role and f.values is not None]

    def _width(self, role: str) -> Floats:
        return next(iter(self.settings(role)), np.ones(self.count))

    def extremeness(self, cases: Indexes) -> Floats:
        """How far each case is from the middle levels of the numeric factors of no known role."""
        total = np.zeros(len(cases))
        for factor in self.varying:
            if factor.role == OTHER and factor.places is not None:
                total += np.abs(factor.places - np.median(factor.places))[factor.levels[cases]]
        return total

    def differences(self, case: int) -> NDArray[np.uint16]:
        """For each case, the number of factors in which it differs from this one."""
        counts = np.zeros(self.count, dtype=np.uint16)
        for factor in self.varying:
            counts += factor.levels != factor.levels[case]
        return counts
