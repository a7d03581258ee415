"""Which cases compete for the recommendation, and with what figures."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.config.programs import Limits
from joulefront.decision.basis import Comparable, comparable
from joulefront.decision.choice import Decision, decide
from joulefront.decision.evidence import Evidence, Samples
from joulefront.decision.front import Option
from joulefront.decision.rate import per_work, with_least_rate
from joulefront.decision.soundness import Soundness, groups
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import WHOLE_LAUNCH


def _intricacy(case: Case) -> tuple[float, ...]:
    """The current case is the plainest. Then come fewer special settings, higher clocks and caps,
    and less hardware."""
    if case.is_current:
        return ()
    layout = case.layout
    special = [case.policy, case.bind not in (None, "compact"), "mpi" in case.factors]
    throttled = [-value for _, value in sorted(case.knobs.items())]
    hardware = layout.nodes, layout.ranks * layout.gpus, layout.ranks * layout.threads
    return sum(map(bool, special)), len(throttled), *throttled, *hardware, layout.threads


def _has_listed_knobs(case: Case) -> bool:
    lists = case.settings.knobs.model_dump(exclude_none=True, exclude={"wait"})
    return all(case.knobs.get(name) in values for name, values in lists.items())


def without_idle_policy(case: Case) -> Case:
    """One rank has no other to wait for, so a way of waiting can do nothing for it."""
    return replace(case, wait="stock") if case.policy and case.layout.ranks == 1 else case


@dataclass(kw_only=True)
class RankingGroup(Comparable):
    """Comparable cases, with their limits and the choice among them."""

    limits: Limits
    current: Case | None = None  # of the whole group, so it may not be among these cases
    longest_run_s: Callable[[str], float] = lambda _: math.inf  # that a job may take, by device

    def option(self, case: Case, samples: Samples) -> Option | None:
        times, energies = samples.by_round(self.region), samples.by_round(self.basis_of(case))
        if not energies:
            return None
        option = Option(case.case_id, case.label, times, energies, samples.hung)
        option.intricacy = _intricacy(case)
        if self.region != WHOLE_LAUNCH:
            whole_times = samples.by_round(WHOLE_LAUNCH)
            whole_energies = samples.by_round(self.whole_basis(case, samples))
            option.whole = replace(option, times=whole_times, energies=whole_energies)
        return per_work(option, case, samples, self.basis_of(case))

    @cached_property
    def options(self) -> Mapping[str, Option]:
        if self.cases[0].settings.full_steps:
            return self._full_runs()
        found = {c.case_id: self.option(c, self.evidence[c.case_id].measured) for c in self.cases}
        return {case_id: option for case_id, option in found.items() if option}

    @cached_property
    def measured_options(self) -> Mapping[str, Option]:
        """The same, with nothing added to what the sensors gave."""
        sensed = [device for device, kind in self.kinds.items() if kind.method != MODELLED]
        return replace(self, scales=dict.fromkeys(sensed, 0)).options

    def _full_runs(self) -> Mapping[str, Option]:
        from joulefront.decision.full_run import full_runs  # NumPy is slow to load
        from joulefront.decision.probes import probes_of

        cases = {case.case_id: case for case in self.cases}
        probes = {
            key: list(probes_of(case, self.evidence[key], self.basis_of(case)))
            for key, case in cases.items()
        }
        found = full_runs(self.cases, probes)
        for key, run in found.items():
            case = cases[key]
            run.is_current = case.is_current
            run.intricacy = not case.is_current, not run.is_confirmed, *_intricacy(case)
        return found

    @cached_property
    def least_energy(self) -> float:
        """The least median energy of the ranked cases, or of all if none is ranked."""
        cases = self.rivals or self.cases
        return min(self.options[case.case_id].energy.value for case in cases)

    @property
    def current_option(self) -> Option | None:
        """The figures of the current case, whether or not it may be recommended."""
        return self.options.get(self.current.case_id) if self.current else None

    @cached_property
    def excluded(self) -> dict[str, str]:
        """By case id, why a case with valid figures may not be recommended."""
        cases = self._valid_cases
        rates = {case.case_id: self.evidence[case.case_id].failure_rate for case in cases}
        least = min(rates.values(), default=0)
        found = {
            case_id: f"it failed in some launches, and a rival in {'fewer' if least else 'none'}"
            for case_id, rate in rates.items()
            if rate > least
        }
        for case in cases:
            plain = without_idle_policy(case)
            if plain is not case and rates.get(plain.case_id) == least:
                found.setdefault(case.case_id, "one rank has no other to wait for")
        too_long = {case.case_id for case in cases if self.is_too_long(case)}
        if any(case.case_id not in too_long | found.keys() for case in cases):
            found |= dict.fromkeys(too_long, "its full run may outlast the partition's time limit")
        return found

    def is_too_long(self, case: Case) -> bool:
        if not case.settings.full_steps:
            return False
        option = self.options[case.case_id]
        return option.judged(option.time) > self.longest_run_s(case.layout.device)

    @property
    def _valid_cases(self) -> list[Case]:
        """Of many settings of the MPI, one would win by luck. They are judged apart."""
        cases = (case for case in self.cases if self.cases[0].ranked and not case.tuning)
        return [case for case in cases if not self.evidence[case.case_id].unranked]

    @property
    def candidates(self) -> list[Case]:
        return [case for case in self._valid_cases if case.case_id not in self.excluded]

    @cached_property
    def rivals(self) -> list[Case]:
        """The model has no term for clocks or caps. So of a part that no sensor measured, only the
        least throttled setting is ranked."""
        cases, highest = self.candidates, {}
        for device in self.kinds:
            own = [case for case in cases if case.layout.device == device]
            # A current case that sets no clock must not put all the listed ones out of the ranking.
            listed = [case for case in own if not case.is_current or _has_listed_knobs(case)]
            highest[device] = max(map(self.clocks, listed or own), default=[])
        return [
            case
            for case in cases
            if self.clocks(case) >= highest[case.layout.device] and not self.is_slowed_unseen(case)
        ]

    def is_slowed_unseen(self, case: Case) -> bool:
        """Whether it lowers the clock while it waits, and no sensor can show what that saves."""
        return case.wait == "dvfs" and "cpu_mhz" in self.unseen_knobs(case)

    @cached_property
    def rival_ids(self) -> set[str]:
        return {case.case_id for case in self.rivals}

    def clocks(self, case: Case) -> list[float]:
        """The clocks and caps that the case's energy cannot judge. One not set is infinite."""
        return [case.knobs.get(name, math.inf) for name in sorted(self.unseen_knobs(case))]

    @cached_property
    def decision(self) -> Decision | None:
        options = [self.options[case.case_id] for case in self.rivals]
        return decide(options, self.limits) if options else None


def rankings(plan: Plan, evidence: Mapping[str, Evidence]) -> list[RankingGroup]:
    """Launches that turn out not to have done their work become failures in the `evidence`."""
    soundness = Soundness(plan, evidence)
    return [
        ranking
        for group in groups(plan)
        for ranking in group_rankings(plan, group, evidence, soundness)
    ]


def group_rankings(
    plan: Plan,
    group: Sequence[Case],
    evidence: Mapping[str, Evidence],
    soundness: Soundness | None = None,
) -> list[RankingGroup]:
    """One ranking, unless the group's cases share no energy boundary."""
    given, found = plan.study.limits_of(group[0].settings), []
    current = next((case for case in group if case.is_current), None)
    if group[0].settings.is_searched:  # most of its cases may never be launched
        group = [group[0], *(case for case in group[1:] if case.case_id in evidence)]
    (soundness or Soundness(plan, evidence)).apply(group)
    for part in comparable(group, evidence):
        limits = with_least_rate(given, part.cases[0], evidence[part.cases[0].case_id].measured)
        ranking = RankingGroup(
            **{each.name: getattr(part, each.name) for each in fields(part)},
            limits=limits,
            current=current,
            longest_run_s=plan.target.longest_run_s,
        )
        found.append(ranking)
        if 0 < len(ranking.rivals) < len(ranking.candidates):
            ranking.notes.append(
                "Modelled energy cannot judge clocks or caps, so for a part without a sensor only "
                "the highest setting is ranked."
            )
    return found
