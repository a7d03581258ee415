"""The MPIs on which the low-power library is tested and timed.

Beside joulefront's own, JOULEFRONT_TEST_MPIS may list folders that hold bin/mpicc and bin/mpiexec.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from joulefront.lowpower import environment, library_for
from joulefront.machine.mpi import identify, own_tool
from joulefront.native.build import build

# For MPICH. Its default between nodes is UCX, on which it hangs in the tests even by itself.
OVER_TCP = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp", "FI_TCP_IFACE": "lo"}
EACH_ITS_OWN_NODE = OVER_TCP | {"MPIR_CVAR_NOLOCAL": "1"}
_BOUND = {
    "openmpi": "--bind-to core",
    "mpich": "-bind-to core",
    "intel": "-genv I_MPI_PIN_CELL core",
}
_CROWDED = {"openmpi": "--oversubscribe --bind-to none", "intel": "-genv I_MPI_PIN 0"}


@dataclass(frozen=True)
class Installed:
    family: str
    launcher: Path

    @property
    def prefix(self) -> Path:
        return self.launcher.parents[1]

    @property
    def variables(self) -> dict[str, str]:
        """Intel's wheel is not told where it was installed. Conda's Open MPI has no compilers."""
        if self.family == "openmpi":
            return {"OMPI_CC": "gcc", "OMPI_FC": "gfortran"}
        if self.family != "intel":
            return {}
        path = f"{self.launcher.parent}:{os.environ['PATH']}"
        return {
            "I_MPI_ROOT": str(self.prefix),
            "PATH": path,
            "LD_LIBRARY_PATH": f"{self.prefix}/lib",
        }

    def env(self, variables: dict[str, str] | None = None) -> list[str]:
        given = self.variables | (variables or {})
        return ["env", *(f"{name}={value}" for name, value in given.items())]

    def compile(self, source: Path, *flags: str, tool: str = "mpicc", shared: bool = False) -> Path:
        compiler = [*self.env(), str(self.launcher.with_name(tool))]
        return build(source, flags, compiler=compiler, shared=shared)

    def mpiexec(self, ranks: int, *, bound: bool = False) -> list[str]:
        options = (_BOUND if bound else _CROWDED).get(self.family, "").split()
        root = ["--allow-run-as-root"] if self.family == "openmpi" else []
        return [*self.env(), str(self.launcher), *options, *root, "-n", str(ranks)]

    def under(
        self, policy: str, command: Sequence[object], profile: Path | None = None
    ) -> list[str]:
        """One rank's command as the runner starts it; the policy "stock" leaves it as it is."""
        words = list(map(str, command))
        if policy == "stock":
            return words
        library = _library(words[0], self)
        return [*self.env(environment(library, policy, profile)), *words]


@cache
def _library(program: str, mpi: Installed) -> Path:
    return library_for([program], str(mpi.launcher), os.environ | mpi.variables)


@cache
def installed() -> dict[str, Installed]:
    """By family. A further MPI of a family has its major version too, as in `openmpi5`."""
    prefixes = filter(None, os.environ.get("JOULEFRONT_TEST_MPIS", "").split(":"))
    launchers = [own_tool("mpiexec"), *(f"{prefix}/bin/mpiexec" for prefix in prefixes)]
    found: dict[str, Installed] = {}
    for launcher in filter(None, launchers):
        mpi = identify(launcher)
        name = mpi.family + mpi.version.partition(".")[0] * (mpi.family in found)
        found.setdefault(name, Installed(mpi.family, Path(launcher)))
    return found
