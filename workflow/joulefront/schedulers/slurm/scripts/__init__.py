"""Reads a user's batch script, and writes it again with another layout. It runs none of it.

Reference: rules, Batch scripts

`joulefront tune` reads directives as sbatch does, but does not see `SBATCH_*` variables. The
measuring jobs get your account, partition, QOS, constraint, reservation and licences, but not your
mail, output or dependency options. If the script asks for memory, they ask for 90% of a node's.

The launcher's options override the directives. The number of threads comes from the command, or
else `OMP_NUM_THREADS`, or else the CPUs of a task. The launch may be in a variable, a function or a
branch. A launcher that only runs a tool such as `hostname` or `gmx grompp` counts as preparation.

Everything that leads to the launch runs before each measurement, untimed, except `trap` and
commands that submit or change jobs. Sourced files are run but not read, so a launch or a count
inside one is not seen. On the login node, only `module` lines, plain assignments and set-up files
such as `GMXRC` are run, in order to find the program.

Thread counts such as `-ntomp 8` and `-pk omp 8`, and arguments such as `$SLURM_NTASKS`, follow the
layout. Other options keep a count fixed:

- `-parallel`, `-npme`, `-dd`, `-multidir`, `-partition`, `-nk` and LAMMPS's `processors` fix the
  ranks.
- `+ppn`, LAMMPS's `package omp`, and an ambiguous `-t 8` or `-j 8` fix the threads.
- `taskset`, `numactl -C` and `+pemap` fix both.
- `--nodelist` fixes the nodes.

A script is refused, with its line and the cause, if it:

- runs launches side by side, or is a heterogeneous or `--multi-prog` job;
- has another parallel launch before the one to tune;
- has several tasks and no launcher, or uses another launcher, such as `aprun`;
- starts the launcher through another program, as in `perf stat mpirun`;
- gives the launcher another folder, or options from a variable that it does not set;
- lets its ranks share only some of a node's GPUs.

Put a script's own arguments after its name. `${N:-4}` is read as 4 unless the script or your
environment sets `N`. A count such as `-np $(wc -l < hosts)` is taken to be the directives' tasks.
Without a cluster, a script that fits this computer is measured here.
"""
