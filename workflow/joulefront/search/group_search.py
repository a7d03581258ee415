"""One group's search as the journal has it: what the guide is told, and what it asks for next."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import median

from joulefront.cases.case import Allocation, Case
from joulefront.cases.plan import FAILED, UNTRIED, Plan
from joulefront.cases.searches import SearchGroup
from joulefront.decision.evidence import Evidence
from joulefront.decision.full_run import FullRun
from joulefront.decision.ranking import RankingGroup, group_rankings
from joulefront.energy.totals import unseen_knobs
from joulefront.launch.following import NO_PROGRESS
from joulefront.machine.topology import domain_widths
from joulefront.search import probe_length
from joulefront.search.guide import WAVES, Guide, Observed, Space
from joulefront.search.guide_standings import UPPER_END

_LONGER_SHARE_OF_BUDGET = 0.2
_LAUNCH_ERROR = 0.03  # of one whole launch
_MOST_CONFIRMATIONS = 3
_MOST_FAILED_AT_FIRST = 4  # in one allocation; then the command itself is taken to be at fault


@dataclass(frozen=True)
class NextProbe:
    case: Case
    multiple: float = 1.0  # of the shortest probe
    confirms: bool = False


class GroupSearch:
    """It holds for the evidence as it is now. Make a new one after each probe."""

    def __init__(
        self,
        plan: Plan,
        group: SearchGroup,
        evidence: Mapping[str, Evidence],
        before: "GroupSearch | None" = None,
    ) -> None:
        self._plan, self.group, self._evidence = plan, group, evidence
        self.settings = group.cases[0].settings
        alike = (each for each in plan.searches if each.name[0] == group.name[0])
        parts = group_rankings(plan, [case for each in alike for case in each.cases], evidence)
        own = [part for part in parts if not group.ids.isdisjoint(part.options)]
        self.ranking: RankingGroup | None = max(own, key=lambda p: len(p.cases), default=None)
        self.options = self.ranking.options if self.ranking else {}
        self.tried = [case for case in group.cases if self._is_tried(case)]
        self.cases = self._worth_probing()
        self._index = {case.case_id: index for index, case in enumerate(self.cases)}
        self.seen = [each for case in self.tried for each in self._observed(case)]
        space = self._space()
        self.guide: Guide = before.guide if before and before.guide.space == space else Guide(space)

    @property
    def _reference(self) -> Case | None:
        """The case whose answers the others must match. It is always probed."""
        alike = (each for each in self._plan.searches if each.name[0] == self.group.name[0])
        return next(alike).cases[0] if self.settings.agree else None

    @property
    def _awaits_reference(self) -> bool:
        case = self._reference
        return bool(
            case and not (self._evidence[case.case_id].measured or self._plan.closed_for(case))
        )

    def _is_tried(self, case: Case) -> bool:
        return case.case_id in self.options or self._plan.closed_for(case) in (FAILED, UNTRIED)

    def _worth_probing(self) -> list[Case]:
        """The model has no term for clocks or caps, so lower ones need a sensor on their part."""
        cases, ranking = self.group.cases, self.ranking
        kind = ranking and ranking.kinds.get(cases[0].layout.device)
        if not (kind and self.settings.is_guided and (unseen := unseen_knobs(kind))):
            return cases
        names = self.settings.knobs.model_dump(exclude_none=True, exclude={"wait"})
        highest = {name: max(levels) for name, levels in names.items() if name in unseen}
        tried = {case.case_id for case in self.tried}

        def is_throttled(case: Case) -> bool:
            is_slowed = case.wait == "dvfs" and "cpu_mhz" in unseen
            return is_slowed or any(v < highest.get(k, 0) for k, v in case.knobs.items())

        return [c for c in cases if c.is_current or c.case_id in tried or not is_throttled(c)]

    def _observed(self, case: Case) -> list[Observed]:
        index, option = self._index[case.case_id], self.options.get(case.case_id)
        launches = self._evidence[case.case_id].launches
        cost = sum(each.launch.time_s for each in launches) * case.layout.nodes
        is_rival = self.ranking and (case.case_id in self.ranking.rival_ids or not case.ranked)
        is_rival = is_rival or self._awaits_reference
        if not (option and is_rival) or self._plan.closed_for(case) == FAILED:
            return [Observed(index, 0, 0, 0, 0, cost, failed=True)]
        time_s, energy_j = option.time.value, option.energy.value
        if not isinstance(option, FullRun):
            count, confirms = option.time.n, self.is_confirmed(case)
            error = _LAUNCH_ERROR / math.sqrt(count)
            return [Observed(index, count, time_s, energy_j, error, cost, False, confirms)]
        steps, cost = self.settings.full_steps or 1, cost / len(option.probes)
        return [
            Observed(index, p.last / steps, time_s, energy_j, error, cost, False, p.confirms)
            for p, _, _, error in option.probes
        ]

    def is_confirmed(self, case: Case) -> bool:
        if isinstance(option := self.options.get(case.case_id), FullRun):
            return option.is_confirmed
        return self._plan.closed_for(case) is not None

    @property
    def choice(self) -> Case | None:
        decision = self.ranking and self.ranking.decision
        return self._plan.cases[str(decision.choice.key)] if decision and decision.choice else None

    @property
    def leader(self) -> Case:
        """The best case so far, or else the fastest. It needs a case with figures."""
        fastest = min(self.options, key=lambda key: self.options[key].time.value)
        return self.choice or self._plan.cases[fastest]

    @property
    def full_runs(self) -> list[FullRun]:
        return [option for option in self.options.values() if isinstance(option, FullRun)]

    @property
    def run_s(self) -> float | None:
        """The full run's time on the best case so far, or else on the fastest."""
        return self.options[self.leader.case_id].time.value if self.options else None

    @property
    def shortest_steps(self) -> float | None:
        """Where the first probe ended. Later ones go as far, to be compared over the same steps."""
        probes = (each.probe for option in self.full_runs for each in option.probes)
        first = min(probes, key=lambda probe: probe.evaluated.launch.started, default=None)
        return first.last if first else None

    @property
    def start_s(self) -> float:
        """What a probe takes before its first step."""
        starts = [o.probes[0].probe.time_at(0) for o in self.full_runs] or [0]
        return max(median(starts), 0) * (1 if self.settings.followed else 3)

    def _space(self) -> Space:
        plan, cases = self._plan, self.cases
        limits = plan.study.limits_of(self.settings)
        current = next((index for index, case in enumerate(cases) if case.is_current), None)
        space = Space(
            factors=[case.factors for case in cases],
            pools=[case.allocation for case in cases],
            domains=domain_widths(plan.target.cores(cases[0].layout.device)),
            current=current,
            deadline=limits.deadline,
            energy_budget=limits.energy_budget,
            power_limit=limits.power_limit,
            least_share=1,
            confirm_share=plan.repeats(cases[0]).min,
            job_s=plan.spec.scheduler.job_start_s,
            exhaustive=not self.settings.is_guided,
            tie_errors=1,
        )
        if self.settings.ranked_rate:  # the figures are for each unit of work, and limits are not
            return replace(space, deadline=None, energy_budget=None)
        if not (steps := self.settings.full_steps):
            return space
        run_s = self.run_s or self.settings.estimate or limits.deadline or 3600
        share = max((self.shortest_steps or 0) / steps, probe_length.shortest_s(run_s) / 2 / run_s)
        # The guide adds a case's own error to the margin, where the interval adds their squares.
        margins = [
            math.exp(math.log(o.judged(o.time) / o.time_s) - UPPER_END * o.error) - 1
            for o in self.full_runs
        ]
        longest_s = plan.target.longest_run_s(cases[0].layout.device)
        if any(option.judged(option.time) <= longest_s for option in self.full_runs):
            space = replace(space, deadline=min(limits.deadline or math.inf, longest_s))
        leader = self.leader if self.options else None
        longer_s = self.longer_s(leader) if leader else probe_length.longer_s(run_s)
        longer_share = longer_s / (self.options[leader.case_id].time.value if leader else run_s)
        return replace(
            space,
            deadline=space.deadline if space.deadline != math.inf else None,
            least_share=float(f"{min(share, 1):.1g}"),
            confirm_share=float(f"{min(longer_share, 1):.1g}"),
            start_s=float(f"{self.start_s:.1g}"),
            margin=round(median(margins or [0]), 2),
        )

    def is_hopeless(self, case: Case, time_s: float, error: float) -> bool:
        """Its power is not known yet, so half of the least that any case drew stands in."""
        watts = min(
            option.power.value / self._plan.cases[key].layout.nodes
            for key, option in self.options.items()
        )
        energy_j = time_s * case.layout.nodes * watts / 2
        index = self._index[case.case_id]
        return self.guide.is_hopeless(self.seen, index, time_s, energy_j, error)

    def why_given_up(self, allocation: Allocation | None = None) -> str:
        """Where no probe can be used: why no more are tried."""
        if (case := self._reference) and self._plan.closed_for(case) in (FAILED, UNTRIED):
            return "the reference of `agree` failed"
        if self.options:
            return ""
        failures = [f for case in self.tried for f in self._evidence[case.case_id].failures]
        if any(reason.startswith(NO_PROGRESS) for _, reason in failures):
            return "the first probe showed no progress"
        failed = sum(allocation in (None, case.allocation) for case in self.tried)
        is_many = self.settings.is_guided and failed >= _MOST_FAILED_AT_FIRST
        return "the first probes all failed" * is_many

    def next_probe(self, allocation: Allocation, wave: int, left: float) -> NextProbe | None:
        """`left` is in node-seconds. The longer probe goes to the decision's choice."""
        if self.why_given_up(allocation):
            return None
        if self._awaits_reference and (case := self._reference) and case.allocation == allocation:
            return NextProbe(case)
        probe = self.guide.next_probe(self.seen, allocation, wave, left)
        if probe and not probe.confirms:
            return NextProbe(self.cases[probe.case], probe.share / self.guide.space.least_share)
        if (
            self._awaits_reference
            or not self.cases[0].ranked
            or self._confirmations() >= _MOST_CONFIRMATIONS
        ):
            return None
        choice, is_last = self.choice, wave == WAVES or len(self.group.allocations) == 1
        if choice and (self.is_confirmed(choice) or self._plan.closed_for(choice)):
            return None
        if choice and choice.allocation == allocation and (probe or is_last):
            return NextProbe(choice, confirms=True)
        case = self.cases[probe.case] if probe else None
        return NextProbe(case, confirms=True) if case and self._may_fit(case) else None

    def _may_fit(self, case: Case) -> bool:
        """Whether a longer probe could show the case to be within the limits."""
        option, limits = self.options[case.case_id], self._plan.study.limits_of(self.settings)
        pairs = zip(
            (option.time, option.energy, option.power),
            (limits.deadline, limits.energy_budget, limits.power_limit),
            strict=True,
        )
        return bool(self.settings.ranked_rate) or all(
            (figure.low or figure.value) <= most for figure, most in pairs if most
        )

    def longer_s(self, case: Case) -> float:
        """How long the steps of its longer probe take. That leaves most of a budget to others."""
        run_s = self.options[case.case_id].time.value
        most_s = _LONGER_SHARE_OF_BUDGET * (self._plan.study.budget or math.inf) * 3600
        most_s /= case.layout.nodes * len(self._plan.searches)
        return min(probe_length.longer_s(run_s), max(most_s, 2 * probe_length.shortest_s(run_s)))

    def _confirmations(self) -> int:
        launches = (each for case in self.tried for each in self._evidence[case.case_id].launches)
        return sum(each.is_longer_probe for each in launches)

    def wave(self, number: int, left: float) -> list[Allocation]:
        """The allocations that are worth a job, the most wanted first."""
        pools = self.guide.wave(self.seen, number, left)
        wanted = [each for each in pools if isinstance(each, Allocation)]
        musts = [case for case in self.cases if case.is_current and case not in self.tried]
        musts += [self._reference] if self._reference and self._awaits_reference else []
        wanted = [*(case.allocation for case in musts), *wanted]
        wanted += [self.choice.allocation] if self.choice else []
        return [each for each in dict.fromkeys(wanted) if self.next_probe(each, number, left)]
