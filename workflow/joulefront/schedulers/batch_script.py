"""What a user's batch script says, in terms that belong to no scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from joulefront.machine.layout import Layout

Quantity = Literal["nodes", "ranks", "threads"]


@dataclass(frozen=True)
class StatedLayout:
    """The layout of a launch. What only the cluster can tell is None."""

    nodes: int | None = None
    ranks: int | None = None  # on all nodes together
    ranks_per_node: int | None = None
    threads: int | None = None
    cpus_per_rank: int | None = None  # as asked for, which may be more than the threads use
    gpus: int | None = 0  # of each rank, rounded up: ranks that share a GPU have 1
    gpus_per_node: int | None = None
    bind: str | None = None  # the nearest value of a program's `bind`, or "custom"
    cpu_mhz: float | None = None
    gpu_mhz: float | None = None


@dataclass(frozen=True)
class StatedCount:
    """A place, other than the launcher's options, that states or depends on the layout."""

    quantity: Quantity
    text: str  # such as `-ntomp 8`
    line: int
    can_vary: bool  # if not, the quantity must stay as it is
    offset: int = 0  # -1 for `+ppn 7` on 8 CPUs, which then needs at least 2 threads


@dataclass(frozen=True)
class LaunchLine:
    """The command that does a script's work, or a bare command line."""

    lines: tuple[int, int]  # the first and the last
    launcher: str | None  # such as `srun` or `/opt/mpi/bin/mpirun`
    options: tuple[str, ...]  # the launcher's, but for layout, binding, clocks and output
    binding_options: tuple[str, ...]
    assignments: Mapping[str, str]  # for this command only; each value is shell text
    command: str  # shell text: the program, its arguments, redirections and pipe
    program: str  # the start of `command`: only the program and its arguments
    words: tuple[str, ...]  # `program`, expanded. What cannot be told stays, as `${NAME}` does.
    needs_shell: bool  # if not, running `words` is the same as running `command`
    stdin: str | None  # the file after `<`
    stdout: str | None  # the file after `>` or `>>`, or in the launcher's option
    layout: StatedLayout
    counts: tuple[StatedCount, ...]
    command_template: str  # `command`, with {ranks} and {threads} for the counts that can vary
    program_template: str  # the same for `program`

    def can_vary(self, quantity: Quantity) -> bool:
        return all(count.can_vary for count in self.counts if count.quantity == quantity)


@dataclass(frozen=True)
class BatchScript(ABC):
    """A batch script with one launch chosen."""

    path: Path
    text: str  # as it is in the file, with its line ends and any byte order mark
    encoding: str  # `text.encode(encoding)` is the file; write `rewritten` in the same way
    name: str | None
    account: str | None
    partition: str | None
    qos: str | None
    constraint: str | None
    reservation: str | None
    gpu_type: str | None
    memory_mb: int | None  # of a node, where that can be told; 0 is all of it
    memory_per_cpu_mb: int | None
    submit_arguments: tuple[str, ...]  # what else a measuring job needs, the reservation included
    exclusive: bool
    wall_s: int | None
    is_login_shell: bool  # `#!/bin/bash -l`
    before: str  # the bash text that must run ahead of the launch
    before_template: str  # `before`, with {nodes}, {ranks} and {threads} for literal counts
    launch: LaunchLine
    variables: Mapping[str, str]  # those whose value at the launch can be told
    modules: tuple[str, ...]  # loaded at the launch
    folder: str | None  # of the launch: "." or below it, or absolute. None if it cannot be told.
    other_work: tuple[int, ...]  # lines of programs that also need wall time, but are not measured
    has_other_runs: bool  # other passes of a loop, launches or tasks of an array get the layout too
    timeout_s: float | None  # of a `timeout` around the launch; 0 if it cannot be told
    signal_lead_s: int  # how long ahead of its time limit the job is sent a signal
    notes: tuple[str, ...]  # sentences for the user, on what is measured differently

    @property
    def layout(self) -> StatedLayout:
        return self.launch.layout

    @abstractmethod
    def side_effects(self, rewritten: str) -> list[str]:
        """Sentences on the other lines that read a variable which has a new value in that text."""

    @abstractmethod
    def rewritten(
        self,
        layout: Layout,
        options: Sequence[str] | None = None,
        variables: Mapping[str, str] | None = None,
        wall_s: float | None = None,
        *,
        wrapper: Sequence[str] = (),
        arguments: Sequence[str] = (),
        node_gpus: int | None = None,
        node_memory_mb: int | None = None,
    ) -> str:
        """The same script, with another layout, binding, settings and wall time.

        `options` are the launcher's as they were measured, such as those of `Mpi.arguments`. A
        binding or a clock among them replaces the script's, which otherwise stays. `variables` are
        set for the launch. `wrapper` goes in front of the program, and `arguments` after it.
        `node_gpus` and `node_memory_mb` are what a node has, and limit what the script asks for.
        Raises BadInput, with the line and the cause, if the script cannot be changed rightly.
        """
