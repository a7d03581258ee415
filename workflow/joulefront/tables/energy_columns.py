"""A case's energy in columns: its kind, its measured and modelled parts, and its range."""

from collections.abc import Iterator

from joulefront.cases.case import Case
from joulefront.decision.basis import why_spoiled
from joulefront.decision.columns import interval, kind_columns, saving
from joulefront.decision.front import Option
from joulefront.decision.ranking import RankingGroup
from joulefront.decision.rate import as_launched
from joulefront.decision.rest_range import Reversal, reversals
from joulefront.energy.rest import Rest, completed
from joulefront.energy.totals import covers_gpu, lacks_unused_cards
from joulefront.store.parquet import Row
from joulefront.units import counted, three_digits

_FLAG_MEANINGS = {
    "short": "the run is too short for its energy sensor",
    "gap": "the energy sensor had a gap, which was filled in",
    "stuck": "the energy sensor stood still for a while",
    "skipped": "bad sensor readings were skipped",
    "disagrees": "the energy counter and the integrated power disagree",
    "assumed_load": "the region's marks give no CPU time, so the launch's mean load is assumed",
}


class EnergyColumns:
    def __init__(self, ranking: RankingGroup) -> None:
        self._ranking = ranking

    def _rest(self, case: Case) -> Rest | None:
        """None unless the case's energy has both a measured and a modelled part."""
        basis = self._ranking.basis_of(case)
        return None if basis.modelled else basis.rest

    def of_group(self) -> Row:
        case = max(self._ranking.cases, key=lambda case: case.layout.gpus)
        return kind_columns(completed(self._ranking.kind, self._ranking.basis_of(case).rest))

    def of_case(self, case: Case) -> Row:
        ranking, evidence = self._ranking, self._ranking.evidence[case.case_id]
        basis, option = ranking.basis_of(case), as_launched(ranking.options[case.case_id])
        kind, rest, joules = evidence.measured.kinds[basis.alone], basis.rest, option.energy.value
        row = kind_columns(completed(kind, rest)) | {"rest_basis": (rest and rest.basis) or None}
        time_s = option.time.value
        if rest and self._rest(case):
            part = as_launched(self._ranking.measured_options[case.case_id])
            measured_j = part.energy.value
            rest_w = max(joules - measured_j, 0) / time_s
            ends_w = [rest.at(share, rest_w) for share in rest.systematic]
            row |= interval("measured_energy", "_j", part.energy) | {
                "measured_boundary": kind.boundary,
                "measured_method": kind.method,
                "rest_energy_j": rest_w * time_s,
                "rest_w": rest_w,
                "rest_low_w": ends_w[0],
                "rest_high_w": ends_w[1],
            }
            ends = zip(kind.systematic or (1, 1), ends_w, strict=True)
            band = [measured_j * share + watts * time_s for share, watts in ends]
        elif rest:
            band = [rest.at(share, joules / time_s) * time_s for share in rest.systematic]
        else:
            band = [joules * share for share in kind.systematic or ()]
        low, high = band or (None, None)
        idle_w = self._idle_w(case)
        above_idle_j = joules - idle_w * time_s if idle_w else 0
        return row | {
            "energy_systematic_low_j": low,
            "energy_systematic_high_j": high,
            "idle_w": idle_w,
            "energy_above_idle_j": above_idle_j if above_idle_j > 0 else None,
        }

    def _idle_w(self, case: Case) -> float | None:
        basis, evidence = self._ranking.basis_of(case), self._ranking.evidence[case.case_id]
        job, kind = evidence.job, self._ranking.kind_of(case)
        if not (node_w := job.model.idle_w if basis.modelled else job.idle_w.get(basis.boundary)):
            return None
        idle_w = node_w * case.layout.nodes
        if not basis.rest:
            return idle_w
        # The idle reading has every card that NVML saw, and the rest has the unused ones again.
        if covers_gpu(kind.boundary) and lacks_unused_cards(kind) and not basis.modelled:
            unseen_w = job.unused_cards_w(job.idle_gpu_w)
            idle_w = max(idle_w - evidence.unused_cards_w + unseen_w, 0)
        return idle_w + basis.rest.watts(0, idle_w)

    def measured_in_each(self, case: Case, option: Option) -> list[float | None] | None:
        """For the option's rounds."""
        if not self._rest(case):
            return None
        return list(
            map(
                as_launched(self._ranking.measured_options[case.case_id]).energies.get, option.times
            )
        )

    def of_choice(self, choice: Case, baseline: Case | None) -> Row:
        """The saving by the sensor alone, and the ends of the rest's range that undo the choice."""
        row: Row = {"rest_doubts": [self._doubt(choice, each) for each in reversals(self._ranking)]}
        if baseline and self._rest(choice) and choice.layout.device == baseline.layout.device:
            options = self._ranking.measured_options
            row |= saving("measured_saving", options[choice.case_id], options[baseline.case_id])
        return row

    def _doubt(self, choice: Case, reversal: Reversal) -> str:
        if len(reversal.scales) == 1 and (rest := self._rest(choice)):
            watts, (scale,) = self.of_case(choice)["rest_w"], reversal.scales.values()
            other, own = (
                three_digits(w / choice.layout.nodes) for w in (rest.at(scale, watts), watts)
            )
            where = f"if the rest of the node draws {other} W, and not the modelled {own} W"
        else:
            shares = (
                f"{scale:.2g} times as much on {device.upper()} nodes"
                for device, scale in reversal.scales.items()
            )
            where = f"if the modelled parts draw {' and '.join(shares)}"
        if not reversal.rival:
            return f"{where}, no case is within the limits"
        if reversal.saving is None:
            return f"{where}, it breaks a limit, and {reversal.rival.label} is the choice"
        return f"{where}, {reversal.rival.label} needs {reversal.saving:.1%} less energy"

    def warnings(self, case: Case, noun: str) -> Iterator[str]:
        """`noun` is what the case's launches are called."""
        samples = self._ranking.evidence[case.case_id].measured
        basis, launches = self._ranking.basis_of(case).alone, counted(len(samples), noun)
        for flag in samples.kinds[basis].flags:
            count = min(samples.flag_counts[basis, flag], len(samples))
            yield f"in {count} of {launches}, {_FLAG_MEANINGS.get(flag, flag)}"
        lacking = len(samples) - samples.count(basis)
        if spoiled := min(samples.count_spoiled(basis), lacking):
            why = why_spoiled(samples.spoiled[basis][0])
            yield f"the energy of {spoiled} of {launches} is left out: {why}"
        if lacking > spoiled:
            yield f"{lacking - spoiled} of {launches} have no energy"
