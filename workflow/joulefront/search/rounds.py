"""Warm each case up, and launch it once in every shuffled round until its interval is narrow."""

import random
from collections.abc import Generator, Mapping

from joulefront.cases.case import Case
from joulefront.cases.plan import DROPPED
from joulefront.decision.basis import Comparable, comparable
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.soundness import groups
from joulefront.search.case_progress import CaseProgress, WorkLeft
from joulefront.search.profiling import expected_launches
from joulefront.search.racing import Race
from joulefront.search.strategy import LaunchRequest, SearchState, Strategy


def measure(state: SearchState) -> Strategy:
    state.backend.try_knobs(state.plan.open_cases(state.allocation))
    yield from repeat(state, state.plan.open_cases(state.allocation))


def repeat(
    state: SearchState, cases: list[Case], confirming: Mapping[str, int] | None = None
) -> Strategy:
    """With `confirming`, each case gets that many fresh launches, and none is dropped."""
    plan, cases = state.plan, state.backend.prepare(cases)
    times, race = plan.launch_times(cases), Race(plan, state.evidence)
    running = [
        CaseProgress(case, plan.repeats(case), state.evidence[key], times[key], wanted)
        for case in cases
        for key, wanted in [(case.case_id, confirming[case.case_id] if confirming else None)]
    ]
    unprofiled = set() if confirming else {c.case_id for c in plan.unprofiled(state.allocation)}
    to_profile = [each for each in running if each.case.case_id in unprofiled]
    losers: dict[str, Case] = {}  # the rival that each has lost to, by case id
    for number, round_ in enumerate(state.rounds):
        parts = _compare(state, running)
        running = [each for each in running if not _retire(state, each)]
        # A loser comes back if its rival fails later, so none is closed before the rounds end.
        losers = {} if confirming else race.losers(parts, (each.case for each in running))
        if not (playing := [each for each in running if each.case.case_id not in losers]):
            break
        # A fresh order in each round turns drift into noise that the intervals can see.
        random.shuffle(playing)
        if number == 0:  # a short job may not get through it, so those left behind go first
            playing.sort(key=lambda each: len(each.evidence.measured) - (each.to_confirm or 0))
        profiles = expected_launches(plan, [(each.case, each.launch_s) for each in to_profile])
        outlook, finished = WorkLeft(playing, *profiles), set[str]()
        for each in playing:
            if not (yield from _take_turn(state, each, round_, outlook)):
                finished.add(each.case.case_id)
        running = [each for each in running if each.case.case_id not in finished]
    for case_id, rival in losers.items():
        state.close(plan.cases[case_id], DROPPED, plan.fingerprint[rival.case_id])


def _compare(state: SearchState, running: list[CaseProgress]) -> list[Comparable]:
    """Tell each case on what figures it would be ranked now."""
    by_id = {each.case.case_id: each for each in running}
    wanted = (g for g in groups(state.plan) if any(case.case_id in by_id for case in g))
    parts = [part for group in wanted for part in comparable(group, state.evidence)]
    for part in parts:
        for case in part.cases:
            if case.case_id in by_id:
                by_id[case.case_id].compared_in = part
    return parts


def _take_turn(
    state: SearchState, progress: CaseProgress, round_: int, outlook: WorkLeft
) -> Generator[LaunchRequest, EvaluatedLaunch, bool]:
    """Any warm-up, and then one launch. Returns whether the case stays in the rounds."""
    while True:
        phase, left = progress.next_phase, (outlook.launches, outlook.time_s)
        needs_s = (progress.launch_s or 0) * (progress.warmups_left + 1)
        outlook.add(progress, -1)
        progress.add((yield LaunchRequest(progress.case, phase, round_, needs_s, outlook=left)))
        if _retire(state, progress):
            return False
        outlook.add(progress, +1)
        if phase != "warmup":
            return True


def _retire(state: SearchState, progress: CaseProgress) -> bool:
    why = progress.reason_to_stop()
    if why and progress.to_confirm is None:
        state.close(progress.case, why)
    return why is not None
