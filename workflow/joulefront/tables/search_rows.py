"""What a search tried, what it ruled out, and what it cost."""

import math
from collections.abc import Iterator, Mapping

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Evidence
from joulefront.decision.front import Option, is_worse
from joulefront.decision.full_run import FullRun
from joulefront.decision.probes import HOPELESS, energy_on
from joulefront.decision.ranking import RankingGroup
from joulefront.decision.whole_node import rest_of
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.energy.totals import best
from joulefront.schedulers.base import WallTime
from joulefront.search.group_search import GroupSearch
from joulefront.search.guide import WAVES
from joulefront.search.probe_length import RARE, shortest_s
from joulefront.stats.intervals import ratio
from joulefront.store.parquet import Row
from joulefront.store.records import CONFIRM
from joulefront.units import format_duration


def wall_time(plan: Plan, case: Case, option: Option | None) -> WallTime | None:
    if isinstance(option, FullRun):
        return WallTime.of_projection(option.judged(option.time))
    if case.settings.full_steps:
        return None
    return WallTime.of_launch(plan.history.launch_s.get(case.case_id))


def projection_columns(case: Case, option: Option) -> Row:
    if not isinstance(option, FullRun):
        return {"projected": False}
    return {
        "region": WHOLE_LAUNCH,
        "projected": option.is_projected,
        "full_steps": case.settings.full_steps,
        "probed_steps": max(each.probe.last for each in option.probes),
        "probe_error": option.error,
    }


def was_cut_short(evidence: Evidence) -> bool:
    return any(each.launch.reason == HOPELESS for each in evidence.launches)


def probe_rows(rankings: list[RankingGroup]) -> Iterator[Row]:
    for ranking in rankings:
        runs = [option for option in ranking.options.values() if isinstance(option, FullRun)]
        found = [(run, each) for run in runs for each in run.probes]
        found.sort(key=lambda pair: pair[1].probe.evaluated.launch.started)
        for position, (run, (probe, time_s, energy_j, error)) in enumerate(found, 1):
            launch, steady_s = probe.evaluated.launch, probe.time_at(probe.last)
            steady_s -= probe.time_at(probe.first)
            kind = "longer" if launch.phase == CONFIRM else "short"
            kind = "cut short" if probe.is_cut_short else kind
            yield {
                "launch_id": launch.launch_id,
                "case_id": run.key,
                "group": ranking.name,
                "label": run.label,
                "position": position,
                "kind": "whole" if probe.whole_j else kind,
                "launch_time_s": launch.time_s,
                "steps": probe.last,
                "warm_up_steps": probe.first,
                "warm_up_s": probe.time_at(probe.first),
                "step_s": steady_s / (probe.last - probe.first),
                "power_w": probe.power_w,
                "time_s": time_s,
                "energy_j": energy_j,
                "error": error,
            }


def cost_columns(plan: Plan, ranking: RankingGroup) -> Row:
    """Each job's start and pauses are shared out among its launches, by their lengths."""
    first, evidence = ranking.cases[0], ranking.evidence
    if not first.settings.is_searched:
        return {}
    devices = {case.layout.device for case in ranking.cases}
    groups = [g for g in plan.searches if g.name[0] == first.group and g.name[1] in devices]
    cases = [case for group in groups for case in group.cases]
    node_s = joules = 0.0
    for case in cases:
        for each in evidence[case.case_id].launches:
            held = plan.history.held_per_launched.get(each.job.session.session_id, 1)
            node_s += held * each.launch.time_s * case.layout.nodes
            joules += held * _energy_j(ranking, case, each)
    tried = sum(bool(evidence[case.case_id].launches) for case in cases)
    row = {"tuning_node_hours": node_s / 3600, "tuning_energy_j": joules}
    row |= {"cases_tried": tried, "cases_untried": len(cases) - tried}
    return row | _payback(ranking, joules)


def _energy_j(ranking: RankingGroup, case: Case, evaluated: EvaluatedLaunch) -> float:
    """Of a whole launch, as the cases are ranked. Failing that, as well as it is known."""
    if case.case_id in ranking.options and (
        joules := energy_on(evaluated, WHOLE_LAUNCH, ranking.basis_of(case))
    ):
        return joules
    sound = [total for total in evaluated.whole_totals if KNOWN_WRONG.isdisjoint(total.flags)]
    if not (total := best(sound, evaluated.uses_gpu)):
        return 0.0
    rest = rest_of(
        total,
        evaluated.job,
        uses_gpu=evaluated.uses_gpu,
        unused_cards_w=evaluated.unused_cards_w,
        nodes=case.layout.nodes,
    )
    times_s = evaluated.times_s(WHOLE_LAUNCH)
    return total.energy_j + (rest.energy_j(*times_s, total.energy_j) if rest else 0)


def search_warnings(plan: Plan, ranking: RankingGroup) -> Iterator[str]:
    """What a reader of the recommendation should know of its search."""
    first, evidence = ranking.cases[0], ranking.evidence
    groups = [each for each in plan.searches if not each.ids.isdisjoint(ranking.options)]
    for group in (each for each in groups if plan.study.budget and not each.is_all_tried):
        search = GroupSearch(plan, group, evidence)
        asked = (search.next_probe(each, WAVES, math.inf) for each in group.allocations)
        if any(each and each.case.case_id not in ranking.options for each in asked):
            yield "the budget ended the search early, so an untried case may well be better"
    failed = [
        each
        for case in (case for group in groups for case in group.cases if case.case_id in evidence)
        for each in evidence[case.case_id].launches
        if each.is_longer_probe and each not in evidence[case.case_id].probes
    ]
    if first.settings.full_steps and len(failed) > 1:
        yield f"the longer probes of {len(failed)} cases failed, so the full run may fail on any"
    runs = [option for option in ranking.options.values() if isinstance(option, FullRun)]
    curves = [(run, each.probe.curve) for run in runs for each in run.probes]
    if first.settings.followed and curves:
        run, curve = min(curves, key=lambda pair: pair[0].time_s)
        gap_s = curve.times_s[-1] - curve.times_s[-2]
        if gap_s > RARE / 3 * shortest_s(run.time_s):
            yield (
                f"its progress came only every {format_duration(gap_s)}, which made the probes "
                "long and rough. Have it print more often, or put {steps} in the command"
            )


def _payback(ranking: RankingGroup, cost_j: float) -> Row:
    """Only a saving that is beyond doubt pays."""
    decision = ranking.decision
    if not (decision and (choice := decision.choice)):
        return {}
    baseline = ranking.current_option or decision.baseline
    if not (baseline and is_worse(ratio(baseline.energies, choice.energies))):
        return {}
    saved = 1 - choice.energy.value / baseline.energy.value
    return {"payback_runs": cost_j / (saved * baseline.command.energy.value)}


def untried_columns(plan: Plan, evidence: Mapping[str, Evidence]) -> Iterator[tuple[str, Row]]:
    """By case id, for the cases that a finished search never launched."""
    for group in (each for each in plan.searches if each not in plan.open_searches):
        untried = {
            case.case_id: case
            for case in group.cases
            if not (evidence[case.case_id].launches or plan.closed_for(case))
        }
        if not untried:
            continue
        search = GroupSearch(plan, group, evidence)
        if not search.options:
            reason = search.why_given_up() or "the time or the budget ran out"
            yield from ((key, {"status": "untried", "reason": reason}) for key in untried)
            continue
        expected = search.guide.expected(search.seen)
        figures = zip(expected.time_s.tolist(), expected.energy_j.tolist(), strict=True)
        by_id = dict(zip((case.case_id for case in search.cases), figures, strict=True))
        choice = search.options[search.choice.case_id] if search.choice else None
        for key in untried:
            row = _ruled_out(search, choice, *by_id.get(key, (None, None)))
            yield key, row | {"status": "untried"}


def _ruled_out(
    search: GroupSearch, choice: Option | None, time_s: float | None, energy_j: float | None
) -> Row:
    if time_s is None or energy_j is None:
        return {"reason": "modelled energy cannot judge a lower clock or cap"}
    if math.isnan(time_s):
        return {"reason": "no probe of a rival could be used"}
    deadline = search.guide.space.deadline
    if deadline and time_s > deadline:
        reason = f"it was expected to take {format_duration(time_s)}, which is too long"
    elif choice and energy_j > choice.energy.value:
        more = energy_j / choice.energy.value - 1
        reason = f"it was expected to need {more:.0%} more energy than the recommended case"
    else:
        reason = "it might be better, but the search's time, budget or waves were used up"
    if search.settings.ranked_rate:  # the figures are for each unit of work
        return {"reason": reason}
    return {"reason": reason, "expected_time_s": time_s, "expected_energy_j": energy_j}
