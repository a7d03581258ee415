"""Small inputs for Debian's GROMACS and LAMMPS."""

from support import run, tool

WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
DYNAMICS = """integrator = md
dt = 0.002
nsteps = {steps}
nstxout-compressed = 50
coulombtype = PME
rcoulomb = 0.8
rvdw = 0.8
"""
MELT = """units lj
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
include potential.in
fix 1 all nve
if "$(is_file(melt.final))" then "quit 3"
restart 50 melt.a melt.b
run 200
write_restart melt.final
"""


def gromacs(study, *arguments):
    done = run(tool("gmx_mpi"), *arguments, cwd=study.folder)
    assert done.returncode == 0, done.stderr[-2000:]


def water_box(study, steps):
    """Leaves md.tpr, and the files that it was made from."""
    study.write("topol.top", WATER)
    study.write("md.mdp", DYNAMICS.format(steps=steps))
    gromacs(study, "solvate", "-cs", "-box", "2.5", "-o", "water.gro", "-p", "topol.top")
    gromacs(study, "grompp", "-f", "md.mdp", "-c", "water.gro", "-o", "md.tpr", "-maxwarn", "1")


def melt(study):
    """in.melt fails if it finds the restart file of an earlier launch."""
    tool("lmp")
    study.write("in.melt", MELT)
    study.write("potential.in", "pair_style lj/cut 2.5\npair_coeff 1 1 1.0 1.0 2.5\n")
