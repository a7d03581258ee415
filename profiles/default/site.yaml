# This computer, or the Slurm allocation that a run is started in. Every key is optional.

# modules: [gcc, openmpi]
# Launchers by name, for a program's `mpi` key. Two names need no entry:
# `default` is joulefront's own MPI, and `system` is the mpiexec on your PATH.
# mpis:
#   intel: /opt/intel/oneapi/mpi/latest/bin/mpiexec
#   openmpi: /usr/bin/mpirun.openmpi --mca btl self,vader
