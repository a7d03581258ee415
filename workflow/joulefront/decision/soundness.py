"""Which cases of a group did their work. Racing and ranking both ask here.

A launch's own verdict needs no other launch. These objections need the whole group: an early exit,
an answer that differs from the reference, and ranks that are only copies of each other.

Reference: rules, Failures
A signal from outside to the program or its launcher cannot be told from a crash, so it counts as a
failure. A program that catches the signal and exits with 0 can pass for finished, unless it has a
`check` that only a complete run prints. A timeout no longer counts against a case once a longer
launch of it has finished.

An early end, a different answer and copies of a serial program are judged for a whole group. They
show in the table `cases`, while `launches` keeps each launch's own status.

If a line of the journal is damaged, that launch is left out with a note, and the next run repeats
it. If a job's first line is damaged, this applies to all its launches.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import product
from statistics import median

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.decision.agreement import disagreement
from joulefront.decision.copies import may_share_work
from joulefront.decision.early_exit import Kind, Transcript, early_exit, is_shorter, kinds_of
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.decision.evidence import Evidence, OutputPlace, Round, Samples, round_of
from joulefront.decision.probe_answers import NOT_COMPARED, answers_of, at_same_step
from joulefront.decision.probe_verdicts import fell_behind, went_past
from joulefront.decision.rate import ranked
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.launch.placement_check import NO_MPI_INIT

INVALID, UNVERIFIED = "invalid", "unverified"

_MOST_WITNESSES = 5  # of a group's slowest cases, whose output shows how a complete launch ends
_SPEED_UP = 1.3  # over fewer ranks, which copies cannot reach


@dataclass
class Objections:
    """What speaks against one case."""

    launches: dict[Round, str] = field(default_factory=dict)  # why each does not count
    unranked: tuple[str, str] | None = None  # a status and a reason; its figures are still true

    def __bool__(self) -> bool:
        return bool(self.launches or self.unranked)


def groups(plan: Plan) -> list[list[Case]]:
    """The cases that do the same work, in the order of the config."""
    found: dict[tuple[str, tuple[str, ...]], list[Case]] = defaultdict(list)
    for case in plan.cases.values():
        found[case.program, tuple(case.work.values())].append(case)
    return list(found.values())


def _unverified(reference: Case, evidence: Evidence) -> tuple[str, str]:
    why = "failed" if evidence.failures or evidence.measured else "has not been measured"
    return UNVERIFIED, f"`agree` cannot check it, since its reference ({reference.label}) {why}"


class Soundness:
    def __init__(self, plan: Plan, evidence: Mapping[str, Evidence]) -> None:
        self._plan, self._evidence = plan, evidence
        self._lines = lru_cache(maxsize=256)(self._read_lines)
        self._may_share_work: dict[object, bool] = {}

    def objections(self, group: Sequence[Case]) -> dict[str, Objections]:
        """By case id, for each case of the group that has been measured."""
        cases = [case for case in group if self._evidence[case.case_id].measured]
        found = {case.case_id: Objections() for case in cases}
        settings = group[0].settings
        if not group[0].builtin:  # a benchmark verifies its own result
            if not settings.followed:  # its progress shows whether a probe gave up
                self._find_early_exits(cases, found)
            for case in cases:
                if self._is_copies(case, cases):
                    reason = (
                        f"its {case.layout.ranks} ranks are copies that each do the whole work: "
                        "none called MPI_Init, and nothing that it runs reads the launcher's rank "
                        "variable. Leave out `ranks`, or build it with MPI"
                    )
                    found[case.case_id].unranked = INVALID, reason
        if settings.full_steps:
            self._find_wrong_lengths(cases, found)
        if settings.agree and settings.full_steps:
            self._find_other_answers_of_probes(group[0], cases, found)
        elif settings.agree:
            self._find_other_answers(group[0], cases, found)
        return found

    def _find_wrong_lengths(self, cases: list[Case], found: dict[str, Objections]) -> None:
        probes = {case.case_id: self._evidence[case.case_id].probes for case in cases}
        reasons = (went_past(each.launch, c) for c in cases for each in probes[c.case_id])
        if reason := next(filter(None, reasons), None):
            for objections in found.values():
                objections.unranked = INVALID, reason
        for key, own in probes.items():
            if own and (warm_up := self._evidence[key].warm_ups.get(round_of(own[0]))):
                rising = [warm_up]
                for each in sorted(own, key=lambda each: each.steps):
                    rising += [each] if each.steps >= 1.5 * rising[-1].steps else []
                if reason := fell_behind([each.launch for each in rising]):
                    found[key].launches[round_of(rising[-1])] = reason

    def apply(self, group: Sequence[Case]) -> None:
        """Turn the launches that do not count into failures, and note which cases are unranked."""
        for case_id, objections in self.objections(group).items():
            own = self._evidence[case_id]
            own.unranked = objections.unranked
            own.discard({key: (INVALID, why) for key, why in objections.launches.items()})
            for evaluated in own.asides if own.measured else ():
                if reason := self.objection_to_aside(self._plan.cases[case_id], evaluated):
                    evaluated.verdict = INVALID, reason

    def objection_to_aside(self, case: Case, evaluated: EvaluatedLaunch) -> str | None:
        """Of a profiled launch or a trial of advice, held against the case's measured launches."""
        own, launch = self._evidence[case.case_id], evaluated.launch
        if evaluated.verdict[0] != "ok":
            return None
        metrics = {name: value for name, value, _ in reversed(evaluated.reading.metrics)}
        answers = {name: [metrics[name]] for name in case.settings.agree if name in metrics}
        # A trial's metrics are not read again, so those of a later pattern are missing.
        if len(answers) == len(case.settings.agree) and (
            reason := disagreement(case, answers, own.answers, "that of its measured launches")
        ):
            return reason
        place = evaluated.job.session.session_id, launch.raw
        typical = self._typical(case, own.measured.by_round(WHOLE_LAUNCH))
        return self._early_exit(case, launch.time_s, place, list(typical))

    def _read_lines(self, case_id: str, place: OutputPlace) -> dict[Kind, str] | None:
        raw = self._plan.journal.raw(*place)
        return kinds_of(raw["output"], self._plan.cases[case_id]) if raw else None

    def _typical(self, case: Case, times: Mapping[Round, float]) -> Iterator[Transcript]:
        """That of the median launch, unless its output is lost."""
        samples = self._evidence[case.case_id].measured
        rounds = sorted(times, key=times.__getitem__)
        middle = len(rounds) // 2
        other = rounds[-1] if middle < len(rounds) - 1 else rounds[middle - 1]
        lines, again = (
            self._lines(case.case_id, samples.place(key)) for key in (rounds[middle], other)
        )
        if lines is not None:
            is_alike = not is_shorter(times[other], times[rounds[middle]], 2)
            yield Transcript(case.label, times[rounds[middle]], lines, again if is_alike else None)

    def _early_exit(
        self, case: Case, time_s: float, place: OutputPlace, complete: list[Transcript]
    ) -> str | None:
        if not any(is_shorter(time_s, each.time_s) for each in complete):
            return None
        if (lines := self._lines(case.case_id, place)) is None:
            return None
        return early_exit(case, Transcript(case.label, time_s, lines), complete)

    def _early_launches(
        self, case: Case, samples: Samples, complete: list[Transcript]
    ) -> Iterator[tuple[Round, str]]:
        """The shortest first, up to one that is complete. So few outputs need to be read."""
        times = samples.by_round(WHOLE_LAUNCH)
        for key in sorted(times, key=times.__getitem__):
            if not (reason := self._early_exit(case, times[key], samples.place(key), complete)):
                return
            yield key, reason

    def _find_early_exits(self, cases: list[Case], found: dict[str, Objections]) -> None:
        times = {
            c.case_id: self._evidence[c.case_id].measured.by_round(WHOLE_LAUNCH) for c in cases
        }
        witnesses: list[Transcript] = []
        for case in sorted(cases, key=lambda c: -median(times[c.case_id].values())):
            own, early = self._evidence[case.case_id], found[case.case_id].launches
            for samples in (own.measured, own.confirming):
                early.update(self._early_launches(case, samples, witnesses))
            left = {key: s for key, s in times[case.case_id].items() if key not in early}
            own_s = [*left.values(), *own.confirming.by_round(WHOLE_LAUNCH).values()]
            is_needed = len(witnesses) < _MOST_WITNESSES and len(cases) > 1
            if left and (is_needed or is_shorter(min(own_s), max(own_s))):
                typical = list(self._typical(case, left))
                for samples in (own.measured, own.confirming):
                    early.update(self._early_launches(case, samples, typical))
                witnesses += typical[: _MOST_WITNESSES - len(witnesses)]

    def _is_copies(self, case: Case, cases: list[Case]) -> bool:
        own = self._evidence[case.case_id]
        if own.warnings[NO_MPI_INIT] < len(own.measured) + len(own.confirming):
            return False
        if (key := (case.argv, *case.env.items())) not in self._may_share_work:
            self._may_share_work[key] = may_share_work(case)
        if self._may_share_work[key]:
            return False
        # Ranks can also share work in ways that no file shows, such as through a queue.
        slowest = max(self._times(case))
        fewer = (
            self._times(other)
            for other in cases
            if other.layout.ranks < case.layout.ranks
            and other.variant == case.variant
            and (other.layout.threads, other.layout.gpus) == (case.layout.threads, case.layout.gpus)
        )
        if case.settings.ranked_rate:  # these are no seconds, so no least gap applies
            return not any(min(times) >= _SPEED_UP * slowest for times in fewer)
        return not any(is_shorter(slowest, min(times), _SPEED_UP) for times in fewer)

    def _times(self, case: Case) -> list[float]:
        """Figures that are alike for the same work. Those of probes are scaled to the full run."""
        own, full = self._evidence[case.case_id], case.settings.full_steps
        if full:
            return [full * each.launch.time_s / each.steps for each in own.probes]
        return list(ranked(case, own.measured).values())

    def _find_other_answers_of_probes(
        self, reference: Case, cases: list[Case], found: dict[str, Objections]
    ) -> None:
        journal, known = self._plan.journal, self._evidence[reference.case_id]
        trusted = [answers_of(journal, reference, each) for each in known.probes]
        for case in cases:
            own, compared = self._evidence[case.case_id], set()
            answers = [answers_of(journal, case, each) for each in own.probes]
            for name, each in product(case.settings.agree, answers):
                if any(map(math.isnan, each.values.get(name, ()))):
                    why = f"its {name} was no number"
                    found[case.case_id].launches |= dict.fromkeys(own.measured.rounds, why)
            if case is reference:
                trusted *= not found[case.case_id].launches
                continue
            if not trusted:
                found[case.case_id].unranked = _unverified(reference, known)
                continue
            for (name, tolerance), *pair in product(case.settings.agree.items(), answers, trusted):
                if not (values := at_same_step(name, *pair)):
                    continue
                compared.add(name)
                if not math.isclose(*values, rel_tol=tolerance):
                    why = (
                        f"its {name} was {values[0]:.15g}, and at the same step that of "
                        f"{reference.label} is {values[1]:.15g}"
                    )
                    found[case.case_id].launches |= dict.fromkeys(own.measured.rounds, why)
            if compared != case.settings.agree.keys():
                own.warnings[NOT_COMPARED] = 1

    def _find_other_answers(
        self, reference: Case, cases: list[Case], found: dict[str, Objections]
    ) -> None:
        """No other case takes the place of a reference that has no answer."""
        trusted = self._evidence[reference.case_id]
        has_answer = False
        for case in cases:  # the reference comes first
            own, objections = self._evidence[case.case_id], found[case.case_id]
            if case is not reference and not has_answer:
                objections.unranked = objections.unranked or _unverified(reference, trusted)
                continue
            whose = "its median" if case is reference else f"that of {reference.label}"
            if other := disagreement(case, own.answers, trusted.answers, whose):
                objections.launches |= dict.fromkeys(own.measured.rounds, other)
            if case is reference:
                has_answer = any(key not in objections.launches for key in own.measured.rounds)
