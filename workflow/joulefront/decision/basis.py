"""The one rule for the region and the energy on which cases are compared.

Stopping, racing and ranking all call `comparable`, so a case is measured until the figure that
ranks it is precise, and is dropped only on that figure. That figure is the whole node's: the widest
boundary that was soundly measured, and a modelled rest.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from joulefront.cases.case import Case
from joulefront.decision.evaluation import EvaluatedSession
from joulefront.decision.evidence import Basis, Evidence, Samples, region_of
from joulefront.decision.whole_node import rest_of
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import INFLATED, SHARED
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.energy.rest import Rest, nothing
from joulefront.energy.totals import WITH_CPU, Total, best, covers_gpu, unseen_knobs
from joulefront.stats.intervals import MIN_SAMPLES

_WHY_SPOILED = {
    SHARED: "it includes other work that shared the node",
    INFLATED: "Slurm's RAPL plugin overstates the memory's energy",
}
_WIDEST_FIRST = {boundary: place for place, boundary in enumerate(WITH_CPU)}


@dataclass
class Comparable:
    """Cases that do the same work, and whose figures may be set side by side."""

    name: str
    cases: list[Case]
    region: str
    kinds: dict[str, Total]  # by device: the boundary, source, method and flags of its energy
    evidence: Mapping[str, Evidence]
    notes: list[str] = field(default_factory=list)
    # By device: the factor on all that is modelled, to try the ends of the model's range.
    # With 0 nothing is added to what was measured.
    scales: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._rests: dict[tuple[object, ...], Rest | None] = {}
        # Cases on one type of node get the same model, so that it favours none of them.
        self._jobs: dict[str, EvaluatedSession] = {}
        for case in self.cases:
            job = self.evidence[case.case_id].job
            latest = self._jobs.setdefault(job.session.node_type, job)
            if job.session.started > latest.session.started:
                self._jobs[job.session.node_type] = job

    @property
    def kind(self) -> Total:
        """Where CPU and GPU cases compete, that of the latter."""
        return self.kinds[max(self.kinds)]

    def kind_of(self, case: Case) -> Total:
        return self.kinds[case.layout.device]

    def basis_of(self, case: Case) -> Basis:
        return self._basis(case, self.region, self.kind_of(case))

    def whole_basis(self, case: Case, samples: Samples) -> Basis:
        """That of whole launches: the ranked one, unless its sensor failed outside the region."""
        same = self.basis_of(case)._replace(region=WHOLE_LAUNCH)
        if same.alone in samples.kinds:
            return same
        kinds = [kind for basis, kind in samples.kinds.items() if basis.region == WHOLE_LAUNCH]
        kind = best(kinds, uses_gpu=bool(case.layout.gpus)) or kinds[0]
        return self._basis(case, WHOLE_LAUNCH, kind)

    def _basis(self, case: Case, region: str, kind: Total) -> Basis:
        own, nodes = self.evidence[case.case_id], case.layout.nodes
        job, is_modelled = self._jobs[own.job.session.node_type], kind.method == MODELLED
        uses_gpu, cards_w = bool(case.layout.gpus), own.unused_cards_w
        key = job.session.node_type, kind.boundary, kind.method, nodes, cards_w, uses_gpu
        if key not in self._rests:
            self._rests[key] = rest_of(
                kind,
                job,
                uses_gpu=uses_gpu,
                unused_cards_w=cards_w,
                nodes=nodes,
                gpu_job=self._gpu_job(),
            )
        rest = self._rests[key]
        if not (scale := self.scales.get(case.layout.device, 1)):
            rest = None
        elif scale != 1 and (rest or is_modelled):
            rest = (rest or nothing(job.model.cores, kind.boundary)).scaled(scale)
            rest = replace(rest, loss=rest.loss + (scale - 1) * is_modelled)
        return Basis(region, kind.boundary, is_modelled, rest)

    def _gpu_job(self) -> EvaluatedSession | None:
        """Where CPU and GPU cases compete, that whose model the latter have."""
        if len(self.kinds) == 1:
            return None
        case = next(case for case in self.cases if case.layout.gpus)
        return self._jobs[self.evidence[case.case_id].job.session.node_type]

    def unseen_knobs(self, case: Case) -> tuple[str, ...]:
        return unseen_knobs(self.kind_of(case))


def _region(cases: list[Case], evidence: Mapping[str, Evidence]) -> tuple[str, list[str]]:
    asked = cases[0].settings.region
    wanted = region_of(cases[0].settings)
    all_samples = [evidence[case.case_id].measured for case in cases]
    marked = [samples.count(wanted) for samples in all_samples]
    if marked == [len(samples) for samples in all_samples]:
        return wanted, []
    note = f"Not every launch marked the region '{wanted}', so whole launches are compared."
    return WHOLE_LAUNCH, [note] if asked or any(marked) else []


def _has_enough(samples: Samples, basis: Basis) -> bool:
    """Half of its launches have the figure, and six of those that nothing else spoiled."""
    unspoiled = len(samples) - samples.count_spoiled(basis)
    return samples.count(basis) >= max(min(unspoiled, MIN_SAMPLES), len(samples) / 2)


def _in_order(kinds: list[Total]) -> list[Total]:
    return sorted(kinds, key=lambda k: (k.method == MODELLED, _WIDEST_FIRST.get(k.boundary, 99)))


def _best_kind(region: str, cases: list[Case], evidence: Mapping[str, Evidence]) -> Total | None:
    """The best energy that each of these cases, which use one device, has often enough."""
    each, shared = [evidence[case.case_id].measured for case in cases], []
    for basis, kind in each[0].kinds.items():
        if basis.region == region and all(_has_enough(samples, basis) for samples in each):
            flags = {flag for samples in each for flag in samples.kinds[basis].flags}
            shared.append(replace(kind, flags=tuple(sorted(flags))))
    return best(_in_order(shared), uses_gpu=bool(cases[0].layout.gpus))


def _sees_gpu(kind: Total) -> bool:
    return kind.method != MODELLED and covers_gpu(kind.boundary)


def _may_meet(cpu: Total | None, gpu: Total | None, has_rest: bool) -> bool:
    """Whether CPU and GPU cases can be ranked together. A busy card must have been measured."""
    if not (cpu and gpu and _sees_gpu(gpu)):
        return False
    is_alike = cpu.method != MODELLED and cpu.boundary == gpu.boundary.removesuffix("+gpu")
    return has_rest or is_alike


def why_spoiled(kind: Total) -> str:
    return " and ".join(why for flag, why in _WHY_SPOILED.items() if flag in kind.flags)


def _notes(
    region: str, cases: list[Case], kind: Total, evidence: Mapping[str, Evidence]
) -> Iterator[str]:
    """What a reader should know of the energy of these cases, which use one device."""
    uses_gpu = bool(cases[0].layout.gpus)
    spoiled = {
        basis: total
        for case in cases
        for basis, (total, _) in evidence[case.case_id].measured.spoiled.items()
        if basis.region == region
    }
    better = best(_in_order([kind, *spoiled.values()]), uses_gpu)
    if better and better is not kind:
        yield f"The energy that {better.source} measured is not ranked: {why_spoiled(better)}."
    if uses_gpu and not _sees_gpu(kind):
        yield "The energy leaves out the GPUs, which no sensor measured by themselves."
    if kind.method == MODELLED and region != WHOLE_LAUNCH:
        whole = _best_kind(WHOLE_LAUNCH, cases, evidence)
        if whole and whole.method != MODELLED:
            cure = "`region: launch` ranks those"
            if cases[0].settings.followed:
                cure = "with {steps} in the command in place of `progress`, those are used"
            yield f"{whole.source} measured whole launches; {cure}."


def comparable(
    group: Sequence[Case], evidence: Mapping[str, Evidence], name: str = ""
) -> Iterator[Comparable]:
    """The measured cases of a group: all together, unless their energies cannot be compared."""
    if not (cases := [case for case in group if evidence[case.case_id].measured]):
        return
    name = name or cases[0].group
    region, notes = _region(cases, evidence)
    by_device: dict[str, list[Case]] = {}
    for case in cases:
        by_device.setdefault(case.layout.device, []).append(case)
    found = {device: _best_kind(region, own, evidence) for device, own in by_device.items()}
    kinds = {device: kind for device, kind in found.items() if kind}
    has_rest = evidence[cases[0].case_id].job.settings.rest_w != 0
    if len(found) > 1 and not _may_meet(found["cpu"], found["gpu"], has_rest):
        why = "CPU and GPU cases share no boundary, so they are not ranked."
        parts = [(f"{name} on {each.upper()}s", by_device[each]) for each in sorted(by_device)]
    elif not kinds:  # for example, with models that were calibrated on different boundaries
        why = "It shares no energy boundary with its rivals."
        parts = [(f"{name}, {case.label}", [case]) for case in cases if len(cases) > 1]
    else:
        for device, kind in kinds.items():
            notes += [
                n for n in _notes(region, by_device[device], kind, evidence) if n not in notes
            ]
        if any(
            len({evidence[case.case_id].job.session.node["cpu_model"] for case in own}) > 1
            for own in by_device.values()
        ):
            notes.append("The cases ran on different types of node; a `constraint` would pick one.")
        if len(kinds) > 1 and not has_rest and kinds["gpu"].boundary.endswith("+gpu"):
            notes.append(
                "GPU cases are charged for the host and their cards, CPU cases for the host."
            )
        yield Comparable(name, cases, region, kinds, evidence, notes)
        return
    for part_name, part in parts:
        for each in comparable(part, evidence, part_name):
            each.notes.append(why)
            yield each
