# Launchers by name, for a program's `mpi` key. Two names need no entry:
# `default` is joulefront's own MPI, and `system` is the mpiexec on your PATH.
mpis: {}
#  intel: /opt/intel/oneapi/mpi/latest/bin/mpiexec
#  openmpi: /usr/bin/mpirun.openmpi --mca btl self,vader
