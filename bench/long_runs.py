"""Tune real runs of ten minutes by probes, and then make the recommended run in full.

It takes some 35 minutes, and needs Debian's LAMMPS and GROMACS with their mpiexec on PATH.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from bench import Figure
from joulefront.store.parquet import Row, read_table

_RUN_S = 720  # on the fastest case, so that a faster spell of the host still leaves ten minutes
_AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
_MELT = """newton ${newton}
units lj
lattice fcc 0.8442
region box block 0 12 0 12 0 12
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
thermo 100
restart 5000 melt.a melt.b
run ${n}
"""
_WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
_DYNAMICS = """integrator = md
dt = 0.002
nstxout-compressed = 5000
coulombtype = PME
rcoulomb = 0.9
rvdw = 0.9
tcoupl = v-rescale
tc-grps = system
tau-t = 0.1
ref-t = 300
gen-vel = yes
"""
_SLEEPER = """import sys, time
began = time.monotonic()
for step in range(1, 300_001):
    time.sleep(max(0, began + step * float(sys.argv[1]) - time.monotonic()))
    print("step", step)
"""


def _timed(folder: Path, script: str) -> float:
    start = time.perf_counter()
    environment = os.environ | _AS_ROOT
    subprocess.run(script, shell=True, cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def _tuned(folder: Path, program: dict[str, Any]) -> tuple[float, Row]:
    """The time of the whole pipeline, with its report, and the recommendation."""
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(yaml.safe_dump({"programs": {"p": program}}))
    tuning_s = _timed(folder, f"'{sys.executable}' -m joulefront run")
    (row,) = read_table(folder / "results/tables/recommendations.parquet").to_pylist()
    return tuning_s, row


def _real(name: str, folder: Path, program: dict[str, Any], fastest: str) -> Iterator[Figure]:
    """`fastest` is a command with `{}` for its steps, by which the run's length is chosen."""
    few_s, more_s = (_timed(folder, fastest.format(steps)) for steps in (1000, 6000))
    steps = round(_RUN_S * 5000 / (more_s - few_s), -3)
    tuning_s, row = _tuned(folder, program | {"steps": int(steps), "mpi": "system"})
    run_s = _timed(folder, row["command"])
    yield Figure(f"{name}: the full run, minutes", run_s / 60, at_least=10, note=row["label"])
    yield Figure(f"{name}: cases tried", row["cases_tried"], at_least=4)
    reach = (100 * (row[end] / run_s - 1) for end in ("time_low_s", "time_high_s"))
    note = "its interval: {:+.1f}% to {:+.1f}%".format(*reach)
    error = 100 * (row["time_s"] / run_s - 1)
    yield Figure(f"{name}: the projection's error, %", error, -10, 10, note)
    yield Figure(f"{name}: tuning over the full run", tuning_s / run_s, at_most=0.5)


def _lammps(folder: Path) -> Iterator[Figure]:
    (folder / "in.melt").write_text(_MELT)
    program = {
        "run": "lmp -in in.melt -var newton {newton} -var n {steps}",
        "ranks": [1, 2],
        "alternatives": {"newton": ["on", "off"]},
        "progress": "lammps",
    }
    fastest = "mpiexec -n 2 lmp -in in.melt -var newton on -var n {}"
    yield from _real("LAMMPS, stopped", folder, program, fastest)


def _gromacs(folder: Path) -> Iterator[Figure]:
    (folder / "topol.top").write_text(_WATER)
    (folder / "md.mdp").write_text(_DYNAMICS)
    _timed(folder, "gmx_mpi solvate -cs -box 4 -o water.gro -p topol.top")
    _timed(folder, "gmx_mpi grompp -f md.mdp -c water.gro -o md.tpr -maxwarn 1")
    program = {
        "run": "gmx_mpi mdrun -s md.tpr -nstlist {nstlist} -nsteps {steps}",
        "ranks": [1, 2],
        "alternatives": {"nstlist": [10, 40]},
    }
    fastest = "OMP_NUM_THREADS=1 mpiexec -n 2 gmx_mpi mdrun -s md.tpr -nstlist 40 -nsteps {}"
    yield from _real("GROMACS, with fewer steps", folder, program, fastest)


def _hundred_minutes(folder: Path) -> Iterator[Figure]:
    """Its steps keep to a schedule, so its length is known without running it."""
    (folder / "work.py").write_text(_SLEEPER)
    program = {
        "run": [sys.executable, "work.py", "{step_s}"],
        "alternatives": {"step_s": [0.024, 0.0202, 0.02, 0.04]},
        "steps": 300_000,
        "progress": r"step (?P<step>\d+)",
    }
    tuning_s, row = _tuned(folder, program)
    note = f"{row['cases_tried']} cases tried; {row['label']}"
    yield Figure("100 minutes of 20 ms steps: tuning, minutes", tuning_s / 60, at_most=5, note=note)
    error = 100 * (row["time_s"] / (300_000 * float(row["label"].rpartition("=")[2])) - 1)
    yield Figure("100 minutes of 20 ms steps: the projection's error, %", error, -10, 10)


def figures() -> Iterator[Figure]:
    for part, needs in ((_hundred_minutes, "sh"), (_lammps, "lmp"), (_gromacs, "gmx_mpi")):
        if not shutil.which(needs):
            print(f"{needs} is not installed, so its long run is left out", file=sys.stderr)
            continue
        with tempfile.TemporaryDirectory() as folder:
            yield from part(Path(folder))
