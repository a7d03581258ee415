"""The time and energy of one launch of any command, outside a study.

Reference: commands, measure

With `--json`, the command's own output goes to standard error. The object includes `status`,
`time_s`, `cpu_s`, `energy_j`, `node_energy_j` (with the rest of the node) and the marked `regions`.
"""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from joulefront.cases.case import Allocation
from joulefront.config.study import EnergySettings
from joulefront.decision.evaluation import EvaluatedSession, metered, modelled
from joulefront.decision.whole_node import rest_of
from joulefront.energy.account import Energy, beside_other_work
from joulefront.energy.channel import MODELLED
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.model import cpu_load
from joulefront.energy.surviving import raised
from joulefront.energy.totals import Total, best, totals
from joulefront.errors import BadInput
from joulefront.launch.command import Command
from joulefront.launch.node_group import this_computer
from joulefront.launch.observe import Observation, observe
from joulefront.runner.recorder import describe_session
from joulefront.store.records import Idle


@dataclass
class Measurement:
    seen: Observation
    job: EvaluatedSession
    energy: list[Energy]
    uses_gpu: bool

    @property
    def regions(self) -> list[Region]:
        return self.seen.regions[self.seen.usage.host]

    def _rows(self, region: str) -> list[Energy]:
        return [row for row in self.energy if row.region == region]

    def totals(self, region: str = WHOLE_LAUNCH) -> list[Total]:
        return totals(self._rows(region), self.seen.regions)

    def whole_node(self) -> dict[str, Any]:
        """Where a sensor saw only a part of the node: the rest, as a study would add it."""
        total, whole, job = best(self.totals(), self.uses_gpu), self.regions[0], self.job
        figures = dict.fromkeys(["rest_energy_j", "rest_basis", "node_energy_j"])
        if not total or total.method == MODELLED or not whole.time_s:
            return figures
        load, uses_gpu = cpu_load(whole.cpu_s or 0, whole.time_s, job.model.cores), self.uses_gpu
        job.readings.note_counters(self._rows(WHOLE_LAUNCH), whole.time_s, load, uses_gpu)
        cards_w = job.unused_cards_w(job.idle_gpu_w if uses_gpu else ())
        if not (rest := rest_of(total, job, uses_gpu=uses_gpu, unused_cards_w=cards_w)):
            return figures
        rest_j = rest.energy_j(whole.time_s, whole.cpu_s or 0, total.energy_j)
        return dict(zip(figures, (rest_j, rest.basis, total.energy_j + rest_j), strict=True))

    def figures(self, region: Region) -> dict[str, Any]:
        figures: dict[str, Any] = {"time_s": region.time_s, "cpu_s": region.cpu_s}
        if not (total := best(self.totals(region.name), self.uses_gpu)):
            return figures | dict.fromkeys(["energy_j", "energy_method", "energy_boundary"])
        total = raised(total, self._rows(region.name), self.uses_gpu)
        is_modelled = total.method == MODELLED
        idle_w = self.job.model.idle_w if is_modelled else self.job.idle_w.get(total.boundary)
        above_idle_j = total.energy_j - idle_w * region.time_s if idle_w else 0
        return figures | {
            "energy_j": total.energy_j,
            "energy_method": total.method,
            "energy_boundary": total.boundary,
            "energy_source": total.source,
            "energy_flags": list(total.flags),
            "energy_systematic_j": total.systematic
            and [total.energy_j * f for f in total.systematic],
            "power_w": total.energy_j / region.time_s,
            "idle_w": idle_w,
            "energy_above_idle_j": above_idle_j if above_idle_j > 0 else None,
        }

    def warnings(self) -> list[str]:
        """The launch's warnings, and the reason for each sensor that gave no figure."""
        found = list(self.seen.warnings)
        for status in self.job.session.sensors:
            if status["state"] == "denied":
                found.append(f"{status['source']} is not permitted; see `joulefront doctor`")
        for row in self.energy:
            if row.reason and row.region == WHOLE_LAUNCH:
                found.append(f"{row.source} {row.channel}: {row.reason}")
        return list(dict.fromkeys(found))

    def as_json(self) -> dict[str, Any]:
        whole, *marked = self.regions
        figures = self.figures(whole)
        is_modelled = figures["energy_method"] == MODELLED
        return figures | {
            **self.whole_node(),
            "status": self.seen.outcome,
            "reason": self.seen.reason or None,
            "returncode": self.seen.usage.code,
            "max_rss_bytes": self.seen.usage.max_rss_bytes,
            "assumptions": self.job.model.assumptions if is_modelled else None,
            "regions": {region.name: self.figures(region) for region in marked},
            "totals": [asdict(total) for total in self.totals()],
            "sensors": [asdict(row) for row in self.energy if row.method != MODELLED],
            "warnings": self.warnings(),
        }


def measure_once(
    argv: Sequence[str],
    settings: EnergySettings,
    *,
    output_to: int,
    uses_gpu: bool = False,
    idle_s: float | None = None,
    timeout_s: float | None = None,
) -> Measurement:
    if not shutil.which(argv[0]):
        raise BadInput(f"'{argv[0]}' is not found, or is not executable")
    if not settings.sysfs.is_dir():
        raise BadInput(f"{settings.sysfs}: no such folder")
    with this_computer(settings.sensors()) as node_group:
        session = describe_session("", node_group, Allocation("cpu", 1), "")
        job = EvaluatedSession(session, settings)
        if idle_s and (rows := node_group.idle(idle_s)):
            job.note_idle(Idle([node_group.nodes[0].host], rows))
        seen = observe(Command(argv, {}), node_group, timeout_s, attached_to=output_to)
    energy = seen.energy + modelled(job.model, seen.region_rows())
    try:
        regions = seen.regions[seen.usage.host]
        rows = metered(settings, seen.usage.host, regions)
        energy += beside_other_work(rows, seen.reports[0].trace, regions[0].cpu_s)
    except BadInput as error:  # the log is read after the run, whose timing must not be lost
        seen.warnings.append(str(error))
    return Measurement(seen, job, energy, uses_gpu)
