"""What a launcher is asked for, and what is assumed of one that is not known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from joulefront.machine.binding import Binding
from joulefront.machine.layout import Layout

Algorithms = Mapping[str, str]


@dataclass(frozen=True)
class Request:
    layout: Layout
    bind: Binding | Literal[False]
    crowded: bool = False  # more threads than CPUs
    variables: Sequence[str] = ()  # those that must reach the ranks
    clocks: Mapping[str, float] = field(default_factory=dict)  # MHz, by knob
    # The command is for a user, who runs it on just the layout's nodes. What then goes without
    # saying is left out.
    is_brief: bool = False
    governor: str | None = None  # under which the CPU's clock is fixed, if not the usual one

    @property
    def per_node_goes_unsaid(self) -> bool:
        return self.is_brief and self.layout.nodes == 1


@dataclass(frozen=True)
class Mpi:
    """A launcher, and the library that it comes with."""

    launcher: str  # an absolute path
    version: str = ""

    family: ClassVar[str] = "unknown"
    banner: ClassVar[str]  # matches what `--version` prints; its group is the version
    # A rank's number on its node, in a shell. One that counts on over the nodes will do.
    local_rank: ClassVar[str] = (
        "${OMPI_COMM_WORLD_LOCAL_RANK:-${MPI_LOCALRANKID:-${PALS_LOCAL_RANKID:-${PMI_RANK:?}}}}"
    )
    is_step: ClassVar[bool] = False  # it is a scheduler's, and starts any library as a job step
    labelling: ClassVar[Sequence[str]] = ()  # the options that put its rank before each line
    srun_plugin: ClassVar[str | None] = None  # through which srun can start the library
    clocks: ClassVar[Sequence[str]] = ()  # the knobs that the launcher turns
    # By collective, those to try. Each must work on any number of ranks.
    algorithms: ClassVar[Algorithms] = {}
    algorithms_between_nodes: ClassVar[Algorithms] = {}  # on one node they repeat another

    def __str__(self) -> str:
        return f"{self.family} {self.version}".strip()

    @property
    def locks_gpu_clocks(self) -> bool:
        """Whether it may fix a GPU's clock by a lock, which cannot be read back."""
        return False

    @staticmethod
    def arguments(request: Request) -> list[str]:
        return ["-n", str(request.layout.ranks)]

    def can_bind(self, binding: Binding) -> bool:
        """Whether the launcher can make this binding. If not, each rank binds itself."""
        return False

    def algorithm(self, call: str, name: str) -> dict[str, str]:
        """The variables that choose one of `algorithms`."""
        raise NotImplementedError

    def eager_limits(self, size: int, nodes: int) -> dict[str, str]:
        """The variables that make messages up to this size eager, on each transport in use."""
        return {}
