"""All that the launches of one case, under its present fingerprint, have shown."""

import math
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
from typing import NamedTuple

from joulefront.cases.fingerprint import CHANGED
from joulefront.config.programs import Experiment
from joulefront.decision.evaluation import EvaluatedLaunch, EvaluatedSession
from joulefront.decision.patterns import rate_in
from joulefront.decision.probe_verdicts import has_grown, no_growth
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import KNOWN_WRONG
from joulefront.energy.marks import STEADY, TIMED, WHOLE_LAUNCH
from joulefront.energy.rest import Rest
from joulefront.energy.totals import Total
from joulefront.store.records import CONFIRM, PROFILE, STOPPED, TRIAL

Round = str  # the session, and the round within it
# Where a launch's output lies: the session, and the offset and length in its file.
OutputPlace = tuple[str, tuple[int, int] | None]


class Basis(NamedTuple):
    """Energies may be compared only on one basis."""

    region: str
    boundary: str
    modelled: bool
    rest: Rest | None = None  # what is added to that boundary's figure, for the whole node

    @property
    def alone(self) -> "Basis":
        """Without the rest."""
        return _basis(self.region, self.boundary, self.modelled)


_basis = cache(Basis)
RATE = "work rate"  # the key of the rates that cases are ranked on


@cache
def cpu_time(region: str) -> str:
    """The key of a region's CPU times. No region has a space in its name."""
    return f"{region} cpu"


def region_of(settings: Experiment) -> str:
    """The region that is ranked, if every launch has it."""
    if settings.full_steps:
        return STEADY if settings.followed else WHOLE_LAUNCH
    return settings.region or TIMED


def round_of(evaluated: EvaluatedLaunch) -> Round:
    return f"{evaluated.job.session.session_id}/{evaluated.launch.round}"


class Samples:
    """The figures of sound launches, in their order. Arrays keep a million launches small."""

    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self.failed = 0  # launches beside these
        self.timeouts_s: list[float] = []  # how long those of them ran that met their timeout
        self.kinds: dict[Basis, Total] = {}  # each with the flags of all its launches
        self.flag_counts: Counter[tuple[Basis, str]] = Counter()
        # The totals that are known to be wrong, and so are left out: the last, and how many.
        self.spoiled: dict[Basis, tuple[Total, int]] = {}
        self.rate_unit = ""  # as it was read with the last rate
        self._columns: dict[str | Basis, array[float]] = {}
        self._raw_offsets, self._raw_lengths = array("q"), array("q")

    def __len__(self) -> int:
        return len(self.rounds)

    @property
    def hung(self) -> int:
        """How many launches hung. A timeout below a finished launch's time was just too low."""
        if not self.timeouts_s:
            return 0
        longest_s = max(self.by_round(WHOLE_LAUNCH).values(), default=0)
        return sum(time_s > longest_s for time_s in self.timeouts_s)

    @property
    def faults(self) -> int:
        """The failed launches that speak against the case."""
        return self.failed - len(self.timeouts_s) + self.hung

    def add(self, evaluated: EvaluatedLaunch, regions: Iterable[str]) -> None:
        self.rounds.append(sys.intern(round_of(evaluated)))
        offset, length = evaluated.launch.raw or (0, 0)
        self._raw_offsets.append(offset)
        self._raw_lengths.append(length)
        settings = evaluated.case and evaluated.case.settings
        if settings and settings.ranked_rate and (rate := rate_in(evaluated.reading, settings)):
            self._put(RATE, rate[0])
            self.rate_unit = rate[1]
        for region in regions:
            time_s, cpu_s = evaluated.times_s(region)
            if time_s:
                self._put(region, time_s)
                self._put(cpu_time(region), cpu_s)
                totals = evaluated.totals(region)
                evaluated.note_readings(region, totals, time_s, cpu_s)
                for total in totals:
                    basis = _basis(region, total.boundary, total.method == MODELLED)
                    if total.flags and not KNOWN_WRONG.isdisjoint(total.flags):
                        self.spoiled[basis] = total, self.count_spoiled(basis) + 1
                        continue
                    self._put(basis, total.energy_j)
                    if total.flags or basis not in self.kinds:
                        self._note_kind(basis, total)

    def _note_kind(self, basis: Basis, total: Total) -> None:
        kind = self.kinds.setdefault(basis, total)
        for flag in total.flags:
            self.flag_counts[basis, flag] += 1
            if flag not in kind.flags:
                kind = self.kinds[basis] = replace(kind, flags=tuple(sorted([*kind.flags, flag])))

    def _put(self, key: str | Basis, value: float) -> None:
        if (column := self._columns.get(key)) is None:
            column = self._columns[key] = array("d")
        if missing := len(self.rounds) - 1 - len(column):
            column.extend([math.nan] * missing)
        column.append(value)

    def place(self, round_: Round) -> OutputPlace:
        index = self.rounds.index(round_)
        offset, length = self._raw_offsets[index], self._raw_lengths[index]
        return round_.rpartition("/")[0], (offset, length) if length else None

    def remove(self, rounds: Container[Round]) -> None:
        kept = [round_ not in rounds for round_ in self.rounds]
        self.rounds = list(compress(self.rounds, kept))
        self._raw_offsets = array("q", compress(self._raw_offsets, kept))
        self._raw_lengths = array("q", compress(self._raw_lengths, kept))
        self._columns = {key: array("d", compress(c, kept)) for key, c in self._columns.items()}
        self.kinds = {basis: kind for basis, kind in self.kinds.items() if self.count(basis)}

    def count_spoiled(self, basis: Basis) -> int:
        return self.spoiled[basis][1] if basis in self.spoiled else 0

    def count(self, key: str | Basis) -> int:
        column = self._columns.get(key, ())
        return len(column) - sum(map(math.isnan, column))

    def by_round(self, key: str | Basis) -> dict[Round, float]:
        """The times of a region, or the energies on a basis."""
        if isinstance(key, Basis) and key.rest:
            return self._with_rest(key, key.rest)
        pairs = zip(self.rounds, self._columns.get(key, ()), strict=False)
        return {round_: value for round_, value in pairs if not math.isnan(value)}

    def _with_rest(self, basis: Basis, rest: Rest) -> dict[Round, float]:
        """A region without a CPU time is taken to have its launch's mean load."""
        names = basis.region, cpu_time(basis.region), WHOLE_LAUNCH, cpu_time(WHOLE_LAUNCH)
        columns = (self._columns.get(key, ()) for key in (basis.alone, *names))
        found = {}
        for round_, joules, time_s, cpu_s, whole_s, whole_cpu_s in zip(
            self.rounds, *columns, strict=False
        ):
            if not math.isnan(joules):
                if math.isnan(cpu_s):
                    cpu_s = whole_cpu_s * time_s / whole_s
                found[round_] = joules + rest.energy_j(time_s, cpu_s, joules)
        return found


@dataclass
class Evidence:
    measured: Samples = field(default_factory=Samples)
    confirming: Samples = field(default_factory=Samples)
    failures: list[tuple[str, str]] = field(default_factory=list)  # status and reason
    unranked: tuple[str, str] | None = None  # the same, of a case whose figures may not compete
    warnings: Counter[str] = field(default_factory=Counter)
    answers: dict[str, list[float]] = field(default_factory=dict)  # of the metrics in `agree`
    metric_names: dict[str, None] = field(default_factory=dict)  # that a user's program gave
    changed_its_inputs: bool = False  # in its last launch, whose fingerprint is so out of date
    spent_s: float = 0.0
    asides: list[EvaluatedLaunch] = field(
        default_factory=list
    )  # profiled launches, and trials of advice
    launches: list[EvaluatedLaunch] = field(default_factory=list)  # all, of a searched case only
    # With `{steps}`: the shorter launch that each probe is set against, and the next one's.
    warm_ups: dict[Round, EvaluatedLaunch] = field(default_factory=dict)
    warm_up: EvaluatedLaunch | None = None
    # Of the last sound launch. Keeping the whole of it would be slow in a large study.
    last_job: EvaluatedSession | None = None
    last_launch_id: str = ""
    last_raw: tuple[int, int] | None = None
    unused_cards_w: float = 0.0

    @property
    def job(self) -> EvaluatedSession:
        assert self.last_job
        return self.last_job

    @property
    def probes(self) -> list[EvaluatedLaunch]:
        """The launches of a searched case that count."""
        return [each for each in self.launches if round_of(each) in self.measured.rounds]

    @property
    def faults(self) -> int:
        return self.measured.faults + self.confirming.faults

    @property
    def failure_rate(self) -> float:
        return self.faults / (self.faults + len(self.measured) + len(self.confirming) or 1)

    def discard(self, verdicts: Mapping[Round, tuple[str, str]]) -> None:
        """Turn launches that seemed sound into failures."""
        for samples in (self.measured, self.confirming) if verdicts else ():
            failures = [verdicts[round_] for round_ in samples.rounds if round_ in verdicts]
            self.failures += failures
            samples.failed += len(failures)
            samples.remove(verdicts)

    def _is_probe(self, evaluated: EvaluatedLaunch) -> bool:
        """With `{steps}`, one too short to stand out from its start-up is only a warm-up."""
        case, launch = evaluated.case, evaluated.launch
        assert case
        if case.settings.followed:
            return bool(launch.progressed)
        if evaluated.verdict[0] != "ok" or not launch.progressed:
            return False
        is_whole, warm_up = evaluated.steps == case.settings.full_steps, self.warm_up
        sound = (each for each in reversed(self.launches) if round_of(each) in self.warm_ups)
        shorter = next((each for each in sound if 2 * each.steps <= evaluated.steps), None)
        if shorter and not has_grown(shorter.launch, launch):
            evaluated.verdict = "invalid", no_growth(shorter.launch, launch)
            return False
        if launch.phase != "warmup" and warm_up and (is_whole or has_grown(warm_up.launch, launch)):
            self.warm_ups[round_of(evaluated)] = warm_up
            return True
        self.warm_up = evaluated
        return False

    def add(self, evaluated: EvaluatedLaunch) -> None:
        assert evaluated.case
        launch = evaluated.launch
        settings, counts = evaluated.case.settings, launch.phase in ("measure", CONFIRM)
        samples = self.confirming if launch.phase == CONFIRM else self.measured
        if settings.is_searched:
            self.launches.append(evaluated)
        if settings.full_steps:  # the longer probe is ranked with the others
            samples, counts = self.measured, self._is_probe(evaluated)
        elif launch.outcome == STOPPED:
            counts = False
        if not evaluated.has_worked:
            self.failures.append(evaluated.verdict)
            samples.failed += 1
            if launch.outcome == "timeout":
                samples.timeouts_s.append(launch.time_s)
        elif counts:
            regions = {region_of(settings), WHOLE_LAUNCH}
            samples.add(evaluated, regions)
            if launch.warnings or evaluated.reading.warnings:
                self.warnings.update([*launch.warnings, *evaluated.reading.warnings])
            for name in evaluated.case.settings.agree:
                found = (value for metric, value, _ in evaluated.reading.metrics if metric == name)
                self.answers.setdefault(name, []).append(next(found, math.nan))
            if evaluated.reading.metrics and not evaluated.case.builtin:
                self.metric_names |= {name: None for name, _, _ in evaluated.reading.metrics}
            self.spent_s += launch.time_s
            if evaluated.job is not self.last_job:
                self.unused_cards_w = evaluated.unused_cards_w
            self.last_job, self.last_launch_id, self.last_raw = (
                evaluated.job,
                launch.launch_id,
                launch.raw,
            )


def gather(launches: Iterable[EvaluatedLaunch]) -> dict[str, Evidence]:
    """By case id. A case with no launch has empty evidence."""
    evidence: dict[str, Evidence] = defaultdict(Evidence)
    for evaluated in launches:
        if evaluated.launch.phase in (PROFILE, TRIAL):
            if evaluated.case or evaluated.launch.phase == TRIAL:  # a trial's case is in no plan
                evidence[evaluated.launch.case_id].asides.append(evaluated)
        elif evaluated.case:
            evidence[evaluated.case.case_id].add(evaluated)
        else:
            evidence[
                evaluated.launch.case_id
            ].changed_its_inputs = evaluated.launch.reason.startswith(CHANGED)
    return evidence
