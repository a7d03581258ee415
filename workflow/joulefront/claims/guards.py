"""The checks that keep modelled, emulated or unlike measurements from counting as evidence."""

from collections.abc import Iterator

from joulefront.claims import columns
from joulefront.claims.claim_files import StatedClaim
from joulefront.claims.matching import Match, Untestable
from joulefront.claims.subjects import ClaimRow, StudyTables
from joulefront.config.claims import Claim
from joulefront.energy.channel import COUNTER, INTEGRATED, MIXED, MODELLED
from joulefront.energy.totals import covers_gpu
from joulefront.workloads.catalogue import BENCHMARKS

_GPU_LEVELS = {"gpu", "cuda", "acc", "openacc", "hip", "nccl", "offload"}
# These words mark a warning of a case, and one of a bag.
_IDLE_CARD, _FLAGGED = "drew no more than at idle", "Energy is flagged"


def _chooses_by_energy(claim: Claim) -> bool:
    names = [*claim.select, *claim.against, *(claim.match or ())]
    return claim.table == "recommendations" or columns.rest_on_energy(claim.table, names)


def is_about_energy(stated: StatedClaim) -> bool:
    claim = stated.claim
    is_one = columns.rest_on_energy(claim.table, stated.formula.names)
    return is_one or "energy" in claim.about or _chooses_by_energy(claim)


def gpus_of(subject: ClaimRow) -> int:
    return int((subject.case or subject.row).get("gpus") or 0)


class Guards:
    def __init__(self, stated: StatedClaim, tables: StudyTables) -> None:
        self._claim, self._tables = stated.claim, tables
        self.is_about_energy = is_about_energy(stated)
        self._chooses_by_energy = _chooses_by_energy(stated.claim)
        claim = stated.claim
        names = [*stated.formula.names, *claim.select, *claim.against, *(claim.match or ())]
        self._needs_the_rest = columns.rest_on_the_model(claim.table, names)
        self._is_of_a_region = self._claim.table == "cases" and any(
            name in columns.SAMPLED or name in columns.outcomes("cases")
            for name in stated.formula.names
        )

    def check(self, match: Match) -> None:
        if "gpu" in self._claim.about and not gpus_of(match.subject):
            raise Untestable("it did not run on a GPU")
        for side in match.sides:
            self._check_device(side)
            if self.is_about_energy:
                self._check_energy(side)
        rows = [side.row for side in match.sides]
        if self._is_of_a_region and len({row["region"] for row in rows} - {None}) > 1:
            raise Untestable("it and its baseline were timed over different regions")
        if self.is_about_energy and self._claim.table not in ("energy", "power"):
            # Against a GPU case, a CPU case is charged for no card.
            boundaries = {row["energy_boundary"].removesuffix("+gpu") for row in rows}
            if len(boundaries) > 1:
                raise Untestable("its energy and its baseline's have different boundaries")

    def _check_device(self, subject: ClaimRow) -> None:
        case = subject.case
        if not gpus_of(subject):
            levels = self._tables.cases[case["case_id"]].factors.values() if case else ()
            if not _GPU_LEVELS.isdisjoint(str(x).lower() for x in levels):
                raise Untestable("GPU code ran on the host or on an emulator")
        elif case and any(_IDLE_CARD in warning for warning in case["warnings"] or ()):
            raise Untestable("a GPU stayed idle, so the work may have fallen back to the host")
        elif not (case and (self._is_built_in(case["program"]) or self._was_watched(subject))):
            raise Untestable("no NVML reading shows that it used its GPU")

    def _is_built_in(self, program: str) -> bool:
        """A benchmark's launch is invalid unless it reports the device that it was given."""
        return program in BENCHMARKS and program not in self._tables.study.programs

    def _was_watched(self, subject: ClaimRow) -> bool:
        """Whether the runner would have noticed an idle card."""
        assert subject.case
        jobs = [self._tables.facts.get(job, {}) for job in self._tables.jobs_of(subject.case)]
        return all(
            "idle_w.gpu" in facts and not facts.get("sensor.nvml", "absent").startswith("absent")
            for facts in jobs
        )

    def _check_energy(self, subject: ClaimRow) -> None:
        method, table = subject.row.get("energy_method"), self._claim.table
        if self._chooses_by_energy and (subject.case or {}).get("energy_method") == MODELLED:
            method = MODELLED  # a case may be ranked on the model though its launches were metered
        if method == MODELLED:
            what = "the simulation rests on" if table in columns.SIMULATED else "it has only"
            raise Untestable(f"{what} modelled energy, which settles no claim")
        if method == MIXED or (self._needs_the_rest and (subject.case or {}).get("rest_energy_j")):
            raise Untestable(
                "its figure includes the modelled rest of the node, which settles no claim; with "
                "`energy: {rest_w: 0}` only what is measured counts"
            )
        if method not in (COUNTER, INTEGRATED):
            raise Untestable("it has no measured energy")
        is_total = table not in ("energy", "power")
        if is_total and gpus_of(subject) and not covers_gpu(subject.row["energy_boundary"]):
            raise Untestable("its energy leaves out the GPU")

    def doubts(self, matches: list[Match]) -> Iterator[str]:
        """The caveats that do not prevent a verdict but must be shown with it."""
        rows = [side.row for match in matches for side in match.sides]
        flags = {flag for row in rows for flag in (row.get("energy_flags") or "").split(",")}
        if self.is_about_energy and (named := sorted(filter(None, flags))):
            yield f"Some of the energies are flagged {', '.join(named)}."
        if self.is_about_energy and self._claim.table == "bags":
            yield from sorted({w for row in rows for w in row["warnings"] or () if _FLAGGED in w})
        if self._is_of_a_region and self._claim.against and not all(row["ranked"] for row in rows):
            yield "Some cases are not ranked, so their work may differ from their baseline's."
        if any(row.get("crowded") for row in rows):
            yield "Some cases had more threads than their nodes have cores."
        if self._claim.table in columns.SIMULATED:
            yield "The figures are simulated, not measured."
        if any(row.get("contention_measured") is False for row in rows):
            yield "Some schedules assume that tasks on one node do not slow each other."
