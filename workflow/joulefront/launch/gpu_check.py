"""Whether a launch kept to the GPUs that it is charged for, and had as many as it asked for."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from joulefront.energy.sensors.base import Unavailable
from joulefront.energy.sensors.gpus import Gpu, allocated_gpus, open_nvml
from joulefront.launch.command import Command
from joulefront.launch.polling import Polling
from joulefront.launch.process import ProcessUsage
from joulefront.machine.topology import visible_gpus
from joulefront.units import counted

_VISIBLE = "CUDA_VISIBLE_DEVICES"
_OF_STEP = "SLURM_STEP_GPUS"  # the node's own numbers, which a cgroup does not change
_CURE = "Leave the choice of cards to `gpus`, not to the launcher's options or a wrapper"


def _listed(text: str | None) -> list[str]:
    return [entry for entry in (text or "").split(",") if entry]


class GpuCheck:
    """One node's part. It is made in the monitor's process, whose cards are the sensed ones."""

    def __init__(self, sysfs: Path, folder: Path, command: Command, chosen: Sequence[str]) -> None:
        """The ranks' variables name `folder`. `chosen` are the charged UUIDs, or empty for all."""
        layout = command.layout
        self._wanted = layout.gpus * layout.ranks_per_node if layout else 0
        self._is_users_list = _VISIBLE in command.variables
        visible = visible_gpus()
        self._held = _listed(os.environ.get(_OF_STEP)) or visible
        # An MPI's own launcher hands the first node's list to the ranks of every node.
        needs_list = self._wanted and (self._wanted < len(visible) or not command.is_step)
        is_ours_to_give = visible and needs_list and not chosen and not self._is_users_list
        self.variables = {_VISIBLE: ",".join(visible[: self._wanted])} if is_ours_to_give else {}
        self._is_directed = bool(chosen or self.variables)
        self._mark, self._strayed = os.fsencode(folder), set[str]()
        self._open = ExitStack()
        if layout:
            with suppress(Unavailable):
                self._watch_others(open_nvml(sysfs), chosen)

    def _watch_others(self, nvml: Any, chosen: Sequence[str]) -> None:
        self._open.callback(nvml.nvmlShutdown)
        with suppress(nvml.NVMLError):
            charged = chosen or [gpu.uuid for gpu in allocated_gpus(nvml)]
            if others := [gpu for gpu in allocated_gpus(nvml, {}) if gpu.uuid not in charged]:
                polling = Polling(lambda: self._look(nvml, others))
                self._open.callback(polling.stop)
                polling.start()

    def _look(self, nvml: Any, others: list[Gpu]) -> None:
        for gpu in others:
            with suppress(nvml.NVMLError):
                users = nvml.nvmlDeviceGetComputeRunningProcesses(gpu.handle)
                if any(self._is_of_launch(user.pid) for user in users):
                    self._strayed.add(gpu.uuid)

    def _is_of_launch(self, pid: int) -> bool:
        try:
            return self._mark in Path(f"/proc/{pid}/environ").read_bytes()
        except OSError:  # another user's, or it has ended
            return False

    def stop(self) -> None:
        self._open.close()

    def fault(self, ranks: Iterable[ProcessUsage]) -> str:
        given = {card for rank in ranks for card in _listed(rank.gpus)}
        unsensed = self._strayed
        # A card's number cannot be compared with a UUID.
        is_comparable = len({card.isdecimal() for card in {*given, *self._held}}) == 1
        if self._held and is_comparable and not self._is_directed:
            unsensed = unsensed or given - set(self._held)
        if unsensed:
            return f"it used GPU {', '.join(sorted(unsensed))}, which was not measured. {_CURE}"
        if 0 < len(given) < min(self._wanted, len(self._held)) and not self._is_users_list:
            return f"its ranks shared {counted(len(given), 'GPU')}, not {self._wanted}. {_CURE}"
        return ""
