"""One job's part in the guided searches: probe its allocation's cases for as long as that pays."""

import math
from collections.abc import Generator

from joulefront.cases.case import Case
from joulefront.cases.plan import FAILED
from joulefront.cases.searches import SearchGroup
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.search import probing
from joulefront.search.group_search import GroupSearch, NextProbe
from joulefront.search.guide import WAVES
from joulefront.search.strategy import LaunchRequest, OutOfTime, Remaining, SearchState, Strategy
from joulefront.store.records import CONFIRM
from joulefront.units import format_duration

MOST_PROBES = 30  # that a guided search is expected to make in one job
_SHRINKS_BY = 1.5  # at most, for the longer probe to fit in a job that is not the last


def search(state: SearchState, wave: int) -> Strategy:
    plan, allocation = state.plan, state.allocation
    state.backend.try_knobs(
        case
        for group in plan.open_searches
        for case in group.cases
        if case.allocation == allocation
    )
    groups = [group for group in plan.open_searches if allocation in group.allocations]
    is_unfinished = False
    for done, group in enumerate(groups):
        share, left_s = 1 / (len(groups) - done), state.backend.left_s
        state.kept_s = left_s * (1 - share) if math.isfinite(left_s) else 0
        is_all = group is groups[-1] and (wave == WAVES or len(group.allocations) == 1)
        then = "" if is_all else "more probes"
        is_unfinished |= yield from _search_group(state, group, wave, share, then)
    # Where jobs cannot be long enough, the last wave takes several in a row. Under a budget, only
    # a job that has no others beside it can tell what is left for that.
    is_alone = all(len(group.allocations) == 1 for group in plan.open_searches)
    if is_unfinished and wave == WAVES and (is_alone or not plan.study.budget):
        raise OutOfTime(has_progressed=True)


def _search_group(
    state: SearchState, group: SearchGroup, wave: int, share: float, then: str
) -> Generator[LaunchRequest, EvaluatedLaunch, bool]:
    """It has that `share` of the budget. Returns whether the time ran out while it was probing."""
    backend, nodes, has_probed = state.backend, state.allocation.nodes, False
    kept_s = backend.paid_s * (1 - share) if math.isfinite(backend.paid_s) else 0
    now = GroupSearch(state.plan, group, state.evidence)
    while asked := now.next_probe(state.allocation, wave, (backend.paid_s - kept_s) * nodes):
        time_s = _time_left_s(state, now, asked)
        can_wait = wave < WAVES and backend.may_be_longer and now.settings.full_steps
        if asked.confirms and can_wait and (time_s or 0) > _SHRINKS_BY * state.left_s:
            return True  # the next wave's job is made to fit
        time_s = time_s and min(time_s, state.left_s)
        state.backend.expect(Remaining(time_s, now.settings.is_guided and not asked.confirms, then))
        try:
            if has_probed and state.left_s <= 0:
                raise OutOfTime
            yield from probing.probe(state, now, asked)
        except OutOfTime:
            if has_probed or now.options:
                return has_probed
            raise OutOfTime from None
        has_probed, now = True, GroupSearch(state.plan, group, state.evidence, now)
        case, option = asked.case, now.options.get(asked.case.case_id)
        if option and case.settings.full_steps:
            kind = "the longer probe" if asked.confirms else "a probe"
            time = format_duration(option.time.value)
            state.backend.note(f"{case}: {kind} gives {time} for the full run.")
        elif not (option or state.plan.closed_for(case)):  # its rivals show that it did not work
            state.close(case, FAILED)
            now = GroupSearch(state.plan, group, state.evidence, now)
    return False


def _time_left_s(state: SearchState, now: GroupSearch, asked: NextProbe) -> float | None:
    """The probes to come are taken to be like those so far. A guided search may need fewer."""
    if not now.run_s:
        return None
    if now.settings.full_steps:
        fastest = min(now.options, key=lambda key: now.options[key].time.value)
        longer_s = now.longer_s(asked.case if asked.confirms else now.leader) + now.start_s
    else:
        longer_s = state.plan.repeats(asked.case).min * now.run_s
    if asked.confirms:
        return longer_s
    launches = (each.launch for key in now.options for each in state.evidence[key].launches)
    probe_s = sum(each.time_s for each in launches if each.phase != CONFIRM) / len(now.options)
    cases, tried = (
        sum(case.allocation == state.allocation for case in each) for each in (now.cases, now.tried)
    )
    cases = min(cases, MOST_PROBES) if now.settings.is_guided else cases
    return max(cases - tried, asked.multiple) * probe_s + longer_s


def confirm(state: SearchState, case: Case) -> Strategy:
    """Give a recommended case the longer probe that its search did not."""
    group = next(each for each in state.plan.searches if case.case_id in each.ids)
    now = GroupSearch(state.plan, group, state.evidence)
    asked = NextProbe(case, confirms=True)
    state.backend.expect(Remaining(_time_left_s(state, now, asked)))
    yield from probing.probe(state, now, asked)
