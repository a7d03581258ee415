"""The least-energy choice within limits, with its ties and its risk.

The rule, in order: whole commands must meet the limits, with an acceptable risk if any does; then
the least energy wins; among ties in energy, the least time; among ties in both, the plainest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from joulefront.config.programs import Limits
from joulefront.decision.front import Option, Series, is_worse, pareto
from joulefront.stats.intervals import MIN_SAMPLES, Risk, ratio, risk_above
from joulefront.units import format_duration, format_energy, three_digits

ACCEPTABLE_RISK = 0.05
# Of many cases near a limit, the one that looks just safe enough has usually been lucky. With this
# bound on the estimate, the true risk of the choice stays acceptable in simulations.
_PREFERRED_RISK = 0.02


class RateLimits(Limits):
    """For options whose times are for each unit of work, and so are 1 / rate."""

    least_rate: float
    rate_unit: str


@dataclass(frozen=True)
class _Limit:
    name: str
    most: float
    typical: Callable[[Option], float]
    series: Callable[[Option], Series]
    format: Callable[[float], str]
    is_on_command: bool = True

    def admits(self, option: Option) -> bool:
        # A time of 8.702 ms meets a deadline of 0.008702 s, whatever the rounding.
        return self.typical(option) <= self.most * (1 + 1e-12)


def _judged(name: str, option: Option) -> float:
    return option.command.judged(getattr(option.command, name))


def _active(limits: Limits) -> list[_Limit]:
    kinds: list[tuple[str, float | None, str, str, Callable[[float], str]]] = [
        ("deadline", limits.deadline, "time", "times", format_duration),
        ("energy budget", limits.energy_budget, "energy", "energies", format_energy),
        ("power limit", limits.power_limit, "power", "powers", lambda w: f"{three_digits(w)} W"),
    ]
    return [
        _Limit(name, most, partial(_judged, one), attrgetter(f"command.{each}"), form)
        for name, most, one, each, form in kinds
        if most
    ] + ([_rate_limit(limits)] if isinstance(limits, RateLimits) else [])


def _rate_limit(limits: RateLimits) -> _Limit:
    def as_rate(time: float) -> str:
        return f"{three_digits(1 / time)} {limits.rate_unit}"

    figures = attrgetter("time.value"), attrgetter("times")
    return _Limit("rate requirement", 1 / limits.least_rate, *figures, as_rate, is_on_command=False)


def describe_limits(limits: Limits) -> str:
    """`the deadline of 10 min and the power limit of 400 W`; empty if there are none."""
    return " and ".join(f"the {each.name} of {each.format(each.most)}" for each in _active(limits))


def admits(limits: Limits, option: Option) -> bool:
    return all(limit.admits(option) for limit in _active(limits))


def risk(option: Option, limits: Limits) -> Risk | None:
    """The chance that one more launch breaks a limit; None without limits or enough launches."""
    active = _active(limits) * option.shows_risk
    return _risk(option, active) if active and option.energy.n >= MIN_SAMPLES else None


def is_safe(limits: Limits, option: Option) -> bool:
    return admits(limits, option) and _likely_risk(option, limits) <= ACCEPTABLE_RISK


def _likely_risk(option: Option, limits: Limits, fewest: int = 2) -> float:
    """Zero without limits, or with too few figures to show a risk."""
    active = _active(limits) * option.shows_risk
    return _risk(option, active).value if active and option.time.n + option.hung >= fewest else 0.0


def _risk(option: Option, active: list[_Limit]) -> Risk:
    nearest = [
        max(limit.series(option).get(round_, 0) / limit.most for limit in active)
        for round_ in option.command.times
    ]
    hung = [2 * max(1.0, *nearest)] * option.hung  # how far they missed by is unknown
    return risk_above([*filter(None, nearest), *hung], 1.0)


@dataclass(frozen=True)
class Decision:
    """In each list of winners the first wins, and the rest tie with it."""

    front: list[Option]
    fastest: list[Option]
    least_energy: list[Option]
    least_edp: list[Option]
    candidates: list[Option]  # within the limits, and not passed over for their risk
    recommended: list[Option]  # empty if nothing fits
    baseline: Option | None  # what it is set against: the fastest, or else the runner-up
    risk: Risk | None
    too_risky: Option | None  # needs clearly less energy, but has a higher risk
    remedy: str  # if nothing fits, what would

    @property
    def choice(self) -> Option | None:
        return self.recommended[0] if self.recommended else None


def _winners(
    options: Sequence[Option], score: Callable[[Option], object], series: str
) -> list[Option]:
    if not options:
        return []
    best, *others = sorted(options, key=score)  # type: ignore[arg-type]
    of = attrgetter(series)
    return [best, *(other for other in others if not is_worse(ratio(of(other), of(best))))]


def _by_energy(option: Option) -> tuple[float, float]:
    return option.energy.value, option.time.value


def _by_time(option: Option) -> tuple[float, float]:
    return option.time.value, option.energy.value


def _candidates(fitting: list[Option], limits: Limits, fewest: int) -> list[Option]:
    """Those whose risk is low, or else acceptable, or else the least."""
    risks = {option: _likely_risk(option, limits, fewest) for option in fitting}
    least = min(risks.values(), default=0)
    most = next(bound for bound in (_PREFERRED_RISK, ACCEPTABLE_RISK, least) if least <= bound)
    return [option for option in fitting if risks[option] <= most]


def _recommended(candidates: list[Option]) -> list[Option]:
    """The choice, and then those that tie with it in energy."""
    if not (tied := _winners(candidates, _by_energy, "energies")):
        return []
    quickest = _winners([each for each in tied if each.may_replace(tied[0])], _by_time, "times")
    choice = min(quickest, key=lambda option: (option.intricacy, _by_time(option)))
    return [choice, *(option for option in tied if option is not choice)]


def decide(options: Sequence[Option], limits: Limits, fewest: int = 2) -> Decision:
    """An option with under `fewest` figures is judged on its medians alone."""
    fitting = sorted((option for option in options if admits(limits, option)), key=_by_energy)
    fastest = _winners(options, _by_time, "times")
    candidates = _candidates(fitting, limits, fewest)
    recommended = _recommended(candidates)
    choice = recommended[0] if recommended else None
    others = [*candidates, *fitting, *sorted(options, key=_by_energy)]
    runner_up = next((option for option in others if option is not choice), None)
    baseline = runner_up if fastest[0] is choice else fastest[0]
    too_risky = None
    if choice and fitting[0] not in candidates:
        too_risky = fitting[0] if is_worse(ratio(choice.energies, fitting[0].energies)) else None
    return Decision(
        front=pareto(options),
        fastest=fastest,
        least_energy=_winners(options, _by_energy, "energies"),
        least_edp=_winners(options, lambda option: option.energy_delay, "energy_delays"),
        candidates=candidates,
        recommended=recommended,
        baseline=baseline if choice else None,
        risk=risk(choice, limits) if choice else None,
        too_risky=too_risky,
        remedy="" if choice else _remedy(options, _active(limits)),
    )


def _remedy(options: Sequence[Option], limits: list[_Limit]) -> str:
    """The least easing of one limit that admits an option; else of them all."""

    def eased(limit: _Limit, option: Option) -> str:
        # Rounded up, so that the figure as printed does admit the option.
        figure = limit.format(limit.typical(option) * 1.005)
        is_wider = limit.is_on_command and bool(option.whole)
        return f"the {limit.name} were {figure}{' (start-up counts)' * is_wider}"

    ways = []
    for limit in limits:
        others = [other for other in limits if other is not limit]
        if fitting := [o for o in options if all(other.admits(o) for other in others)]:
            nearest = min(fitting, key=limit.typical)
            ways.append(f"{nearest.label} would fit if {eased(limit, nearest)}")
    if not ways:
        nearest = min(options, key=lambda o: max(each.typical(o) / each.most for each in limits))
        broken = [eased(limit, nearest) for limit in limits if not limit.admits(nearest)]
        ways.append(f"{nearest.label} would fit if {' and '.join(broken)}")
    return "; ".join(ways)
