"""The length of a run, and what ties its layout, as each known code's input states them."""

import os
import re
import shlex

import pytest

from applications import gromacs, water_box
from joulefront.tune.codes import recognise
from joulefront.tune.codes.base import ProgramCall
from support import run, tool


@pytest.fixture
def facts(study, monkeypatch):
    monkeypatch.chdir(study.folder)

    def of(command, files=(), **call):
        for name, text in dict(files).items():
            study.write(name, text)
        return recognise(ProgramCall(shlex.split(command), variables=os.environ, **call))

    return of


BOX = """lattice sc 1
region box block 0 2 0 2 0 2
create_box 1 box
create_atoms 1 box
mass 1 1
"""
LAMMPS_INPUTS = {
    "several": "run 10 # run 99\nreset_timestep 0\nrun &\n  25\nrun 0\n",
    "variables": "variable n index 7\nvariable m equal 3*v_n+2^3\nrun $n\nrun ${m}\nrun $(v_m*2)\n",
    "timestep": "timestep 0.002\nvariable t equal round(0.1/dt)\nrun ${t}\n",
    "upto": "run 30\nrun 100 upto\nreset_timestep 90\nrun 100 upto post no\n",
    "include": "variable f string part.in\ninclude ${f}\nrun ${k}\n",
    "loop": "variable i loop 4\nlabel top\nrun $(v_i*10)\nnext i\njump SELF top\nrun 1\n",
    "if": 'variable a equal 2\nif "$a > 1" then "run 5" "run 6" else "run 70"\nquit\nrun 9\n',
    "print": 'print """\nrun 500\n"""\nprint "# run 7"\nrun 3\n',
}


@pytest.mark.parametrize("name", LAMMPS_INPUTS)
def test_lammps_takes_as_many_steps_as_were_counted(facts, study, name):
    files = {"in.lj": BOX + LAMMPS_INPUTS[name], "part.in": "variable k equal 12\nrun 2\n"}
    found = facts("lmp -in in.lj -var n 11", files)
    done = run(tool("lmp"), "-in", "in.lj", "-var", "n", "11", cwd=study.folder)
    assert done.returncode == 0, done.stdout
    log = (study.folder / "log.lammps").read_text()
    assert found.steps == sum(map(int, re.findall(r"procs for (\d+) steps", log)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fix 2 all halt 10 v_x > 1\nrun 100", "line 1: `fix halt`"),
        ("timer timeout 0:10:00\nrun 100", "timer timeout"),
        ("read_restart a\nrun 100 upto", "line 2: `run upto`"),
        ("variable n equal atoms*2\nrun $n", "no plain number"),
        ('label a\nrun 10\nif "$(temp) > 1" then "jump SELF a"', "only the run knows"),
        ('variable n equal 5\nif "$(pe) > 1" then "variable n equal 9"\nrun $n', "no plain"),
        ("include missing.in\nrun 5", "missing.in is not there"),
        ("include in.lj", "includes itself"),
        ("minimize 0 1e-8 100 1000", "no `run`"),
        ("run $(__import__('os').getpid())", "no plain number"),
    ],
)
def test_a_length_that_lammps_decides_as_it_runs_is_not_guessed(facts, text, cause):
    found = facts("lmp_mpi -i in.lj", {"in.lj": text})
    assert (found.code, found.steps) == ("lammps", None)
    assert cause in found.steps_source


def test_lammps_has_threads_only_with_a_package_for_them(facts):
    files = {"in.lj": "\ufeffthermo 10\r\nrun 5000\r\n", "in.grid": "processors 2 * 1\nrun 5000"}
    plain = facts("numactl -l lmp", files, stdin="in.lj")
    assert (plain.steps, plain.uses_threads, plain.lacks_progress) == (5000, False, "")
    threaded = facts("lmp -in in.lj -sf omp -pk omp 4")
    assert (threaded.uses_threads, threaded.threads) == (True, 4)
    silent = facts("lmp -in in.grid")
    assert "processors" in silent.keeps_ranks
    assert "thermo 1" in silent.lacks_progress
    assert not facts("cat lmp").code


def test_gromacs_runs_are_read_from_their_tpr_and_checkpoint(facts, study):
    water_box(study, 5000)
    assert facts("gmx_mpi mdrun -s md").steps == 5000
    assert facts("gmx_mpi mdrun -deffnm md -cpi").steps == 5000
    gromacs(study, "mdrun", "-deffnm", "md", "-nsteps", "20", "-ntomp", "1")
    assert facts("gmx_mpi mdrun -deffnm md -cpi").steps == 4980
    assert facts("gmx_mpi mdrun -deffnm md -cpi md.cpt --nsteps 70").steps == 70
    timed = facts("gmx_mpi mdrun -deffnm md -maxh 0.5 -ntomp 2 -npme 1")
    assert (timed.stops_after_s, timed.work) == (1800, pytest.approx(0.01))
    assert (timed.threads, timed.uses_mpi) == (2, True)
    assert "-npme" in timed.keeps_ranks
    assert "topol.tpr is not there" in facts("gmx_mpi mdrun").steps_source
    assert "without end" in facts("gmx_mpi mdrun -s md -nsteps -1").steps_source
    assert not facts("gmx_mpi grompp").code


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("firsttimestep 100\nNumSteps 500 ;# in all", 400),
        ("set n 250\nnumsteps 90000\nminimize 10\nrun [expr {$n * 3 / 4}]", 197),
        ("source more.conf\nif {0} {\n run 5\n}\nif {1} {\n run 7\n}", 27),
        ("for {set i 0} {$i < 3} {incr i} {\n run 100\n}\nrun 5", None),
        ("set n 5\nif {$x} { set n 6 }\nrun $n", None),
    ],
)
def test_namd(facts, text, steps):
    files = {"case/a.namd": text, "case/more.conf": "run 20"}
    found = facts("namd3 +setcpuaffinity +ppn 7 case/a.namd", files)
    assert (found.steps, found.threads, bool(found.keeps_threads)) == (steps, 8, True)


CONTROL = """FoamFile { version 2.0; }
startFrom latestTime; startTime 0; stopAt endTime;
endTime 0.5; // endTime 9;
deltaT 5e-04;
functions { probe { endTime 7; } }
"""


def test_openfoam_goes_on_from_its_decomposed_case(facts):
    files = {"system/controlDict": CONTROL, "system/decomposeParDict": "numberOfSubdomains 8;"}
    found = facts("icoFoam -parallel", files | {"processor0/0.1/U": "", "0/U": ""})
    assert (found.steps, found.ranks, bool(found.keeps_ranks)) == (800, 8, True)
    assert (facts("icoFoam").steps, facts("icoFoam").uses_mpi) == (1000, False)
    adjusted = {"system/controlDict": CONTROL + "adjustTimeStep yes;"}
    assert "adjustTimeStep" in facts("interFoam", adjusted).steps_source
    steady = {"system/controlDict": CONTROL, "system/fvSolution": "SIMPLE{residualControl{p 1;}}"}
    assert "converged" in facts("simpleFoam", steady).steps_source


DATES = """&time_control
 run_days = 0, run_hours = {hours},
 start_year = 2*2019, start_month = 09, 09, start_day = 04, 04, start_hour = 12, 18,
 end_year = 2019, end_month = 09, end_day = 06, end_hour = 00, ! end_hour = 9
/
&domains
 time_step = 22, time_step_fract_num = 1, time_step_fract_den = 2, {more}
/
"""


@pytest.mark.parametrize(
    ("hours", "more", "steps"),
    [(3, "", 480), (0, "", 5760), (3, "use_adaptive_time_step = .TRUE.", None)],
)
def test_wrf(facts, hours, more, steps):
    assert (
        facts("./wrf.exe", {"namelist.input": DATES.format(hours=hours, more=more)}).steps == steps
    )


def test_cp2k_counts_only_the_steps_of_molecular_dynamics(facts):
    motion = "&MOTION\n &MD\n  steps ${N} # many\n  &PRINT\n   STEPS 3\n  &END\n &END MD\n&END\n"
    text = "@SET N 40\n@IF ${N} == 1\n@SET N 2\n@ENDIF\n&GLOBAL\n RUN_TYPE MD\n&END\n@INCLUDE 'm'\n"
    assert facts("cp2k.psmp -o out a.inp", {"a.inp": text, "m": motion}).steps == 40
    found = facts("cp2k.popt -i b.inp", {"b.inp": text.replace("MD", "GEO_OPT")})
    assert (found.steps, found.uses_threads) == (None, False)
