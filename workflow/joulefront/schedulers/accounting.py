"""The energy that a scheduler accounted to each launch, as a source and as a check on ours."""

import time
from collections.abc import Callable, Sequence

from joulefront.energy.account import Energy, flagged
from joulefront.energy.flags import DISAGREES, DUPLICATE
from joulefront.energy.totals import Total
from joulefront.store.records import Accounted, Launch
from joulefront.units import format_energy

_EVERY_S = 120  # all of the cluster's users share its database
_TOLERANCE = 0.1


class Accountant:
    """Collects the launches of a job, and asks for their energy now and then."""

    def __init__(self, ask: Callable[[Sequence[Launch]], list[Energy]]) -> None:
        """`ask` returns a row for each launch, whose energy is null if the scheduler has none."""
        self._ask = ask
        self._launches: list[Launch] = []
        self._asked = time.monotonic()

    def expect(self, launch: Launch) -> None:
        self._launches.append(launch)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._asked > _EVERY_S

    def settle(self) -> Accounted | None:
        if not self._launches:
            return None
        record = Accounted([each.launch_id for each in self._launches], self._ask(self._launches))
        self._launches, self._asked = [], time.monotonic()
        return record


def cross_checked(row: Energy, own: list[Total], launch_s: float) -> tuple[Energy, list[str]]:
    """Where our sensors cover the same boundary, the scheduler's figure only checks them."""
    twin = next((total for total in own if total.boundary == row.boundary), None)
    if not (twin and (accounted_j := row.energy_j)):
        return row, []
    row = flagged(row, DUPLICATE, f"{twin.source} measured the same")
    # The step is shorter than the launch, and Slurm counts it in whole seconds.
    unshared_s = max(launch_s - row.time_s, 0) + 1
    allowed_j = twin.energy_j * (_TOLERANCE + unshared_s / launch_s)
    if abs(accounted_j - twin.energy_j) <= allowed_j:
        return row, []
    figures = f"{format_energy(accounted_j)} against {format_energy(twin.energy_j)}"
    warning = f"Slurm's accounting disagrees with {twin.source}; see the energy table"
    return flagged(row, DISAGREES, figures), [warning]
