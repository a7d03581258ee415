"""HPE Cray's Parallel Application Launch Service, whose command is called mpiexec too."""

from joulefront.machine.binding import Binding
from joulefront.machine.launchers.base import Mpi, Request
from joulefront.machine.topology import format_cpu_list


class Pals(Mpi):
    family = "pals"
    banner = r"^(?:mpiexec|mpirun) version (\d\S*)"
    local_rank = "$PALS_LOCAL_RANKID"

    @staticmethod
    def arguments(request: Request) -> list[str]:
        """The CPUs are listed, since `--depth` counts hardware threads and knows no cores."""
        layout, bind = request.layout, request.bind
        cpus = ":".join(["list", *map(format_cpu_list, bind.cpus)]) if bind else "none"
        return ["-n", str(layout.ranks), "--ppn", str(layout.ranks_per_node), "--cpu-bind", cpus]

    def can_bind(self, binding: Binding) -> bool:
        return True
