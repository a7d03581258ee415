"""Launch cases and write each launch to the journal."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from joulefront.energy.idle import measure_idle
from joulefront.energy.knobs.control import Controls
from joulefront.energy.model import known_tdp_w, load_calibration
from joulefront.energy.sampler import Sampler
from joulefront.machine.mpi import identify
from joulefront.machine.provenance import provenance
from joulefront.machine.topology import format_cpu_list, this_node
from joulefront.measure.case import Allocation, Case
from joulefront.measure.fingerprint import files_of, signature
from joulefront.measure.judge import Judge, Judged
from joulefront.measure.launchers import command_for
from joulefront.measure.observe import Observation, observe
from joulefront.measure.plan import Plan
from joulefront.measure.reading import read_output
from joulefront.native.build import c_compiler, compiler_version
from joulefront.store.journal import Writer
from joulefront.store.records import CaseEntry, Closed, DeadKnob, Idle, Launch, Session

IDLE_S = 2.0


def describe_session(session_id: str, allocation: str, sampler: Sampler) -> Session:
    node = this_node()
    calibration = load_calibration(node.node_type)
    sysfs = sampler.settings.sysfs
    return Session(
        session_id=session_id,
        started=time.time(),
        allocation=allocation,
        node_type=node.node_type,
        node=asdict(node),
        tdp_w=known_tdp_w(sysfs),
        calibration=calibration.to_json() if calibration else None,
        sensors=[asdict(status) for status in sampler.statuses],
        provenance=provenance(sysfs) | {"compiler": compiler_version(c_compiler())},
    )


class Recorder:
    def __init__(self, plan: Plan, allocation: Allocation, sampler: Sampler, writer: Writer):
        self._plan, self._sampler, self._writer = plan, sampler, writer
        self._controls = Controls(plan.study.energy.sysfs)
        self._judge = Judge(plan)
        self._entries: dict[str, CaseEntry] = {}
        self._signatures: dict[str, list[tuple[int, ...]]] = {}
        self._count = 0
        session = describe_session(writer.name, str(allocation), sampler)
        for name in {case.mpi for case in plan.cases_of(allocation) if case.mpi}:
            session.provenance[f"mpi.{name}"] = str(identify(plan.spec.site.launcher(name)[0]))
        writer.append(session)
        self.job = self._judge.job(session)

    def drop_dead_knobs(self, cases: Iterable[Case]) -> None:
        """Try each setting once, so that no launch is spent on one that does nothing."""
        generations: dict[tuple[str, float], int] = {}
        for case in cases:
            for setting in case.knobs.items():
                generations[setting] = max(generations.get(setting, 0), self._plan.generation(case))
        dead = []
        for (name, value), generation in generations.items():
            with self._controls.applied({name: value}) as applied:
                if not applied[name].effective:
                    node_type, reason = self.job.session.node_type, applied[name].reason
                    dead.append(DeadKnob(node_type, name, value, reason, generation))
        if dead:
            self._writer.append(*dead)
            self._plan.history.dead_knobs += dead
            self._plan.refresh()

    def introduce(self, cases: Iterable[Case]) -> None:
        plan = self._plan
        for case in cases:
            self._signatures[case.case_id] = _input_signatures(case)
            self._entries[case.case_id] = CaseEntry(
                case_id=case.case_id,
                fingerprint=plan.fingerprint[case.case_id],
                program=case.program,
                factors=case.factors,
                command=str(command_for(case, plan.spec.site)),
                generation=plan.generation(case),
            )
        self._writer.append(*self._entries.values())

    def record_idle(self) -> None:
        if rows := measure_idle(self._sampler, IDLE_S):
            idle = Idle([self._sampler.host], rows)
            self._writer.append(idle)
            self.job.note_idle(idle)

    def launch(self, case: Case, phase: str, round_: int) -> Judged:
        plan = self._plan
        command = command_for(case, plan.spec.site)
        with self._controls.applied(case.knobs) as knobs:
            seen = observe(command, self._sampler, plan.study.timeout_of(case.settings))
        for name, knob in knobs.items():
            if seen.outcome == "ok" and not knob.effective:
                seen.outcome, seen.reason = "failed", f"{name} could not be set: {knob.reason}"
        if seen.outcome == "ok" and _input_signatures(case) != self._signatures[case.case_id]:
            if plan.has_changed(case):
                seen.outcome = "failed"
                seen.reason = "the program or one of its `inputs` changed while it was measured"
            else:
                self._signatures[case.case_id] = _input_signatures(case)
        self._count += 1
        launch = Launch(
            launch_id=f"{self._writer.name}-{self._count}",
            case_id=case.case_id,
            fingerprint=plan.fingerprint[case.case_id],
            phase=phase,
            round=round_,
            started=seen.usage.started,
            time_s=seen.usage.time_s,
            max_rss_bytes=max(usage.max_rss_bytes for usage in seen.processes),
            outcome=seen.outcome,
            reason=seen.reason,
            ranks=len(seen.ranks) if command.launcher else 1,
            hosts=list(seen.regions),
            binding=_binding(seen),
            knobs={name: knob.actual for name, knob in knobs.items()},
            regions=seen.region_rows(),
            energy=seen.energy,
            warnings=seen.warnings,
            reading=read_output(seen.output, case),
        )
        self._writer.append_launch(launch, seen.raw())
        return self._judge.judged(self.job, self._entries[case.case_id], launch)

    def close(self, case: Case, why: str) -> None:
        plan = self._plan
        closed = Closed(plan.fingerprint[case.case_id], why, plan.closing_rule(case, why))
        self._writer.append(closed)


@contextmanager
def recording(plan: Plan, allocation: Allocation) -> Iterator[Recorder]:
    with Sampler(plan.study.energy.sensors()) as sampler, Writer(plan.journal) as writer:
        yield Recorder(plan, allocation, sampler, writer)


def _input_signatures(case: Case) -> list[tuple[int, ...]]:
    try:
        return [signature(file) for path in case.inputs for file in files_of(path)]
    except OSError:
        return []


def _binding(seen: Observation) -> str:
    usages = sorted((usage.host, usage.cpus) for usage in seen.processes)
    return " ".join(f"{host}:{format_cpu_list(cpus)}" for host, cpus in usages)
