"""The interface of a scheduler: which nodes it has, how to hold them, and how to submit jobs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from joulefront.config.site import DEFAULT_MPI, Site
from joulefront.energy.knobs.base import KnobStatus
from joulefront.energy.sampler import SensorSettings
from joulefront.launch.command import Command
from joulefront.launch.node_group import Job, NodeGroup
from joulefront.machine.launchers import Request
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.machine.topology import Core
from joulefront.schedulers.accounting import Accountant


class Shape(NamedTuple):
    """What a launch may use of one node."""

    cpus: int
    cores: int
    gpus: int


@dataclass(frozen=True)
class Pool:
    """The nodes that the cases of one kind of device can have."""

    title: str  # for messages, such as "partition 'gpu'"
    nodes: int = 0
    cpus: int = 0  # this and the next three describe one node
    cores: int = 0
    gpus: int = 0
    sockets: int = 1
    longest_s: float | None = None  # the time limit of a measuring job
    longest_run_s: float | None = None  # that of any job, whatever `max_walltime` says
    partition: str = ""
    account: str | None = None
    is_shared: bool = False  # we hold only a part of each node

    @property
    def shape(self) -> Shape:
        return Shape(self.cpus, self.cores, self.gpus)


class WallTime(NamedTuple):
    """The time limit that a script asks for."""

    needed_s: float
    wanted_s: float  # with a reserve, which the partition's limit may cut

    @classmethod
    def of_launch(cls, time_s: float | None) -> "WallTime | None":
        return cls(time_s, 1.5 * time_s + 180) if time_s else None

    @classmethod
    def of_projection(cls, high_s: float) -> "WallTime":
        """The upper end has a reserve already. This adds one for the run's ending."""
        return cls(high_s, 1.1 * high_s + 300)


class JobRequest(NamedTuple):
    """Whole nodes on which each of the layouts fits. They share their device and node count."""

    layouts: Sequence[Layout]
    minutes: int | None


class Scheduler(ABC):
    """Only `pool`, `hold` and `script` are required. One that submits jobs needs the last part."""

    is_local: ClassVar[bool] = False  # launches run on the computer that plans the study
    serial_launcher: ClassVar[Sequence[str]] = ()  # starts a program without MPI on a node
    task_number: ClassVar[str] = "$PMI_RANK"  # in a shell, which of that launcher's tasks this is

    def __init__(
        self,
        name: str,
        site: Site,
        sysfs: Path,
        submits: bool = False,
        facts: dict[str, Any] | None = None,
    ) -> None:
        """Without `submits`, the study runs on the nodes that it was started on."""
        self.name, self.site, self.sysfs, self.submits = name, site, sysfs, submits
        self._stored = facts

    # Which nodes there are

    def survey(self) -> dict[str, Any]:
        """Ask the cluster about itself. Raises `Mistake` at a site key that it does not know."""
        return {}

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The survey is made once and stored with the study, so that all its jobs agree."""
        return self.survey() if self._stored is None else self._stored

    def saved(self) -> dict[str, Any] | None:
        """JSON data from which `restore` makes this scheduler again."""
        return {"scheduler": self.name, "submits": self.submits, **self.facts}

    @abstractmethod
    def pool(self, device: str) -> Pool:
        """`device` is cpu or gpu. The pool has no nodes if the cluster lacks that device."""

    def cores(self, device: str) -> list[Core]:
        """The cores of one node, as far as they are known before a job has run there."""
        pool = self.pool(device)
        smt = pool.cores and pool.cpus // pool.cores
        return [
            Core(i * pool.sockets // pool.cores, 0, 0, list(range(i * smt, (i + 1) * smt)))
            for i in range(pool.cores)
        ]

    def place(self, device: str) -> str:
        """A name that tells apart the machines that one results folder has been run on."""
        return self.name

    def knob_status(self, knob: str) -> KnobStatus | None:
        """None if only a job can find out whether the nodes have the knob."""
        return None

    # Starting programs on them

    @cached_property
    def launchers_may_bind(self) -> bool:
        return True

    def default_launcher(self, family: str | None) -> str | None:
        """What should start an MPI of this family, if not its own mpiexec."""
        return None

    @property
    def governor(self) -> str | None:
        """The governor that its launcher must name in order to fix a CPU's clock, if any."""
        return None

    def worker_command(self, layout: Layout) -> Command:
        """The launcher for unbound ranks of joulefront's own MPI, for `NodeGroup.placed`."""
        launcher = self.site.launcher_of(DEFAULT_MPI)
        if not self.site.launcher and (own := self.default_launcher(identify(launcher[0]).family)):
            launcher = Site(launcher=own).launcher_of(DEFAULT_MPI)
        mpi = identify(launcher[0])
        arguments = mpi.arguments(Request(layout, bind=False, crowded=True))
        return Command([], {}, launcher=[*launcher, *arguments], is_step=mpi.is_step)

    @abstractmethod
    def script(self, command: Command, preparations: Sequence[str], wall: WallTime | None) -> str:
        """What a user pastes to run the command after those lines."""

    def array_script(self, elements: int, gpus: int, minutes: int, lines: Sequence[str]) -> str:
        """A job array of whole nodes. Each runs `lines`, with JOULEFRONT_ELEMENT from 1 up."""
        raise NotImplementedError(f"{self.name} has no job arrays")

    # The job that we are in

    @classmethod
    def is_in_job(cls) -> bool:
        return False

    def current_job(self) -> Job | None:
        return None

    def restore_environment(self) -> None:  # noqa: B027
        """Set the variables that the scheduler's commands need and Snakemake has removed."""

    @abstractmethod
    def hold(
        self, settings: SensorSettings, nodes: int | Sequence[str]
    ) -> AbstractContextManager[NodeGroup]:
        """Start a monitor on the first so many nodes of the current job, or on the named ones."""

    def provenance(self) -> dict[str, str]:
        """Facts to record with each job."""
        return {}

    def accountant(self, job: Job) -> Accountant | None:
        """None if the scheduler keeps no account of the energy of each launch."""
        return None

    # Submitting jobs, which Snakemake's executor does

    fixed_resources: ClassVar[Mapping[str, object]] = {}  # those that all measuring jobs have
    resource_names: ClassVar[Sequence[str]] = ()  # the keys of `resources`
    cancel_command: ClassVar[str] = ""  # for messages; it takes job ids

    @property
    def job_start_s(self) -> float:
        """What a job costs before its first launch: two Snakemakes, the samplers and idle power."""
        return 20.0 if self.submits else 0.0

    def resources(self, request: JobRequest) -> Mapping[str, object]:
        """The request as the resources of a Snakemake rule."""
        return {}

    def try_request(self, request: JobRequest) -> None:  # noqa: B027
        """Raise `BadInput` if the scheduler would refuse the request."""

    def executor_settings(self, settings: Any, tag: str, folder: Path) -> Any:
        """The executor's settings, with `tag` in each job's name and the jobs' logs in `folder`."""
        return settings

    def unfinished_jobs(self, tag: str) -> list[str]:
        """The ids of this user's waiting and running jobs that have the tag in their name."""
        return []

    def cancel(self, ids: Sequence[str]) -> None:  # noqa: B027
        """Cancel these jobs."""
