"""Which cases are clearly slower and hungrier than a rival, and so need no more launches.

The rival must have the same knobs and device, and no failure. Under a deadline or an energy budget,
each of its whole launches must also beat each of the loser's.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from statistics import median

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.decision.basis import Comparable
from joulefront.decision.evidence import Basis, Evidence
from joulefront.decision.rate import ranked
from joulefront.decision.soundness import Objections, Soundness, groups
from joulefront.energy.flags import SHORT
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.stats.racing import has_lost, scatter

_WELL_WITHIN = 0.9  # of a limit


class Race:
    def __init__(self, plan: Plan, evidence: Mapping[str, Evidence]) -> None:
        self._plan, self._evidence = plan, evidence
        self._defaults = {case.untuned_id for case in plan.cases.values() if case.tuning}
        self._groups = {case.case_id: group for group in groups(plan) for case in group}
        self._soundness = Soundness(plan, evidence)
        self._objections: dict[str, Objections] = {}  # of the groups examined in this round
        self._parts: dict[str, Comparable] = {}  # by case id

    def losers(self, parts: Iterable[Comparable], running: Iterable[Case]) -> dict[str, Case]:
        """By case id, the rival that each running case has lost to."""
        self._objections = {}
        # The model knows nothing of clocks, so only cases with equal knobs are set side by side.
        heats: dict[object, list[tuple[Case, list[float], list[float]]]] = defaultdict(list)
        for part in parts:
            if any(SHORT in kind.flags for kind in part.kinds.values()):
                continue
            self._parts |= dict.fromkeys((case.case_id for case in part.cases), part)
            entered = [case for case in part.cases if self._plan.may_drop(case)]
            # The current case is never dropped, but others may lose to it.
            for case in entered and [*entered, *(c for c in part.cases if c.is_current)]:
                samples = self._evidence[case.case_id].measured
                keys = part.region, part.basis_of(case)
                times, energies = (list(ranked(case, samples, key).values()) for key in keys)
                knobs = (*case.knobs.items(), case.wait == "dvfs")
                if min(energies) > 0:
                    heats[part.name, case.layout.device, knobs].append((case, times, energies))
        exposed = {case.case_id for case in running if not case.is_current} - self._defaults
        return dict(pair for heat in heats.values() for pair in self._losers_of(heat, exposed))

    def _losers_of(
        self, heat: list[tuple[Case, list[float], list[float]]], exposed: set[str]
    ) -> Iterator[tuple[str, Case]]:
        time_noise = scatter(times for _, times, _ in heat)
        energy_noise = scatter(energies for _, _, energies in heat)
        heat.sort(key=lambda entry: median(entry[2]))
        for case, times, energies in (entry for entry in heat if entry[0].case_id in exposed):
            for rival, rival_times, rival_energies in heat:
                if not has_lost(energies, rival_energies, energy_noise):
                    continue
                if has_lost(times, rival_times, time_noise) and self._may_lose_to(case, rival):
                    yield case.case_id, rival
                    break

    def _may_lose_to(self, case: Case, rival: Case) -> bool:
        """A setting of the MPI competes only with the default, and a rival must be sound."""
        is_rival = rival.case_id == case.untuned_id if case.tuning else not rival.tuning
        return is_rival and self._is_sound(rival) and self._is_safer(rival, case)

    def _is_sound(self, case: Case) -> bool:
        if case.case_id not in self._objections:
            self._objections |= self._soundness.objections(self._groups[case.case_id])
        return not (self._evidence[case.case_id].failures or self._objections[case.case_id])

    def _is_safer(self, rival: Case, case: Case) -> bool:
        """Whether the rival is also better in whole launches, on which the limits are judged.

        Launches of a fixed length hardly differ, so with `rate` it may instead be well within them.
        """
        limits = self._plan.study.limits_of(case.settings)
        own, theirs = (self._evidence[each.case_id].measured for each in (case, rival))
        part, most = self._parts[case.case_id], list[tuple[str | Basis, str | Basis, float]]()
        if limits.deadline:
            most.append((WHOLE_LAUNCH, WHOLE_LAUNCH, limits.deadline))
        if budget := limits.energy_budget:
            most.append((part.whole_basis(case, own), part.whole_basis(rival, theirs), budget))
        share = _WELL_WITHIN if case.settings.ranked_rate else 0
        return all(
            max(theirs.by_round(their_key).values())
            <= max(min(own.by_round(key).values()), share * limit)
            for key, their_key, limit in most
        )
