"""No scheduler: launches run on this computer."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property

from joulefront.energy.knobs.base import KnobStatus
from joulefront.energy.knobs.control import Controls, commands
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.launch.command import Command
from joulefront.launch.node_group import NodeGroup, this_computer
from joulefront.machine.topology import (
    Core,
    cores_of,
    gpu_devices,
    this_node,
    usable_cores,
    usable_cpus,
    visible_gpus,
)
from joulefront.schedulers.base import Pool, Scheduler, WallTime

_CARDS = "CUDA_VISIBLE_DEVICES"


class Local(Scheduler):
    is_local = True

    def saved(self) -> None:
        """Nothing is stored, since each process can look at the computer itself."""

    def pool(self, device: str) -> Pool:
        gpus = self._gpus if device == "gpu" else 0
        return Pool("this computer", 1, len(usable_cpus()), usable_cores(), gpus)

    @cached_property
    def _gpus(self) -> int:
        with Sampler(SensorSettings(self.sysfs)) as sampler:
            sensed = {channel.name for channel in sampler.channels if channel.boundary == "gpu"}
        return len(sensed) or min(gpu_devices(), len(visible_gpus()))

    def cores(self, device: str) -> list[Core]:
        return cores_of(usable_cpus())

    def place(self, device: str) -> str:
        return ""

    def knob_status(self, knob: str) -> KnobStatus:
        return Controls(self.sysfs).status(knob)

    @cached_property
    def launchers_may_bind(self) -> bool:
        # They bind by the machine's numbering, so they would leave a restricted set of CPUs.
        return len(usable_cpus()) == this_node().hardware_threads

    def script(self, command: Command, preparations: Sequence[str], wall: WallTime | None) -> str:
        assert command.layout
        if 0 < (cards := command.layout.ranks * command.layout.gpus) < self._gpus:
            visible = os.environ.get(_CARDS) or ",".join(map(str, range(cards)))
            command.variables[_CARDS] = ",".join(visible.split(",")[:cards])
        return "\n".join([*preparations, *commands(command.knobs), str(command)])

    def hold(
        self, settings: SensorSettings, nodes: int | Sequence[str]
    ) -> AbstractContextManager[NodeGroup]:
        return this_computer(settings)
