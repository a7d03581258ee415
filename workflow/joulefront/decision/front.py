"""Options with a time and an energy, and the Pareto front among them."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from joulefront.stats.intervals import Estimate, Ratio, estimate, ratio

Series = Mapping[Any, float]  # by round: equal keys mean launches of the same round


@dataclass(eq=False)
class Option:
    """One way to do a piece of work."""

    key: Hashable
    label: str
    times: Series
    energies: Series
    hung: int = 0  # further launches, which never finished
    whole: "Option | None" = None  # the whole command's figures, if these are only a region's
    intricacy: tuple[float, ...] = ()  # of two options that tie, the plainer has the smaller

    @property
    def command(self) -> "Option":
        """The figures on which limits are judged."""
        return self.whole or self

    def judged(self, figure: Estimate) -> float:
        """What a limit is held against."""
        return figure.value

    @property
    def shows_risk(self) -> bool:
        """Whether its launches show how often a limit would be broken."""
        return True

    def may_replace(self, thriftiest: "Option") -> bool:
        """Whether it may be chosen over the option of least energy, with which it ties."""
        return True

    @cached_property
    def time(self) -> Estimate:
        return estimate(self.times.values())

    @cached_property
    def energy(self) -> Estimate:
        return estimate(self.energies.values())

    @cached_property
    def powers(self) -> Series:
        return {round_: joules / self.times[round_] for round_, joules in self.energies.items()}

    @cached_property
    def power(self) -> Estimate:
        return estimate(self.powers.values())

    @cached_property
    def energy_delays(self) -> Series:
        return {round_: joules * self.times[round_] for round_, joules in self.energies.items()}

    @property
    def energy_delay(self) -> float:
        return self.energy.value * self.time.value


def pareto(options: Iterable[Option]) -> list[Option]:
    """The options that no other beats in both median time and energy, the fastest first."""
    front: list[Option] = []
    last = (math.nan, math.inf)
    for option in sorted(options, key=lambda each: (each.time.value, each.energy.value)):
        point = (option.time.value, option.energy.value)
        if point[1] < last[1] or point == last:
            front.append(option)
            last = point
    return front


def is_worse(against_winner: Ratio) -> bool:
    """Whether a ratio is above 1 beyond doubt. Without an interval, the figure decides."""
    return (against_winner.value if against_winner.low is None else against_winner.low) > 1


def is_beaten(option: Option, front: list[Option]) -> bool:
    """Whether a point of the front is better by more than the noise, and in nothing worse."""
    return any(
        is_worse(ratio(option.times, rival.times))
        or is_worse(ratio(option.energies, rival.energies))
        for rival in front
        if rival.time.value <= option.time.value and rival.energy.value <= option.energy.value
    )
