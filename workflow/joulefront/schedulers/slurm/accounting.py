"""The energy that Slurm accounted to each launch: a source of its own, and a check on ours."""

import time

from joulefront.energy.account import Energy, flagged
from joulefront.energy.flags import DISAGREES, DUPLICATE
from joulefront.energy.totals import Total
from joulefront.schedulers.slurm import commands as slurm
from joulefront.schedulers.slurm import sacct
from joulefront.store.records import Accounted, Launch
from joulefront.units import format_energy

_EVERY_S = 120  # the database is everybody's
_PATIENCE_S = 5  # for a step that has just ended to reach it
_TOLERANCE = 0.1
_UNFINISHED = ("RUNNING", "COMPLETING", "PENDING")


class Accountant:
    """Collects the steps of a job, and asks for their energy now and then."""

    def __init__(self, job: slurm.Job, plugin: str) -> None:
        self._job, self._plugin = job, plugin
        self._steps: dict[str, tuple[str, list[str]]] = {}  # by launch id, with its hosts
        self._asked = time.monotonic()

    def expect(self, launch: Launch) -> None:
        self._steps[launch.launch_id] = launch.step, launch.hosts

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._asked > _EVERY_S

    def settle(self) -> Accounted | None:
        """A row for each expected launch; its energy is null where Slurm has none."""
        if not self._steps:
            return None
        output = self._output([step for step, _ in self._steps.values()])
        rows = [
            sacct.step_energy(output, step, self._plugin, self._job.exclusive, ",".join(hosts))
            for step, hosts in self._steps.values()
        ]
        record = Accounted(list(self._steps), rows)
        self._steps, self._asked = {}, time.monotonic()
        return record

    def _output(self, steps: list[str]) -> str:
        deadline = time.monotonic() + _PATIENCE_S
        query = ("--noheader", "--parsable2", f"--jobs={self._job.job_id}", "--format")
        while True:
            try:
                output = slurm.ask("sacct", *query, sacct.FIELDS)
            except slurm.SlurmError:
                return ""
            states = dict(line.split("|")[:2] for line in output.splitlines() if "|" in line)
            ended = all(states.get(step, "RUNNING") not in _UNFINISHED for step in steps)
            if ended or time.monotonic() > deadline:
                return output
            time.sleep(0.5)


def cross_checked(row: Energy, own: list[Total], launch_s: float) -> tuple[Energy, list[str]]:
    """Where our sensors cover the same boundary, Slurm's figure only checks them."""
    twin = next((total for total in own if total.boundary == row.boundary), None)
    if not (twin and (slurm_j := row.energy_j)):
        return row, []
    row = flagged(row, DUPLICATE, f"{twin.source} measured the same")
    # The step is shorter than the launch, and Slurm counts it in whole seconds.
    unshared_s = max(launch_s - row.time_s, 0) + 1
    allowed_j = twin.energy_j * (_TOLERANCE + unshared_s / launch_s)
    if abs(slurm_j - twin.energy_j) <= allowed_j:
        return row, []
    figures = f"{format_energy(slurm_j)} against {format_energy(twin.energy_j)}"
    warning = f"Slurm's accounting disagrees with {twin.source}; see the energy table"
    return flagged(row, DISAGREES, figures), [warning]
