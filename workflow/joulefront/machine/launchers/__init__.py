"""The families of MPI launcher. A new one is a subclass of `Mpi`, in a file that is named here."""

from joulefront.machine.launchers import intel, mpich, openmpi, srun  # noqa: F401
from joulefront.machine.launchers.base import Mpi, Request

__all__ = ["COMMANDS", "FAMILIES", "Mpi", "Request"]

COMMANDS = ("mpiexec", "mpirun", "srun")  # the usual names of launchers
FAMILIES: list[type[Mpi]] = Mpi.__subclasses__()
