"""Where a study's launches run."""

from functools import cache
from pathlib import Path

from joulefront.config.site import Site
from joulefront.energy.knobs.control import Controls, commands
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.errors import BadInput
from joulefront.machine.topology import this_node, usable_cpus
from joulefront.measure.case import Allocation, Case, Layout
from joulefront.measure.launchers import command_for


class Target:
    """This computer."""

    def __init__(self, site: Site, sysfs: Path) -> None:
        self.site = site
        self._sysfs = sysfs
        self._knob = cache(lambda name: Controls(sysfs).status(name))
        self._gpus = cache(self._count_gpus)

    def obstacle(self, layout: Layout, oversubscribe: bool) -> str | None:
        """Why the layout cannot run here."""
        if layout.nodes > 1:
            return f"{layout.nodes} nodes need a cluster; this run uses one computer"
        cpus = len(usable_cpus())
        if layout.cpus_per_node > cpus and not oversubscribe:
            return (
                f"{layout} needs {layout.cpus_per_node} CPUs, and this computer has {cpus} "
                "(`oversubscribe: true` allows it)"
            )
        if layout.gpus and self._gpus() < (1 if oversubscribe else layout.ranks * layout.gpus):
            return f"{layout} needs more GPUs than the {self._gpus()} that were found here"
        return None

    def _count_gpus(self) -> int:
        with Sampler(SensorSettings(self._sysfs)) as sampler:
            sensed = {channel.name for channel in sampler.channels if channel.boundary == "gpu"}
        return len(sensed) or len(list(Path("/dev").glob("nvidia[0-9]*")))

    def require(self, knob: str) -> None:
        status = self._knob(knob)
        if status.state == "absent":
            raise BadInput(f"this computer has no such control: {status.reason}")

    def refusal(self, knob: str) -> str | None:
        """Why the knob may not be turned."""
        status = self._knob(knob)
        if status.state == "denied":
            return f"it is not permitted ({status.reason}); `joulefront doctor` shows the cure"
        return None

    def node_type(self, allocation: Allocation) -> str:
        return this_node().node_type

    def to_paste(self, case: Case) -> str:
        """The shell lines that run the case as it was measured."""
        return "\n".join([*commands(case.knobs), str(command_for(case, self.site))])
