"""The launches of one probe: a run that is stopped, two runs of fewer steps, or a whole run."""

import re
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from typing import Any

from joulefront.cases.case import Case
from joulefront.cases.expansion.filling import with_steps
from joulefront.cases.plan import FAILED, UNTRIED
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Basis
from joulefront.decision.probe_verdicts import has_grown, no_growth
from joulefront.energy.channel import MODELLED
from joulefront.launch.following import Following
from joulefront.launch.observers import Observer
from joulefront.machine import shell
from joulefront.search import probe_length, rounds
from joulefront.search.group_search import GroupSearch, NextProbe
from joulefront.search.probe_length import ProbeLength, round_number
from joulefront.search.strategy import LaunchRequest, OutOfTime, SearchState, Strategy
from joulefront.store.records import CONFIRM, PROBE, STOPPED
from joulefront.units import counted, format_duration

_Launches = Generator[LaunchRequest, EvaluatedLaunch, EvaluatedLaunch]

_FIRST_SHARE = 1e-4  # of the steps, for a launch of which nothing is known
_WARM_UP_PARTS, _MOST_TRIES = 5, 3
_COSTLIEST = 10  # a launch is cut short once it has cost this many times its rivals' launches
_GIVE_A_TIMEOUT = "If it does need that long, give a `timeout`"
_FASTER = 0.8  # a longer probe with less than this share of the time a step may have ended early
_RESERVE_S = 5.0  # to stop a probe and record it


class _Failed(Exception):
    """The case gets no more probes."""


def probe(state: SearchState, search: GroupSearch, asked: NextProbe) -> Strategy:
    """A case that fails is closed. Raises `OutOfTime` if the probe does not fit."""
    if not state.backend.prepare([asked.case]):
        return
    try:
        spoiled = _count_spoiled(state, search, asked.case)
        yield from _probe_once(state, search, asked)
        # One passing disturbance must not leave the whole group without its sensor.
        is_spoiled = _count_spoiled(state, search, asked.case) > spoiled
        if is_spoiled and not asked.confirms and state.left_s > 0:
            yield from _probe_once(state, search, asked)
    except _Failed as failure:
        state.close(asked.case, *failure.args)


def _count_spoiled(state: SearchState, search: GroupSearch, case: Case) -> int:
    """The case's probes in which other work spoiled the energy that its rivals are ranked on."""
    samples, ranking = state.evidence[case.case_id].measured, search.ranking
    if not (ranking and (kind := ranking.kinds.get(case.layout.device))):
        return sum(map(samples.count_spoiled, samples.spoiled))
    return samples.count_spoiled(Basis(ranking.region, kind.boundary, kind.method == MODELLED))


def _probe_once(state: SearchState, search: GroupSearch, asked: NextProbe) -> Strategy:
    case, settings = asked.case, search.settings
    if settings.followed:
        yield from _followed(state, search, asked)
    elif settings.full_steps:
        yield from _shortened(state, search, asked)
    elif asked.confirms:
        rivals = [c for c in search.tried if c.is_current and c.allocation == case.allocation]
        finalists = {c.case_id: c for c in [case, *rivals] if not search.is_confirmed(c)}
        yield from rounds.repeat(state, list(finalists.values()))
    else:
        if not search.options and state.plan.repeats(case).warmup:
            yield from _launch(state, case, "warmup")
        yield from _launch(state, case, "measure")


def _launch(state: SearchState, case: Case, phase: str, **options: Any) -> _Launches:
    result = yield LaunchRequest(case, phase, next(state.rounds), **options)
    evidence = state.evidence[case.case_id]
    evidence.add(result)
    status, reason = result.verdict
    if status == STOPPED and not case.settings.followed:
        raise _Failed(FAILED if reason.endswith(_GIVE_A_TIMEOUT) else UNTRIED, reason)
    if status not in ("ok", STOPPED):
        raise _Failed(FAILED)
    return result


def _patience_s(state: SearchState, search: GroupSearch) -> float:
    study, settings = state.plan.study, search.settings
    run_s = search.run_s or settings.estimate or study.limits_of(settings).deadline
    return settings.timeout or study.timeout or probe_length.patience_s(run_s)


def _stepping_s(state: SearchState, search: GroupSearch, asked: NextProbe) -> float:
    """How long the probe's steps should take. The longer probe shrinks to what is left."""
    assert search.run_s
    shortest_s = probe_length.shortest_s(search.run_s)
    if not asked.confirms:
        return asked.multiple * shortest_s
    left_s = 0.8 * (state.left_s - search.start_s - _RESERVE_S)
    if left_s < 1.5 * shortest_s:
        raise OutOfTime
    return min(search.longer_s(asked.case), left_s)


def _steps(search: GroupSearch, asked: NextProbe, seconds: float) -> float:
    assert search.shortest_steps and search.settings.full_steps
    if not asked.confirms:
        return asked.multiple * search.shortest_steps
    share = seconds / search.options[asked.case.case_id].time.value
    # It must be the longest, to be the one that is projected.
    short = (each.probe for run in search.full_runs for each in run.probes)
    longest = max((probe.last for probe in short if not probe.confirms), default=0)
    return max(share * search.settings.full_steps, 1.2 * longest)


def _followed(state: SearchState, search: GroupSearch, asked: NextProbe) -> Strategy:
    case, settings, backend = asked.case, search.settings, state.backend
    assert settings.followed and settings.full_steps
    most_s = state.left_s - search.start_s - _RESERVE_S
    # The first probe must leave time for others, and for the winner's.
    length = ProbeLength(settings.full_steps, backend.sensor_spans_s, max(most_s / 6, 1))
    needs_s = 0.0
    if search.run_s:
        seconds = _stepping_s(state, search, asked)
        needs_s = search.start_s + seconds / 2
        length = replace(
            length,
            most_s=0.9 * most_s,
            shortest_steps=search.shortest_steps,
            steps=_steps(search, asked, seconds),
            seconds=seconds,
            least_s=seconds / 2,
            must_reach=asked.confirms,
            is_hopeless=None if asked.confirms else partial(search.is_hopeless, case),
        )
    following = Following(
        settings.followed,
        settings.full_steps,
        _patience_s(state, search),
        is_patient=bool(settings.timeout or state.plan.study.timeout or search.options),
        most_s=state.left_s - _RESERVE_S,
        reason_to_stop=length.reason_to_stop,
        steady_from=length.steady_from,
    )
    phase = CONFIRM if asked.confirms else PROBE
    yield from _launch(state, _talkative(case), phase, needs_s=needs_s, following=following)


def _talkative(case: Case) -> Case:
    """With the option that makes a known code print its progress often, where that is safe."""
    progress = case.settings.followed
    if not (progress and progress.code.flag) or progress.file:
        return case
    word, option = progress.code.flag
    script = shell.script_of(case.argv)
    words = list(case.argv) if script is None else script.split(" ")
    # A variable could hold the option, and the code refuses it twice.
    is_set = any(each.strip("'\"") in (option, f"-no{option[1:]}") for each in words)
    if words.count(word) != 1 or is_set or re.search(rf"{option}\b", case.before):
        return case
    words.insert(words.index(word) + 1, option)
    return replace(case, argv=tuple(words if script is None else shell.argv(" ".join(words))))


def _shortened(state: SearchState, search: GroupSearch, asked: NextProbe) -> Strategy:
    """A launch with a fifth of the steps shows what start-up, warm-up and ending take."""
    case, full = asked.case, search.settings.full_steps
    assert full
    own = state.evidence[case.case_id]

    def launch(steps: float, phase: str = "warmup") -> _Launches:
        count = max(min(round(steps), full), 1)
        observers = _cutting(state, search, case, count)
        known = search.options.get(case.case_id)
        run_s = known.time.value if known else search.run_s or 0
        options = {"steps": count, "observers": observers, "needs_s": run_s * count / full}
        return _launch(state, with_steps(case, count), phase, **options)

    if not own.warm_up:  # caches are cold, and all its files are traced
        yield from launch(round_number(_FIRST_SHARE * full))
    if search.run_s:
        steps = _steps(search, asked, _stepping_s(state, search, asked))
    else:
        steps = yield from _first_steps(state, full, launch)
    if not own.probes and steps < full:
        yield from launch(steps / _WARM_UP_PARTS)
    run_s = search.run_s or 0
    least_s = probe_length.sensor_s(state.backend.sensor_spans_s, run_s)
    least_s = max(least_s, probe_length.shortest_s(run_s) / 4)
    # A much faster case needs more steps, to stand out from its start-up and for the sensor.
    for _ in range(_MOST_TRIES):
        shorter = own.warm_up
        assert shorter
        last = yield from launch(steps, CONFIRM if asked.confirms else PROBE)
        is_long = last in own.probes and last.launch.time_s - shorter.launch.time_s >= least_s
        if is_long or last.steps >= full:
            if asked.confirms and last.steps < full and _is_faster(search, case, last):
                yield from launch(last.steps / 2, PROBE)  # which shows whether it ended early
            return
        steps *= _WARM_UP_PARTS
    if shorter and not own.probes:
        raise _Failed(FAILED, no_growth(shorter.launch, last.launch))


def _is_faster(search: GroupSearch, case: Case, longer: EvaluatedLaunch) -> bool:
    """Whether it took much less time than the case's short probes had promised."""
    assert search.settings.full_steps
    run_s, share = (
        search.options[case.case_id].time.value,
        longer.steps / search.settings.full_steps,
    )
    return longer.launch.time_s - search.start_s / 3 < _FASTER * share * run_s


def _cutting(state: SearchState, search: GroupSearch, case: Case, steps: int) -> list[Observer]:
    """Without progress lines, only its length shows that a launch is not worth waiting for."""
    most_s, full = _patience_s(state, search), search.settings.full_steps or 1
    # While no rival is within the limits, a costly case may be the only one that is.
    if search.run_s and (case.is_current or case.case_id in search.options or not search.choice):
        return []
    if search.run_s:
        nodes = {key: state.plan.cases[key].layout.nodes for key in search.options}
        least = min(run.time.value * nodes[key] for key, run in search.options.items())
        most_s = max(
            _COSTLIEST * (least * steps / full / case.layout.nodes + search.start_s), most_s
        )
        why = f"over {_COSTLIEST} times the node-hours that a rival needs for them"
    elif state.evidence[case.case_id].warm_up:
        return []
    else:
        most_s *= _WARM_UP_PARTS
        why = f"too long for so few. {_GIVE_A_TIMEOUT}"
    reason = (
        f"it was cut short: {counted(steps, 'step')} took {format_duration(most_s)}, which is {why}"
    )
    return [lambda live: reason if live.elapsed_s > most_s else None]


def _first_steps(
    state: SearchState, full: int, launch: Callable[[float], _Launches]
) -> Generator[LaunchRequest, EvaluatedLaunch, float]:
    """Launch ever more steps, until their time stands out from start-up. That gives the pace."""
    least = last = yield from launch(round_number(_FIRST_SHARE * full))
    while last.steps * _WARM_UP_PARTS**2 < full:
        last = yield from launch(last.steps * _WARM_UP_PARTS)
        stepping_s = last.launch.time_s - least.launch.time_s
        if has_grown(least.launch, last.launch) and stepping_s > max(least.launch.time_s / 2, 0.3):
            pace_s = stepping_s / (last.steps - least.steps)
            run_s, left_s = pace_s * full, state.left_s
            # Start-up varies, so the steps must take at least as long.
            seconds = max(probe_length.shortest_s(run_s), min(least.launch.time_s, run_s / 50))
            seconds = max(seconds, probe_length.sensor_s(state.backend.sensor_spans_s, run_s))
            return round_number(min(seconds, left_s / 8) / pace_s)
    return full if last.launch.time_s < 2 * probe_length.shortest_s(0) else full / _WARM_UP_PARTS
