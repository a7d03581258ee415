"""Which CPUs each rank of a node gets, and whether it got them.

Ranks take equal blocks of neighbouring cores, in order. A compact block is as wide as the rank's
threads. Spread blocks share out the whole node, and OpenMP spreads the threads within each.

The default is compact so that all launchers place alike: by themselves, srun and Intel MPI would
use both sockets first. `taskset` also binds within a cpuset on this computer, and binds a rank of
Open MPI that spans two sockets, which version 5 refuses to do. Where threads ran within their
rank's CPUs is not checked.

Reference: rules, Layouts and binding
With `layout`, a rank gets one core, a few, a cache group, a NUMA domain, a socket or the whole
node. With SMT, each is also tried on all hardware threads. Partly filled nodes are added while the
program has at most 36 cases. With `gpus`, the ranks double up to the node's cards. On a cluster the
first job reads the real topology, so an earlier dry run may miscount.

You can also list values of `bind` yourself:

- `compact` gives each rank the next `threads` cores, with `OMP_PROC_BIND=close`.
- `spread` gives each an equal share of the node, with `OMP_PROC_BIND=spread`.
- `compact-smt` and `spread-smt` do the same with hardware threads, and set `OMP_PLACES` to
  `threads` instead of `cores`.
- `none` allows all CPUs, with `OMP_PROC_BIND=false`.

Without `bind`, ranks are placed as for `compact` if the cores suffice, and these variables are left
alone. Open MPI, MPICH, Intel MPI, `srun` and Cray's PALS are given their own options, though PALS
has never been tested. Elsewhere `taskset` is used. A case gets a warning if its ranks report other
CPUs than were asked for.

Each rank sees only its own GPUs, assigned in rank order regardless of NUMA domain. If the program
must see them all, set `env: {CUDA_VISIBLE_DEVICES: "0,1,2,3"}`.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from joulefront.machine.layout import Layout
from joulefront.machine.topology import Core, format_cpu_list

DEFAULT = "default"  # compact, but OpenMP is left alone


@dataclass(frozen=True)
class Binding:
    style: str  # DEFAULT, compact or spread; with -smt, by hardware threads and not cores
    layout: Layout
    cores: list[Core]

    @property
    def uses_smt(self) -> bool:
        return self.style.endswith("-smt")

    @property
    def unit(self) -> str:
        """What a rank is bound to, by hwloc's name for it."""
        return "hwthread" if self.uses_smt else "core"

    @property
    def is_default(self) -> bool:
        return self.style == DEFAULT

    @property
    def _spreads(self) -> bool:
        return self.style.startswith("spread")

    @cached_property
    def _units(self) -> list[list[int]]:
        if self.uses_smt:
            return [[cpu] for core in self.cores for cpu in core.cpus]
        return [core.cpus for core in self.cores]

    def obstacle(self) -> str | None:
        if self.layout.cpus_per_node <= len(self._units):
            return None
        units = "hardware threads" if self.uses_smt else "cores"
        return (
            f"{self.layout} with bind={self.style} needs {self.layout.cpus_per_node} {units} a "
            f"node, and there are {len(self._units)}"
        )

    @property
    def width(self) -> int:
        """The cores, or hardware threads, of each rank."""
        layout = self.layout
        return len(self._units) // layout.ranks_per_node if self._spreads else layout.threads

    @cached_property
    def cpus(self) -> list[list[int]]:
        """The CPUs of each rank on a node."""
        starts = range(0, self.layout.ranks_per_node * self.width, self.width)
        blocks = (self._units[start : start + self.width] for start in starts)
        return [sorted(cpu for unit in block for cpu in unit) for block in blocks]

    @property
    def straddles_sockets(self) -> bool:
        socket = {cpu: core.socket for core in self.cores for cpu in core.cpus}
        return any(len({socket[cpu] for cpu in cpus}) > 1 for cpus in self.cpus)

    def variables(self) -> dict[str, str]:
        if self.is_default:
            return {}
        return {
            "OMP_PLACES": "threads" if self.uses_smt else "cores",
            "OMP_PROC_BIND": "spread" if self._spreads else "close",
        }

    def wrapper(self, local_rank: str) -> list[str]:
        """Binds each rank where no launcher can. `local_rank` is its number, in a shell."""
        lists = [format_cpu_list(cpus) for cpus in self.cpus]
        if len(lists) == 1:
            return ["taskset", "-c", *lists]
        own = f"own() {{ shift $(({local_rank} % $#)); cpus=$1; }}; own {' '.join(lists)}"
        return ["sh", "-c", f'{own}; exec taskset -c $cpus "$@"', "bind"]

    def doubts(self, reported: Iterable[tuple[str, list[int]]]) -> list[str]:
        """Warn if the ranks report other CPUs. One hardware thread may stand for its core."""
        first = {cpu: unit[0] for unit in self._units for cpu in unit}

        def units(blocks: list[list[int]]) -> list[list[int]]:
            return sorted(sorted({first.get(cpu, cpu) for cpu in cpus}) for cpus in blocks)

        by_host = defaultdict(list)
        for host, cpus in reported:
            by_host[host].append(cpus)
        for blocks in by_host.values():
            if units(blocks) != units(self.cpus):
                had, asked = _spelled(sorted(blocks)), _spelled(self.cpus)
                return [f"bind={self.style} was not enforced: ranks had CPUs {had}, not {asked}"]
        return []


def _spelled(blocks: list[list[int]]) -> str:
    return " | ".join([*map(format_cpu_list, blocks[:4]), *["..."] * (len(blocks) > 4)])
