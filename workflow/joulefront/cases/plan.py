"""A study's cases, joined with the journal: what is measured, and what is still to do."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from statistics import median

from joulefront.cases.case import Allocation, Case
from joulefront.cases.expansion.expand import expand
from joulefront.cases.expansion.filling import with_steps
from joulefront.cases.fingerprint import Fingerprints
from joulefront.cases.history import History
from joulefront.cases.revisions import Revisions, Subject
from joulefront.cases.searches import SearchGroup, search_groups
from joulefront.cases.spec import Spec
from joulefront.cases.target import Target
from joulefront.config.programs import Repeats
from joulefront.config.reading import Mistake
from joulefront.errors import JoulefrontError, suggestion
from joulefront.files import digest
from joulefront.launch import outputs
from joulefront.machine.topology import Core, gpu_models, node_type_of, this_node
from joulefront.store.journal import Journal, Writer
from joulefront.store.records import CaseEntry, Closed, Session

FAILED, DROPPED, UNTRIED = "failed", "dropped", "untried"


class Plan:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.study = spec.study
        self.journal = Journal(self.study.results)
        self.history = History.read(self.journal)
        self.target = Target(spec.scheduler, self.history.cores)
        self._listed, self._left_out = expand(spec, self.target)
        self._repeats = cache(lambda name: self.study.repeats_of(self.study.experiments()[name]))
        self._rule = cache(self._closing_rule)
        self._fingerprints = Fingerprints(spec.site, spec.system)
        self.revisions = Revisions(self.history, spec.system)
        self.refresh()

    def refresh(self) -> None:
        """Work out the cases and their fingerprints from what the history holds now."""
        self._node_type = cache(self._last_node_type)
        self.skipped = [*self.spec.skipped, *self._left_out]
        cases = [self._without_dead_knobs(case) for case in self._listed]
        self.cases = {case.case_id: case for case in cases}
        # Without their dead knobs several cases may be one, which then stays the current one.
        self.cases |= {case.case_id: case for case in cases if case.is_current}
        self.skipped = list(dict.fromkeys(self.skipped))
        self._by_allocation: dict[Allocation, list[Case]] = {}
        for case in self.cases.values():
            self._by_allocation.setdefault(case.allocation, []).append(case)
        self._subjects = {key: self._subject(case) for key, case in self.cases.items()}
        self.fingerprint = {
            key: self.revisions.fingerprint(subject) for key, subject in self._subjects.items()
        }
        self._by_fingerprint = {self.fingerprint[key]: case for key, case in self.cases.items()}
        self.searches = search_groups(self.cases.values(), self.fingerprint, self.history)
        self.open_searches = [
            each
            for each in self.searches
            if not each.is_over(self.search_rule(each, is_whole) for is_whole in (True, False))
        ]
        self._open_names = {each.name for each in self.open_searches}

    def search_rule(self, group: SearchGroup, is_all_tried: bool) -> str:
        """The settings under which a search stays over. Others may call for an untried case."""
        settings = group.cases[0].settings
        rule: list[object] = [self.closing_rule(group.cases[0], FAILED) if group.has_failed else ""]
        if not is_all_tried:
            limits = self.study.limits_of(settings).model_dump()
            rule += [limits, self.study.budget, settings.is_guided, settings.full_steps]
            rule += [case.case_id for case in group.cases if case.is_current]
        return digest(rule)

    def end_searches(self) -> None:
        ends = [
            each.conclusion(self.search_rule(each, each.is_all_tried))
            for each in self.open_searches
        ]
        if ends:
            with Writer(self.journal) as writer:
                writer.append(*ends)

    def _subject(self, case: Case) -> Subject:
        if (
            case.settings.asks_for_steps and not case.settings.followed
        ):  # its probes hold for a run of any length
            case = with_steps(case, 0)
        own = self._fingerprints.of(case, self.node_type(case), self.generation(case))
        if case.before or case.after:
            own = digest([own, case.before, case.after])
        if case.settings.full_steps:
            progress = case.settings.followed
            own = digest([own, "probes", progress and progress.model_dump()])
        if case.build:
            build = self._build_subject(case)
            if (revised := self.revisions.fingerprint(build)) != build.fingerprint:
                own = digest([own, revised])
        words = [*case.argv, *case.env.values(), *filter(None, [case.before, case.after])]
        return Subject(own, words, ["OMP_NUM_THREADS", *case.env])

    def _build_subject(self, case: Case) -> Subject:
        assert case.build
        key = digest(["build", case.build.recipe, self.target.place(case.allocation)])
        return Subject(key, [case.build.script], ["OMP_NUM_THREADS"])

    def subject(self, case: Case) -> str:
        """The name under which the journal notes what the case's launches, or its build, read."""
        subject = self._build_subject(case) if case.is_building else self._subjects[case.case_id]
        return subject.fingerprint

    def changes(self, case: Case, since: str) -> list[str]:
        """What has changed among the inputs of the case's build, or of the launches `since`."""
        of_build = self.revisions.changes(self._build_subject(case)) if case.build else []
        return of_build or self.revisions.changes(self._subjects[case.case_id], since)

    def note_session(self, session: Session) -> None:
        """Take the nodes that the job really has, in place of those that the last job had."""
        cores = [Core(*core) for core in session.cores]
        if not self.spec.scheduler.is_local and self.history.cores.get(session.place) != cores:
            self.history.cores[session.place] = cores
            self._listed, self._left_out = expand(self.spec, self.target)
            self.refresh()
        key = session.place, session.allocation
        if self.history.node_type.get(key) != session.node_type:
            cases = self.cases_of(self.allocations()[session.allocation])
            counts = (self.count(case) for case in cases)
            if not self.spec.scheduler.is_local and any(counts):
                raise JoulefrontError(
                    f"this job's nodes ({session.node['cpu_model']}) differ from those measured "
                    "so far. Pick one type with the partition's `constraint`, or start afresh "
                    "with `--config remeasure=true`"
                )
            self.history.node_type[key] = session.node_type
            self.refresh()

    def count(self, case: Case) -> int:
        """The launches that its figures rest on. Of a case with `steps`, all launches count."""
        fingerprint, history = self.fingerprint[case.case_id], self.history
        is_probed = case.settings.full_steps and fingerprint not in history.failed
        return (
            history.launched[fingerprint] if is_probed else history.counted[fingerprint, "measure"]
        )

    def entry(self, case: Case, fingerprint: str | None = None) -> CaseEntry:
        """A case that is not in the plan needs a `fingerprint`."""
        return CaseEntry(
            case_id=case.case_id,
            fingerprint=fingerprint or self.fingerprint[case.case_id],
            program=case.program,
            factors=case.factors,
            command=str(self.target.command(case)),
            generation=self.generation(case),
        )

    def node_type(self, case: Case) -> str:
        return self._node_type(case.allocation)

    def _last_node_type(self, allocation: Allocation) -> str:
        if self.spec.scheduler.is_local:
            return node_type_of(this_node(), gpu_models() * (allocation.device == "gpu"))
        return self.history.node_type.get((self.target.place(allocation), str(allocation)), "")

    def generation(self, case: Case) -> int:
        asked = self.spec.generations.get(case.case_id, 0)
        return max(asked, self.history.generation[case.case_id])

    def _without_dead_knobs(self, case: Case) -> Case:
        """The case without the knobs that have no effect, so that such cases become one."""
        live = {}
        for name, value in case.knobs.items():
            if reason := self.target.refusal(name) or self._why_knob_has_no_effect(
                case, name, value
            ):
                self.skipped.append(f"{case.program}: {name}={value:g} is dropped: {reason}")
            else:
                live[name] = value
        if case.wait == "dvfs" and (reason := self.target.refusal("cpu_mhz")):
            self.skipped.append(f"{case.program}: wait=dvfs is dropped: {reason}")
            case = replace(case, wait="stock")
        return case if live == case.knobs else replace(case, knobs=live)

    def _why_knob_has_no_effect(self, case: Case, name: str, value: float) -> str | None:
        key = self.node_type(case), name, value
        for dead in self.history.dead_knobs:
            is_this = (dead.node_type, dead.name, dead.value) == key
            if is_this and dead.generation >= self.generation(case):
                return f"it had no effect ({dead.reason})"
        return None

    def remeasure(self, asked: bool | list[str]) -> None:
        """Give new fingerprints to all cases, the `failed` ones, or those of named programs."""
        names = set(self.study.experiments()) if asked is True else set(asked or ())
        known = [*self.study.experiments(), FAILED, "changed"]  # the last is for bags
        for name in names - set(known):
            raise Mistake(
                ("remeasure",), f"no program is named '{name}'; {suggestion(name, known)}"
            )
        if not names:
            return
        for case in [*self._listed, *self.cases.values()]:
            has_failed = self.fingerprint.get(case.case_id) in self.history.failed
            if case.program in names or (FAILED in names and has_failed):
                self.spec.generations[case.case_id] = self.history.generation[case.case_id] + 1
        self.refresh()

    def repeats(self, case: Case) -> Repeats:
        return self._repeats(case.program)

    def launch_times(self, cases: Iterable[Case]) -> dict[str, float | None]:
        """The expected time of one launch of each case."""
        known = self.history.launch_s
        of_program: dict[str, list[float]] = {}
        for case_id in known.keys() & self.cases.keys():
            of_program.setdefault(self.cases[case_id].program, []).append(known[case_id])
        typical = {program: median(times) for program, times in of_program.items()}
        return {
            case.case_id: known.get(case.case_id)
            or case.settings.estimate
            or case.guess_s
            or typical.get(case.program)
            for case in cases
        }

    def closed(self, case: Case, why: str, detail: str = "") -> Closed:
        """The record which says that the case needs no more launches."""
        closed = Closed(self.fingerprint[case.case_id], why, self.closing_rule(case, why), detail)
        if case.settings.is_searched:  # its job goes on to choose among the cases that are open
            self.history.closed[closed.fingerprint].append(closed)
        return closed

    def closing_rule(self, case: Case, why: str) -> str:
        """The settings under which a case stays closed. A longer timeout reopens a failed one."""
        rule = self._rule(case.program, why == FAILED)
        if (
            why == UNTRIED and case.settings.is_searched
        ):  # it was cut short, for a rival that fitted
            return digest([rule, self.study.limits_of(case.settings).model_dump()])
        # A launch fails for lack of its rate, and a case is dropped for the figures that rank it.
        if why in (FAILED, DROPPED) and (rate := case.settings.ranked_rate):
            return digest([rule, rate.metric, case.settings.metrics.get(rate.metric)])
        return rule

    def _closing_rule(self, program: str, failed: bool) -> str:
        settings = self.study.experiments()[program]
        if failed:
            timeout_s = settings.timeout or self.study.timeout
            steps = [settings.full_steps] if settings.full_steps else []
            return digest([settings.check, timeout_s, self.spec.site.max_walltime, *steps])
        return digest(self._repeats(program).model_dump(exclude={"warmup", "profile"}))

    def may_drop(self, case: Case) -> bool:
        """Whether racing may drop the case. Under a power limit, a loser may be all that fits."""
        settings = case.settings
        wanted = settings.drop_losers
        if wanted is None:
            wanted = bool(settings.layout or case.tuning or settings.tune)
        return wanted and case.ranked and not self.study.limits_of(settings).power_limit

    def _closing(self, case: Case) -> Closed | None:
        """A dropped case is open again once the rival that it lost to has changed or gone."""
        for each in reversed(self.history.closed.get(self.fingerprint[case.case_id], ())):
            stands = each.why != DROPPED or (
                each.detail in self._by_fingerprint and self.may_drop(case)
            )
            if stands and each.rule == self.closing_rule(case, each.why):
                return each
        return None

    def is_open(self, case: Case) -> bool:
        if case.settings.is_searched and (case.group, case.layout.device) not in self._open_names:
            return False
        return not self._closing(case)

    def closed_for(self, case: Case) -> str | None:
        closing = self._closing(case)
        return closing.why if closing else None

    def dropped_for(self, case: Case) -> Case | None:
        closing = self._closing(case)
        return self._by_fingerprint[closing.detail] if closing and closing.why == DROPPED else None

    def closed_unlaunched(self, case: Case) -> tuple[str, str] | None:
        """The status and the reason of a case that could not be built, or was ruled out untried."""
        closing = self._closing(case)
        if closing and closing.why in (FAILED, UNTRIED) and closing.detail:
            return closing.why, closing.detail
        return None

    def with_log(self, case: Case, reason: str) -> str:
        """A reason why the case does not count, with the path of the output that shows it."""
        folder = outputs.folder_of(self.study.results, case.program, case.case_id)
        has_failed = self.fingerprint.get(case.case_id) in self.history.failed
        log = folder / (outputs.FAILURE_LOG if has_failed else outputs.LAST_LOG)
        return f"{reason} (see {log})" if log.exists() else reason

    def build_state(self, case: Case) -> str:
        state = self._fingerprints.of_build(case)
        revision = self.revisions.number(self._build_subject(case).fingerprint)
        return digest([state, revision]) if revision else state

    def open_cases(self, allocation: Allocation | None = None) -> list[Case]:
        """Those that are to be launched in rounds. A search chooses its own."""
        cases = self.cases_of(allocation)
        return [case for case in cases if not case.settings.is_searched and self.is_open(case)]

    def profiles(self, case: Case) -> int:
        repeats = self.repeats(case)
        usual = 0 if case.builtin else min(3, repeats.max)
        if case.tuning or case.settings.is_searched:
            return 0
        return usual if repeats.profile is None else repeats.profile

    def unprofiled(self, allocation: Allocation | None = None) -> list[Case]:
        """The cases that have worked or yet may, and have not been considered for profiling."""
        return [
            case
            for case in self.cases_of(allocation)
            for fingerprint in [self.fingerprint[case.case_id]]
            if self.history.profiled[fingerprint] < self.profiles(case)
            and (self.history.counted[fingerprint, "measure"] or self.is_open(case))
        ]

    def has_work(self, allocation: Allocation) -> bool:
        return bool(self.open_cases(allocation) or self.unprofiled(allocation))

    def cases_of(self, allocation: Allocation | None) -> Iterable[Case]:
        return self._by_allocation[allocation] if allocation else self.cases.values()

    def allocations(self) -> dict[str, Allocation]:
        return {str(allocation): allocation for allocation in sorted(self._by_allocation)}
