"""Launch cases and write each launch to the journal."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial

from joulefront import schedulers
from joulefront.cases.case import Allocation, Case
from joulefront.cases.fingerprint import CHANGED, InputWatch
from joulefront.cases.plan import Plan
from joulefront.decision.evaluation import EvaluatedLaunch, Evaluator
from joulefront.decision.patterns import read_output
from joulefront.energy.calibration import load_rest_readings
from joulefront.energy.knobs.control import NotRestored
from joulefront.errors import JoulefrontError
from joulefront.launch import outputs
from joulefront.launch.command import Command
from joulefront.launch.node_group import NodeGroup
from joulefront.launch.observe import Observation, observe
from joulefront.launch.untimed import Surroundings, Untimed
from joulefront.launch.workspace import LaunchPlace, Workspace
from joulefront.machine.disks import lack_of_room
from joulefront.machine.mpi import identify
from joulefront.machine.topology import format_cpu_list, node_type_of
from joulefront.runner.isolation import Isolation
from joulefront.search.strategy import LaunchRequest, OutOfTime
from joulefront.store.journal import Writer
from joulefront.store.records import (
    STOPPED,
    TRIAL,
    CaseEntry,
    Closed,
    DeadKnob,
    Ended,
    Idle,
    Launch,
    Probed,
    Profiled,
    Progressed,
    Session,
)

IDLE_S = 2.0
_SLOWEST_PROBE = 10  # times what it was expected to take
_TRIAL_S = 0.5  # long enough for a launcher's clock to be read back


def describe_session(
    session_id: str, node_group: NodeGroup, allocation: Allocation, place: str
) -> Session:
    first, job = node_group.nodes[0], node_group.job
    uses_gpu = allocation.device == "gpu"
    kinds = {node_type_of(each.node, each.gpu_models * uses_gpu) for each in node_group.nodes}
    facts = first.provenance | {"host": ",".join(each.host for each in node_group.nodes)}
    facts |= {"gpu_models": ", ".join(first.gpu_models)} if first.gpu_models else {}
    if job:
        facts |= {"partition": job.partition, "exclusive": "yes" if job.exclusive else "no"}
    node_type = "+".join(sorted(kinds))
    return Session(
        session_id=session_id,
        started=time.time(),
        allocation=str(allocation),
        node_type=node_type,
        node=asdict(first.node),
        tdp_w=first.tdp_w,
        calibration=first.calibration,
        sensors=first.sensors,
        provenance=facts,
        place=place,
        nodes=allocation.nodes,
        cores=[*first.cores],
        rest_readings=load_rest_readings(node_type),
    )


class Recorder:
    def __init__(
        self,
        plan: Plan,
        allocation: Allocation,
        node_group: NodeGroup,
        writer: Writer,
        workspace: Workspace,
    ):
        self.plan, self._writer, self.node_group = plan, writer, node_group
        self._evaluator = Evaluator(plan)
        self._entries: dict[str, CaseEntry] = {}
        self._inputs = InputWatch()
        self._isolation = Isolation(plan, workspace, writer)
        self._untimed = Untimed()
        self._count = 0
        self._cut: dict[str, float] = {}
        self.fruitless_s = 0.0
        scheduler, job = plan.spec.scheduler, node_group.job
        session = describe_session(
            writer.name, node_group, allocation, plan.target.place(allocation)
        )
        for name in {case.mpi for case in plan.cases_of(allocation) if case.mpi}:
            session.provenance[f"mpi.{name}"] = str(identify(plan.target.launcher_of(name)[0]))
        self._accountant = scheduler.accountant(job) if job else None
        self._doubts = ["its nodes were of different types"] * ("+" in session.node_type)
        if job:
            session.provenance |= scheduler.provenance()
            session.started = job.started if scheduler.submits else session.started
            self._doubts += ["the job did not hold its nodes alone"] * (not job.exclusive)
        plan.note_session(session)
        writer.append(session)
        self.job = self._evaluator.job(session)

    def drop_dead_knobs(self, cases: Iterable[Case]) -> None:
        """Try each setting once, so that no launch is spent on one that does nothing."""
        plan, dead = self.plan, []
        users = {s: case for case in sorted(cases, key=plan.generation) for s in case.knobs.items()}
        for (name, value), case in users.items():
            trial = replace(case, argv=("sleep", str(_TRIAL_S)), knobs={name: value}, wait=None)
            trial = replace(trial, before="", after="")
            seen = self._observe(
                plan.target.command(trial), LaunchPlace(), 300, LaunchRequest(trial, TRIAL, 0)
            )
            self._require_restored(seen)
            if (seen.ranks or not self.node_group.job) and not (knob := seen.knobs[name]).effective:
                node_type = self.job.session.node_type
                dead.append(DeadKnob(node_type, name, value, knob.reason, plan.generation(case)))
        if dead:
            self._writer.append(*dead)
            plan.history.dead_knobs += dead
            plan.refresh()

    def introduce(self, cases: Iterable[Case], fingerprint: str | None = None) -> None:
        entries = {}
        for case in cases:
            self._inputs.note(case)
            entries[case.case_id] = self.plan.entry(case, fingerprint)
        self._entries |= entries
        self._writer.append(*entries.values())

    def record_idle(self) -> None:
        if rows := self.node_group.idle(IDLE_S):
            idle = Idle([node.host for node in self.node_group.nodes], rows)
            self._writer.append(idle)
            self.job.note_idle(idle)

    def record_ceilings(self, threads: int) -> None:
        probed = Probed(self.node_group.ceilings(threads))
        self._writer.append(probed)
        self.job.ceilings += probed.ceilings

    def _observe(
        self,
        command: Command,
        place: LaunchPlace,
        timeout_s: float,
        request: LaunchRequest,
        ends: float = math.inf,
    ) -> Observation:
        """`ends` is the unix time at which the job's time or the budget is used up."""

        def launch(command: Command, place: LaunchPlace) -> Observation:
            return observe(
                command,
                self.node_group,
                max(min(timeout_s, ends - time.time()), 1e-3),
                sample_at_s=request.sample_at_s,
                place=place,
                observers=request.observers,
                following=request.following,
            )

        if command.layout and (command.before or command.after):
            surroundings = Surroundings(
                self.node_group.placed(command)[1],
                schedulers.layout_variables(command.layout),
                schedulers.JOB_ID_NAMES,
                schedulers.submission_guard(),
            )
            most_s = min(self.plan.study.timeout_of(request.case.settings), ends - time.time())
            seen = self._untimed.around(command, place, surroundings, most_s, launch)
        else:
            seen = launch(command, place)
        if seen.outcome not in ("ok", STOPPED):
            self._require_fair_trial(seen)
        return seen

    def _require_fair_trial(self, seen: Observation) -> None:
        """On a full disk or a cancelled job, stop without marking the case as failed."""
        self.node_group.require_running()
        if remedy := lack_of_room(self.plan.study.results):
            raise JoulefrontError(f"{remedy}. Finished launches are kept")
        if seen.usage.interrupted and seen.outcome != "timeout":
            raise JoulefrontError(
                "a signal stopped the launch. Finished launches are kept; run again for the rest"
            )

    @staticmethod
    def _require_restored(seen: Observation) -> None:
        if faults := [report.not_restored for report in seen.reports if report.not_restored]:
            raise NotRestored("; ".join(faults))

    def launch(
        self, request: LaunchRequest, left_s: float = math.inf, too_long: str = ""
    ) -> EvaluatedLaunch:
        """Raises `OutOfTime` after `left_s`, unless that is a failure for the reason `too_long`."""
        case, phase = request.case, request.phase
        timeout_s = self.plan.study.timeout_of(case.settings)
        if request.following:  # its progress shows whether it hangs
            timeout_s = math.inf
        elif request.steps:
            timeout_s = max(timeout_s, _SLOWEST_PROBE * request.needs_s)
        ends = time.time() + left_s
        once = partial(self._observe, timeout_s=timeout_s, request=request, ends=ends)
        seen = self._isolation.launch(case, phase, once)
        if seen.outcome == "timeout" and time.time() >= ends:
            if not too_long:
                self._cut[case.case_id] = seen.usage.time_s
                self._require_restored(seen)
                raise OutOfTime
            seen.reason = too_long
        if seen.outcome in ("ok", STOPPED) and self._inputs.have_changed(case):
            seen.outcome, seen.reason = "failed", CHANGED
        if request.steps:
            seen.progressed = Progressed(
                [request.steps], [seen.usage.time_s], 0, case.settings.full_steps or 0
            )
        launch = self._record(case, phase, request.round, seen)
        launch.warnings += self.job.idle_gpus(launch) if case.layout.gpus else []
        self._writer.append_launch(launch, seen.raw())
        if not case.is_building:
            folder = outputs.folder_of(self.plan.study.results, case.program, case.case_id)
            command = self._entries[case.case_id].command
            has_failed = launch.verdict()[0] not in ("ok", STOPPED)
            outputs.write_logs(folder, command, seen.output, has_failed)
            if has_failed:
                self.plan.history.failed.add(launch.fingerprint)
        if self._accountant and launch.step:
            self._accountant.expect(launch)
            if self._accountant.is_due:
                self._settle_accounts()
        self._require_restored(seen)
        return self._evaluator.evaluated(self.job, self._entries[case.case_id], launch)

    def _record(self, case: Case, phase: str, round_: int, seen: Observation) -> Launch:
        self._count += 1
        return Launch(
            launch_id=f"{self._writer.name}-{self._count}",
            case_id=case.case_id,
            fingerprint=self._entries[case.case_id].fingerprint,
            phase=phase,
            round=round_,
            started=seen.usage.started,
            time_s=seen.usage.time_s,
            max_rss_bytes=max(usage.max_rss_bytes for usage in seen.processes),
            outcome=seen.outcome,
            reason=seen.reason,
            ranks=len(seen.ranks),
            hosts=list(seen.regions),
            binding=_binding(seen),
            knobs={name: knob.actual for name, knob in seen.knobs.items()},
            regions=seen.region_rows(),
            energy=seen.energy,
            warnings=seen.warnings + self._doubts,
            reading=read_output(seen.output, case),
            waits=seen.waits,
            step=seen.ranks[0].usage.step
            if self._accountant and seen.is_step and seen.ranks
            else "",
            profile=seen.profile,
            progressed=seen.progressed,
        )

    def append(self, record: Closed | Profiled) -> None:
        self._writer.append(record)

    def _settle_accounts(self) -> None:
        if self._accountant and (record := self._accountant.settle()):
            self._writer.append(record)

    def finish(self) -> None:
        self._writer.append(Ended(time.time(), self._cut, self.fruitless_s))
        self._settle_accounts()


@contextmanager
def recording(plan: Plan, allocation: Allocation) -> Iterator[Recorder]:
    with (
        plan.spec.scheduler.hold(plan.study.energy.sensors(), allocation.nodes) as node_group,
        Writer(plan.journal) as writer,
    ):
        workspace = Workspace(plan.study.results, str(allocation), plan.study.energy.sysfs)
        recorder = Recorder(plan, allocation, node_group, writer, workspace)
        try:
            yield recorder
        finally:  # an interrupted job has spent its node-hours too
            recorder.finish()
            workspace.clear()


def _binding(seen: Observation) -> str:
    usages = sorted((usage.host, usage.cpus) for usage in seen.processes)
    return " ".join(f"{host}:{format_cpu_list(cpus)}" for host, cpus in usages)
