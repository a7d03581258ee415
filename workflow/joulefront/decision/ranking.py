"""Which cases compete, and on what region and boundary."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from joulefront.cases.case import Case
from joulefront.cases.plan import Plan
from joulefront.config.programs import Limits
from joulefront.decision.choice import Decision, decide
from joulefront.decision.evidence import Basis, Evidence, Samples
from joulefront.decision.front import Option
from joulefront.decision.soundness import Soundness, groups
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import TIMED, WHOLE_LAUNCH
from joulefront.energy.totals import WITH_CPU, Total, best, covers_gpu
from joulefront.stats.intervals import MIN_SAMPLES


def _own_basis(basis: Basis, case: Case) -> Basis:
    """Against GPU cases, a CPU case is charged for no card, whether or not its node has any."""
    return (
        basis if case.layout.gpus else basis._replace(boundary=basis.boundary.removesuffix("+gpu"))
    )


def _intricacy(case: Case) -> tuple[float, ...]:
    """Fewer special settings are plainer, then higher clocks and caps, then less hardware."""
    layout = case.layout
    special = [case.policy, case.bind not in (None, "compact"), "mpi" in case.factors]
    throttled = [-value for _, value in sorted(case.knobs.items())]
    hardware = layout.nodes, layout.ranks * layout.gpus, layout.ranks * layout.threads
    return sum(map(bool, special)), len(throttled), *throttled, *hardware, layout.threads


def without_idle_policy(case: Case) -> Case:
    """One rank has no other to wait for, so a way of waiting can do nothing for it."""
    return replace(case, wait="stock") if case.policy and case.layout.ranks == 1 else case


@dataclass
class RankingGroup:
    """Cases that do the same work, with figures that may be compared."""

    name: str
    cases: list[Case]  # those with a sound launch
    evidence: Mapping[str, Evidence]
    limits: Limits
    basis: Basis
    kind: Total  # the source, method and flags of that basis
    notes: list[str] = field(default_factory=list)

    def basis_of(self, case: Case) -> Basis:
        return _own_basis(self.basis, case)

    def option(self, case: Case, samples: Samples) -> Option | None:
        times, energies = samples.by_round(self.basis.region), samples.by_round(self.basis_of(case))
        if not energies:
            return None
        option = Option(case.case_id, case.label, times, energies, samples.hung)
        option.intricacy = _intricacy(case)
        if self.basis.region != WHOLE_LAUNCH:
            whole_times = samples.by_round(WHOLE_LAUNCH)
            whole_energies = samples.by_round(self._whole_basis(case, samples))
            option.whole = replace(option, times=whole_times, energies=whole_energies)
        return option

    def _whole_basis(self, case: Case, samples: Samples) -> Basis:
        """The ranked boundary, unless its sensor failed outside the region in every launch."""
        same = self.basis_of(case)._replace(region=WHOLE_LAUNCH)
        if same in samples.kinds:
            return same
        kinds = [kind for basis, kind in samples.kinds.items() if basis.region == WHOLE_LAUNCH]
        kind = best(kinds, uses_gpu=bool(case.layout.gpus)) or kinds[0]
        return Basis(WHOLE_LAUNCH, kind.boundary, kind.method == MODELLED)

    @cached_property
    def options(self) -> dict[str, Option]:
        found = {c.case_id: self.option(c, self.evidence[c.case_id].measured) for c in self.cases}
        return {case_id: option for case_id, option in found.items() if option}

    @cached_property
    def excluded(self) -> dict[str, str]:
        """By case id, why a case with valid figures may not be recommended."""
        cases = self._valid_cases
        rates = {case.case_id: self.evidence[case.case_id].failure_rate for case in cases}
        least = min(rates.values(), default=0)
        found = {
            case_id: f"it failed in some launches, and a rival in {'fewer' if least else 'none'}"
            for case_id, rate in rates.items()
            if rate > least
        }
        for case in cases:
            plain = without_idle_policy(case)
            if plain is not case and rates.get(plain.case_id) == least:
                found.setdefault(case.case_id, "one rank has no other to wait for")
        return found

    @property
    def _valid_cases(self) -> list[Case]:
        """Of many settings of the MPI, one would win by luck. They are judged apart."""
        cases = (case for case in self.cases if self.cases[0].ranked and not case.tuning)
        return [case for case in cases if not self.evidence[case.case_id].unranked]

    @property
    def entrants(self) -> list[Case]:
        return [case for case in self._valid_cases if case.case_id not in self.excluded]

    @cached_property
    def rivals(self) -> list[Case]:
        """The model has no term for clocks or caps, so it may rank only the least throttled."""
        if not (cases := self.entrants) or not self.basis.modelled:
            return cases
        names = sorted({name for case in cases for name in case.knobs})

        def settings(case: Case) -> list[float]:
            return [case.knobs.get(name, float("inf")) for name in names]

        highest = max(map(settings, cases))
        return [case for case in cases if settings(case) == highest and case.wait != "dvfs"]

    @cached_property
    def decision(self) -> Decision | None:
        options = [self.options[case.case_id] for case in self.rivals]
        return decide(options, self.limits) if options else None


def _region(cases: list[Case], evidence: Mapping[str, Evidence]) -> tuple[str, list[str]]:
    asked = cases[0].settings.region
    wanted = asked or TIMED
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


def _rankings(
    name: str, cases: list[Case], evidence: Mapping[str, Evidence], limits: Limits
) -> Iterator[RankingGroup]:
    region, notes = _region(cases, evidence)
    devices = {case.allocation.device for case in cases}
    kind = best(_shared_kinds(region, cases, evidence), uses_gpu="gpu" in devices)
    sees_gpu = kind and kind.method != MODELLED and covers_gpu(kind.boundary)
    if len(devices) > 1 and not (kind and sees_gpu and kind.boundary in WITH_CPU):
        for device in sorted(devices):
            alike = [case for case in cases if case.allocation.device == device]
            for ranking in _rankings(f"{name} on {device.upper()}s", alike, evidence, limits):
                ranking.notes.append("CPU and GPU cases share no boundary, so they are not ranked.")
                yield ranking
        return
    if kind is None:  # models calibrated on different boundaries, say
        for case in cases if len(cases) > 1 else ():
            for ranking in _rankings(f"{name}, {case.label}", [case], evidence, limits):
                ranking.notes.append("It shares no energy boundary with its rivals.")
                yield ranking
        return
    if "gpu" in devices and not sees_gpu:
        notes.append("The energy leaves out the GPUs, which no sensor measured.")
    if len({evidence[case.case_id].job.session.node["cpu_model"] for case in cases}) > 1:
        notes.append("The cases ran on different types of node; a `constraint` would pick one.")
    if len(devices) > 1 and kind.boundary.endswith("+gpu"):
        notes.append("GPU cases are charged for the host and their cards, CPU cases for the host.")
    if kind.method == MODELLED and region != WHOLE_LAUNCH:
        whole = best(_shared_kinds(WHOLE_LAUNCH, cases, evidence), uses_gpu="gpu" in devices)
        if whole and whole.method != MODELLED:
            notes.append(f"{whole.source} measured whole launches; `region: launch` ranks those.")
    basis = Basis(region, kind.boundary, kind.method == MODELLED)
    ranking = RankingGroup(name, cases, evidence, limits, basis, kind, notes)
    if 0 < len(ranking.rivals) < len(ranking.entrants):
        notes.append(
            "Modelled energy cannot judge clocks or caps, so only the highest setting is ranked."
        )
    yield ranking


def rankings(plan: Plan, evidence: Mapping[str, Evidence]) -> list[RankingGroup]:
    """Launches that turn out not to have done their work become failures in the `evidence`."""
    soundness, found = Soundness(plan, evidence), list[RankingGroup]()
    for group in groups(plan):
        soundness.apply(group)
        if cases := [case for case in group if evidence[case.case_id].measured]:
            limits = plan.study.limits_of(cases[0].settings)
            found += _rankings(cases[0].group, cases, evidence, limits)
    return found
