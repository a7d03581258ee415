"""Figures for each unit of work, for a program that states its own rate.

Launches that run for a fixed time do unequal work, so their times and energies say nothing by
themselves. A launch's work is its rate times its time, and each figure is divided by that: time
becomes 1 / rate, and energy becomes mean power / rate. The rate's unit of time cancels in every
ratio, so it is applied only where a figure is shown.
"""

from dataclasses import dataclass

from joulefront.cases.case import Case
from joulefront.config.programs import Limits
from joulefront.config.rate import RateUnit
from joulefront.decision.choice import RateLimits
from joulefront.decision.evidence import RATE, Basis, Round, Samples
from joulefront.decision.front import Option
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.stats.intervals import Estimate, estimate


def ranked(case: Case, samples: Samples, key: str | Basis = WHOLE_LAUNCH) -> dict[Round, float]:
    """A region's times, or the energies on a basis, as cases are compared on them."""
    figures = samples.by_round(key)
    if not case.settings.ranked_rate:
        return figures
    rates = samples.by_round(RATE)
    times = samples.by_round(key.region) if isinstance(key, Basis) else figures
    return {round_: value / times[round_] / rates[round_] for round_, value in figures.items()}


@dataclass(eq=False, kw_only=True)
class PerWork(Option):
    """An option whose times and energies are for each unit of work."""

    launched: Option  # the same launches, as they ran
    rates: dict[Round, float]

    @property
    def rate(self) -> Estimate:
        return estimate(self.rates.values())


def per_work(option: Option, case: Case, samples: Samples, basis: Basis) -> Option:
    """The option on which the case is ranked. Limits stay with the command as it was launched."""
    if not case.settings.ranked_rate:
        return option
    times, energies = (ranked(case, samples, key) for key in (basis.region, basis))
    rates = samples.by_round(RATE)
    return PerWork(
        option.key,
        option.label,
        times,
        energies,
        hung=option.hung,
        whole=option.command,
        intricacy=option.intricacy,
        launched=option,
        rates={round_: rates[round_] for round_ in times},
    )


def as_launched(option: Option) -> Option:
    """The figures of the launches themselves, whatever the option is ranked on."""
    return option.launched if isinstance(option, PerWork) else option


def unit_of(case: Case, samples: Samples) -> RateUnit | None:
    rate = case.settings.ranked_rate
    return rate.unit_of(samples.rate_unit) if rate else None


def with_least_rate(limits: Limits, case: Case, samples: Samples) -> Limits:
    """The limits, with the program's `at_least` if it has one."""
    if not ((rate := case.settings.ranked_rate) and rate.at_least):
        return limits
    unit = str(unit_of(case, samples) or rate.metric)
    return RateLimits(**limits.model_dump(), least_rate=rate.at_least, rate_unit=unit)
