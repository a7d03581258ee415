"""Where a study's launches run: this computer, or a cluster."""

import math
import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from joulefront.cases.case import Allocation, Case
from joulefront.config.hiding import named_in_script
from joulefront.config.site import Site
from joulefront.energy.knobs.control import Controls, commands
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.errors import BadInput
from joulefront.launch.command import Command
from joulefront.machine import shell
from joulefront.machine.binding import DEFAULT, Binding
from joulefront.machine.launchers import Mpi, Request
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.machine.topology import Core, cores_of, this_node, usable_cores, usable_cpus
from joulefront.schedulers.slurm import sbatch
from joulefront.schedulers.slurm.commands import Shape
from joulefront.schedulers.slurm.facts import Cluster
from joulefront.units import counted

_CARDS = "CUDA_VISIBLE_DEVICES"


def _own_gpus(case: Case, present: int, mpi: Mpi) -> list[str]:
    """Shows each rank only its own cards, or all might take the first. Benchmarks choose theirs."""
    each, ranks = case.layout.gpus, case.layout.ranks_per_node
    if not each or ranks == 1 or case.builtin or _CARDS in case.env:
        return []
    first = ",".join(map(str, range(min(each * ranks, present))))
    own = ",".join(f"${{{n + 1}}}" for n in range(each))
    choose = f"shift $(({mpi.local_rank} % ($# / {each}) * {each})); export {_CARDS}={own}"
    return [
        "sh",
        "-c",
        f'own() {{ {choose}; }}; IFS=,; own ${{{_CARDS}:-{first}}}; exec "$@"',
        "gpus",
    ]


class Target(ABC):
    def __init__(self, site: Site) -> None:
        self.site = site
        self.launcher_of = cache(site.launcher_of)

    @abstractmethod
    def title(self, device: str) -> str: ...

    @abstractmethod
    def most_nodes(self, device: str) -> int: ...

    @abstractmethod
    def shape(self, device: str) -> Shape:
        """What a launch may use of one node."""

    @abstractmethod
    def cores(self, device: str) -> list[Core]:
        """Those that a launch may use on one node."""

    @abstractmethod
    def place(self, allocation: Allocation) -> str:
        """Tells apart the machines that one results folder has been run on."""

    def obstacle(self, layout: Layout, oversubscribe: bool) -> str | None:
        """Why the layout cannot run here."""
        device = layout.device
        title, shape, most = self.title(device), self.shape(device), self.most_nodes(device)
        gpus = layout.ranks_per_node * layout.gpus
        if layout.gpus and shape.gpus < (layout.gpus if oversubscribe else gpus):
            return f"{layout} needs {counted(gpus, 'GPU')} a node, and {title} has {shape.gpus}"
        if layout.nodes > most:
            return f"{layout.nodes} nodes are asked for, and {title} has {most}"
        if layout.cpus_per_node > shape.cpus and not oversubscribe:
            return (
                f"{layout} needs {layout.cpus_per_node} CPUs a node, and {title} has {shape.cpus} "
                "(`oversubscribe: true` allows it)"
            )
        return None

    @abstractmethod
    def require(self, knob: str) -> None:
        """Raises if the hardware is known to lack the knob."""

    @abstractmethod
    def refusal(self, knob: str) -> str | None:
        """Why the knob may not be turned, where that is known beforehand."""

    @property
    def _launchers_may_bind(self) -> bool:
        return True

    def _binding(self, case: Case, mpi: Mpi | None) -> Binding | None:
        """Where a case names none, a known launcher binds the ranks if the cores suffice."""
        layout = case.layout
        fits = layout.cpus_per_node <= self.shape(layout.device).cores
        by_default = fits and mpi and mpi.family != Mpi.family and self._launchers_may_bind
        style = case.bind or (DEFAULT if by_default else "none")
        return None if style == "none" else Binding(style, layout, self.cores(layout.device))

    def _launcher(self, case: Case) -> list[str]:
        return self.launcher_of(case.mpi) if case.mpi else []

    def command(self, case: Case) -> Command:
        return self._command(case).revealed()

    def _command(self, case: Case) -> Command:
        """Its secrets are still markers."""
        if case.is_building:
            case = self._as_build(case)
        layout, launcher = case.layout, self._launcher(case)
        mpi = identify(launcher[0]) if launcher else None
        binding = self._binding(case, mpi)
        openmp = binding.variables() if binding else {"OMP_PROC_BIND": "false"} if case.bind else {}
        variables = {"OMP_NUM_THREADS": str(layout.threads), **openmp, **case.env}
        if not mpi:
            pinned = binding.wrapper(Mpi.local_rank) if binding else []
            return Command(case.argv, variables, layout, pinned, knobs=case.knobs, binding=binding)
        shape = self.shape(layout.device)
        clocks = {name: mhz for name, mhz in case.knobs.items() if name in mpi.clocks}
        request = Request(layout, False, layout.cpus_per_node > shape.cpus, [*variables], clocks)
        if binding and self._launchers_may_bind and mpi.can_bind(binding):
            arguments = mpi.arguments(replace(request, bind=binding))
        else:
            arguments = mpi.arguments(request) + (
                binding.wrapper(mpi.local_rank) if binding else []
            )
        return Command(
            [*_own_gpus(case, shape.gpus, mpi), *case.argv],
            variables,
            layout,
            [*launcher, *arguments],
            is_step=mpi.family == "srun",
            is_mpi=bool(case.mpi),
            bind=bool(binding),
            knobs={name: value for name, value in case.knobs.items() if name not in clocks},
            clocks=clocks,
            policy=case.policy,
            binding=binding if case.bind else None,
        )

    def _as_build(self, case: Case) -> Case:
        """A step covers all the job's nodes, so there the first task builds and the rest leave."""
        assert case.build
        nodes, script = case.layout.nodes, case.build.script
        if nodes > 1:
            script = f'test "$SLURM_PROCID" = 0 || exit 0\n{script}'
        layout = Layout(nodes, nodes, self.shape(case.layout.device).cores, case.layout.gpus)
        return Case(case.program, case.settings, layout, tuple(shell.argv(script)), bind="none")

    @abstractmethod
    def to_paste(self, case: Case, launch_s: float | None) -> str:
        """The shell lines that run the case as it was measured."""

    def _preparations(self, case: Case) -> list[str]:
        lines = [shlex.join(["module", "load", *self.site.modules])] if self.site.modules else []
        if build := case.build:
            if str(build.folder) in build.script:
                lines.append(shlex.join(["mkdir", "-p", str(build.folder)]))
            script = named_in_script(build.script)
            is_plain = not re.search(r"[\n;&]", script)  # else it may change the user's shell
            lines.append(script if is_plain else shell.to_paste(script))
        return lines


class Computer(Target):
    def __init__(self, site: Site, sysfs: Path) -> None:
        super().__init__(site)
        self._sysfs = sysfs
        self._knob = cache(lambda name: Controls(sysfs).status(name))
        self._shape = Shape(len(usable_cpus()), usable_cores(), 0)

    def title(self, device: str) -> str:
        return "this computer"

    def most_nodes(self, device: str) -> int:
        return 1

    def shape(self, device: str) -> Shape:
        return self._shape._replace(gpus=self._gpus) if device == "gpu" else self._shape

    def cores(self, device: str) -> list[Core]:
        return self._cores

    @cached_property
    def _cores(self) -> list[Core]:
        return cores_of(usable_cpus())

    @cached_property
    def _gpus(self) -> int:
        with Sampler(SensorSettings(self._sysfs)) as sampler:
            sensed = {channel.name for channel in sampler.channels if channel.boundary == "gpu"}
        return len(sensed) or len(list(Path("/dev").glob("nvidia[0-9]*")))

    def place(self, allocation: Allocation) -> str:
        return ""

    def require(self, knob: str) -> None:
        status = self._knob(knob)
        if status.state == "absent":
            raise BadInput(f"this computer has no such control: {status.reason}")

    def refusal(self, knob: str) -> str | None:
        status = self._knob(knob)
        if status.state == "denied":
            return f"it is not permitted ({status.reason}); `joulefront doctor` shows the cure"
        return None

    @property
    def _launchers_may_bind(self) -> bool:
        # They bind by the machine's numbering, which would leave the CPUs that we were given.
        return self._shape.cpus == this_node().hardware_threads

    def to_paste(self, case: Case, launch_s: float | None) -> str:
        command = self._command(case)
        if 0 < (cards := case.layout.ranks * case.layout.gpus) < self._gpus:
            visible = os.environ.get(_CARDS) or ",".join(map(str, range(cards)))
            command.variables[_CARDS] = ",".join(visible.split(",")[:cards])
        return "\n".join([*self._preparations(case), *commands(command.knobs), str(command)])


class OnCluster(Target):
    """What its nodes can control shows only once a job has tried."""

    def __init__(self, site: Site, cluster: Cluster, seen: Mapping[str, list[Core]]) -> None:
        super().__init__(site)
        self.cluster = cluster
        self._seen = seen

    def title(self, device: str) -> str:
        pool = self.cluster.pools.get(device)
        return pool.title if pool else "the cluster" if self.cluster.submits else "this allocation"

    def most_nodes(self, device: str) -> int:
        return self.cluster.pools[device].nodes if device in self.cluster.pools else 0

    def shape(self, device: str) -> Shape:
        pool = self.cluster.pools.get(device)
        return Shape(pool.cpus, pool.cores, pool.gpus) if pool else Shape(0, 0, 0)

    def cores(self, device: str) -> list[Core]:
        """As the last job there found them. Until then: Slurm knows sockets, cores and threads."""
        if not (pool := self.cluster.pools.get(device)):
            return []
        smt = pool.cpus // pool.cores
        if seen := self._seen.get(self.place(Allocation(device, 1))):
            return seen[: pool.cores]
        return [
            Core(i * pool.sockets // pool.cores, 0, 0, list(range(i * smt, (i + 1) * smt)))
            for i in range(pool.cores)
        ]

    def place(self, allocation: Allocation) -> str:
        asked, pool = self.site.partition(allocation.device), self.cluster.pools[allocation.device]
        parts = (self.cluster.name, pool.partition, asked.constraint, asked.gpu_type)
        share = f"{pool.cpus} CPUs" * pool.is_shared  # its cores are not those of a whole node
        return "/".join(filter(None, [*parts, share]))

    def require(self, knob: str) -> None:
        pass

    def refusal(self, knob: str) -> str | None:
        return None

    def _launcher(self, case: Case) -> list[str]:
        """Even a serial program is a step: the runner itself may not be on the node."""
        return super()._launcher(case) or ["srun", "--mpi=none"]

    def to_paste(self, case: Case, launch_s: float | None) -> str:
        command, layout = self._command(case), case.layout
        longest_s = self.cluster.pools[layout.device].longest_s or math.inf
        minutes = int(min(1.5 * launch_s + 180, longest_s) / 60) if launch_s else None
        request = sbatch.request(self.site, self.cluster, [layout], minutes)
        on_each_node = f"srun --ntasks={layout.nodes} --ntasks-per-node=1 sh -c"
        knobs = [f"{on_each_node} {shlex.quote(line)}" for line in commands(command.knobs)]
        return sbatch.script(request, [*self._preparations(case), *knobs, str(command)])


def target_of(
    site: Site, cluster: Cluster | None, sysfs: Path, seen: Mapping[str, list[Core]] | None = None
) -> Target:
    """`seen` holds the cores that jobs have found, by place."""
    return OnCluster(site, cluster, seen or {}) if cluster else Computer(site, sysfs)
