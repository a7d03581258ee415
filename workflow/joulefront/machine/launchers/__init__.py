"""The families of MPI launcher. A new one is a subclass of `Mpi`, in a file that is named here.

The subclass gives the launcher's banner and its arguments, and may give its binding and tuning.
"""

from joulefront.machine.launchers import intel, mpich, openmpi, pals, srun  # noqa: F401
from joulefront.machine.launchers.base import Mpi, Request

__all__ = ["COMMANDS", "FAMILIES", "OF_NO_LIBRARY", "Mpi", "Request"]

COMMANDS = ("mpiexec", "mpirun", "srun")  # the usual names of launchers
FAMILIES: list[type[Mpi]] = Mpi.__subclasses__()
OF_NO_LIBRARY = (Mpi.family, pals.Pals.family)  # the families that may start any library
