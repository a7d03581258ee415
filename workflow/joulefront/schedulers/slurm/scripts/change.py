"""The change that is asked of a script, and the numbers that follow from it."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from joulefront.machine.layout import Layout
from joulefront.schedulers.batch_script import StatedLayout
from joulefront.schedulers.slurm.scripts.options import (
    BINDING,
    ParsedOption,
    last,
    mpirun_options,
    slurm_options,
)
from joulefront.schedulers.slurm.scripts.source import ScriptText
from joulefront.schedulers.slurm.scripts.words import computed


@dataclass(frozen=True)
class ScriptChange:
    """The arguments of `BatchScript.rewritten`."""

    layout: Layout
    options: Sequence[str]
    variables: Mapping[str, str]
    wall_s: float | None
    wrapper: Sequence[str]
    arguments: Sequence[str]
    node_gpus: int | None
    node_memory_mb: int | None


@dataclass(frozen=True)
class NewLayout:
    change: ScriptChange
    old: StatedLayout
    is_srun: bool

    @property
    def layout(self) -> Layout:
        return self.change.layout

    @cached_property
    def options(self) -> list[ParsedOption]:
        """The launcher's options, as they were measured."""
        words = [computed(word) for word in self.change.options]
        source = ScriptText(f"the options `{shlex.join(self.change.options)}`", "", has_lines=False)
        parsed = (
            slurm_options("srun", words, source) if self.is_srun else mpirun_options(words, source)
        )
        return parsed[0]

    @property
    def binding(self) -> list[ParsedOption]:
        return [option for option in self.options if option.name in BINDING]

    @property
    def per_node(self) -> int:
        return math.ceil(self.layout.ranks / self.layout.nodes)

    @property
    def keeps_node(self) -> bool:
        """Whether each node holds the same ranks and threads as before."""
        return (self.per_node, self.layout.threads) == (self.old.ranks_per_node, self.old.threads)

    @property
    def is_same(self) -> bool:
        old, new = self.old, self.layout
        counts = (new.nodes, new.ranks, new.gpus) == (old.nodes, old.ranks, old.gpus)
        return counts and self.keeps_node and not self.has_other_cpus

    @property
    def has_other_cpus(self) -> bool:
        return self.cpus != (self.old.cpus_per_rank or 1)

    @property
    def cpus(self) -> int:
        """The CPUs of a rank, which are more than its threads in a spread binding."""
        if (option := last(self.options, "cpus-per-task")) and option.value.number:
            return option.value.number
        for option in self.binding:
            _, mark, width = option.value.text.rpartition("=" if option.name == "map-by" else ":")
            if mark and width.isdigit():
                return int(width)
        if self.keeps_node and not self.binding:
            return self.old.cpus_per_rank or 1
        return self.layout.threads

    @property
    def gpus_per_node(self) -> int:
        old, wanted = self.old, self.layout.gpus * self.per_node
        if old.gpus_per_node and (self.per_node, self.layout.gpus) == (
            old.ranks_per_node,
            old.gpus,
        ):
            return old.gpus_per_node
        were_shared = old.gpus_per_node and old.gpus_per_node < (old.ranks_per_node or 0)
        return min(wanted, self.change.node_gpus or (were_shared and old.gpus_per_node) or wanted)

    def counts(self) -> dict[str, int]:
        """The number that each of these options must have, wherever it is stated."""
        return {
            "nodes": self.layout.nodes,
            "ntasks": self.layout.ranks,
            "ntasks-per-node": self.per_node,
            "cpus-per-task": self.cpus,
            "mincpus": self.per_node * self.cpus,
        }
