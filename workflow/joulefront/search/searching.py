"""One job's part in the guided searches: probe its allocation's cases for as long as that pays."""

from joulefront.cases.case import Case
from joulefront.cases.plan import FAILED
from joulefront.cases.searches import SearchGroup
from joulefront.search import probe_length, probing
from joulefront.search.group_search import GroupSearch, NextProbe
from joulefront.search.guide import WAVES
from joulefront.search.strategy import OutOfTime, Remaining, SearchState, Strategy
from joulefront.store.records import CONFIRM
from joulefront.units import format_duration

MOST_PROBES = 30  # that a guided search is expected to make in one job


def search(state: SearchState, wave: int) -> Strategy:
    plan, allocation = state.plan, state.allocation
    state.backend.try_knobs(
        case
        for group in plan.open_searches
        for case in group.cases
        if case.allocation == allocation
    )
    groups = [group for group in plan.open_searches if allocation in group.allocations]
    for done, group in enumerate(groups):
        kept_s = (
            state.backend.left_s * (1 - 1 / (len(groups) - done)) if group is not groups[-1] else 0
        )
        is_all = group is groups[-1] and (wave == WAVES or len(group.allocations) == 1)
        yield from _search_group(state, group, wave, kept_s, "" if is_all else "more probes")


def _search_group(
    state: SearchState, group: SearchGroup, wave: int, kept_s: float, then: str
) -> Strategy:
    """`kept_s` of the job's time is left to other groups. `then` says what may follow this one."""
    now, nodes = GroupSearch(state.plan, group, state.evidence), state.allocation.nodes
    has_probed = False
    while asked := now.next_probe(state.allocation, wave, _left_s(state, kept_s) * nodes):
        time_s = _time_left_s(state, now, asked)
        time_s = time_s and min(time_s, _left_s(state, kept_s))
        state.backend.expect(Remaining(time_s, now.settings.is_guided and not asked.confirms, then))
        try:
            yield from probing.probe(state, now, asked)
        except OutOfTime:
            if has_probed or now.options:  # a further job would be a further wave
                state.backend.say(f"{asked.case.group}: no time or budget is left for more probes.")
                return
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


def _time_left_s(state: SearchState, now: GroupSearch, asked: NextProbe) -> float | None:
    """The probes to come are taken to be like those so far. A guided search may need fewer."""
    if not now.run_s:
        return None
    if now.settings.full_steps:
        longer_s = probe_length.longer_s(now.run_s) + now.start_s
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


def _left_s(state: SearchState, kept_s: float) -> float:
    left_s = state.backend.left_s
    return left_s if left_s == float("inf") else left_s - kept_s


def confirm(state: SearchState, case: Case) -> Strategy:
    """Give a recommended case the longer probe that its search did not."""
    group = next(each for each in state.plan.searches if case.case_id in each.ids)
    now = GroupSearch(state.plan, group, state.evidence)
    asked = NextProbe(case, confirms=True)
    state.backend.expect(Remaining(_time_left_s(state, now, asked)))
    yield from probing.probe(state, now, asked)
