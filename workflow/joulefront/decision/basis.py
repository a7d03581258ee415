"""The one rule for the region and the energy boundary on which cases are compared.

Stopping, racing and ranking all call `comparable`, so a case is measured until the figure that
ranks it is precise, and is dropped only on that figure.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from joulefront.cases.case import Case
from joulefront.decision.evidence import Basis, Evidence, region_of
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.energy.totals import WITH_CPU, Total, best, covers_gpu
from joulefront.stats.intervals import MIN_SAMPLES


@dataclass
class Comparable:
    """Cases that do the same work, and whose figures may be set side by side."""

    name: str
    cases: list[Case]
    basis: Basis
    kind: Total  # the source, method and flags of that basis
    notes: list[str] = field(default_factory=list)

    def basis_of(self, case: Case) -> Basis:
        return _own_basis(self.basis, case)


def _own_basis(basis: Basis, case: Case) -> Basis:
    """Against GPU cases, a CPU case is charged for no card, whether or not its node has any."""
    return (
        basis if case.layout.gpus else basis._replace(boundary=basis.boundary.removesuffix("+gpu"))
    )


def _region(cases: list[Case], evidence: Mapping[str, Evidence]) -> tuple[str, list[str]]:
    asked = cases[0].settings.region
    wanted = region_of(cases[0].settings)
    all_samples = [evidence[case.case_id].measured for case in cases]
    marked = [samples.count(wanted) for samples in all_samples]
    if marked == [len(samples) for samples in all_samples]:
        return wanted, []
    note = f"Not every launch marked the region '{wanted}', so whole launches are compared."
    return WHOLE_LAUNCH, [note] if asked or any(marked) else []


def _shared_kinds(region: str, cases: list[Case], evidence: Mapping[str, Evidence]) -> list[Total]:
    """The kinds of energy that every case has for enough of its launches, best first."""
    shared = []
    first = max(cases, key=lambda case: case.layout.gpus)
    for basis, kind in evidence[first.case_id].measured.kinds.items():
        each = [(evidence[case.case_id].measured, _own_basis(basis, case)) for case in cases]
        if basis.region == region and all(
            samples.count(own) >= max(min(len(samples), MIN_SAMPLES), len(samples) / 2)
            for samples, own in each
        ):
            flags = {flag for samples, own in each for flag in samples.kinds[own].flags}
            shared.append(replace(kind, flags=tuple(sorted(flags))))
    widest_first = {boundary: place for place, boundary in enumerate(WITH_CPU)}
    return sorted(shared, key=lambda k: (k.method == MODELLED, widest_first.get(k.boundary, 99)))


def comparable(
    group: Sequence[Case], evidence: Mapping[str, Evidence], name: str = ""
) -> Iterator[Comparable]:
    """The measured cases of a group: all together, unless they share no boundary."""
    if not (cases := [case for case in group if evidence[case.case_id].measured]):
        return
    name = name or cases[0].group
    region, notes = _region(cases, evidence)
    devices = {case.allocation.device for case in cases}
    kind = best(_shared_kinds(region, cases, evidence), uses_gpu="gpu" in devices)
    sees_gpu = kind and kind.method != MODELLED and covers_gpu(kind.boundary)
    parts: list[tuple[str, list[Case]]] = []
    if len(devices) > 1 and not (kind and sees_gpu and kind.boundary in WITH_CPU):
        why = "CPU and GPU cases share no boundary, so they are not ranked."
        for device in sorted(devices):
            alike = [case for case in cases if case.allocation.device == device]
            parts.append((f"{name} on {device.upper()}s", alike))
    elif kind is None:  # for example, with models that were calibrated on different boundaries
        why = "It shares no energy boundary with its rivals."
        parts = [(f"{name}, {case.label}", [case]) for case in cases if len(cases) > 1]
    else:
        if "gpu" in devices and not sees_gpu:
            notes.append("The energy leaves out the GPUs, which no sensor measured.")
        if len({evidence[case.case_id].job.session.node["cpu_model"] for case in cases}) > 1:
            notes.append("The cases ran on different types of node; a `constraint` would pick one.")
        if len(devices) > 1 and kind.boundary.endswith("+gpu"):
            notes.append(
                "GPU cases are charged for the host and their cards, CPU cases for the host."
            )
        if kind.method == MODELLED and region != WHOLE_LAUNCH:
            whole = best(_shared_kinds(WHOLE_LAUNCH, cases, evidence), uses_gpu="gpu" in devices)
            if whole and whole.method != MODELLED:
                cure = "`region: launch` ranks those"
                if cases[0].settings.followed:
                    cure = "with {steps} in the command in place of `progress`, those are used"
                notes.append(f"{whole.source} measured whole launches; {cure}.")
        basis = Basis(region, kind.boundary, kind.method == MODELLED)
        yield Comparable(name, cases, basis, kind, notes)
        return
    for part_name, part in parts:
        for found in comparable(part, evidence, part_name):
            found.notes.append(why)
            yield found
