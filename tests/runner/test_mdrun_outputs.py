"""Running the real GROMACS job in the study's folder does not outdate the study."""

import pytest

from applications import gromacs, water_box
from joulefront.launch.command import Command
from joulefront.launch.file_trace import READ, FileTrace
from joulefront.launch.mdrun_outputs import old_outputs
from joulefront.machine import shell
from studies import ONCE

INPUTS = {"md.tpr", "table.xvg", "plumed.dat", "reference.pdb", "HILLS"}
NEVER_READ = {"md.gro", "#md.log.1#"}
READ_TO_CONTINUE = {"md.log", "md.cpt", "md.xtc", "md.edr", "md_pullx.xvg"}


@pytest.mark.parametrize(
    ("argv", "expected"),
    [
        (["gmx", "mdrun", "-deffnm", "md"], NEVER_READ | READ_TO_CONTINUE),
        (["numactl", "-l", "/opt/bin/mdrun_mpi"], NEVER_READ | READ_TO_CONTINUE),
        (shell.argv('$GMX -deffnm "$NAME" > out 2>&1'), NEVER_READ | READ_TO_CONTINUE),
        (["gmx", "mdrun", "-cpi"], NEVER_READ),
        (shell.argv("gmx mdrun ${RESTART}"), NEVER_READ),
        (["gmx", "mdrun", "-rerun", "md.xtc"], set()),
        (["gmx", "grompp", "-c", "md.gro", "-f", "mdrun.mdp"], set()),
        (["./mdrun.sh"], set()),
        (["bash", "-c", "gmx grompp -c md.gro; gmx mdrun"], set()),
        (shell.argv("gmx grompp -c md.gro && gmx mdrun"), set()),
        (shell.argv("gmx grompp -c md.gro\ngmx mdrun"), set()),
        (shell.argv("gmx mdrun $(cat options)"), set()),
    ],
)
def test_only_what_mdrun_cannot_have_read_is_set_aside(argv, expected):
    used = {f"/run/{name}": READ for name in INPUTS | NEVER_READ | READ_TO_CONTINUE}
    writer = FileTrace(written={"/run/#md_pullx.xvg.1#", "/run/md_pullx.xvg", "/run/HILLS"})
    environment = {"GMX": "gmx_mpi mdrun", "NAME": "md", "RESTART": "-cpi md.cpt"}
    found = old_outputs(Command(argv, {}), environment, [FileTrace(used), writer])
    assert found == {f"/run/{name}" for name in expected}


def test_a_wrapper_that_prepares_the_run_keeps_its_inputs():
    trace = FileTrace({"/run/md.mdp": READ, "/run/start.gro": READ})
    command = Command(["./prepare-and-run", "gmx", "mdrun"], {})
    assert old_outputs(command, {}, [trace]) == set()


def _statuses(study):
    return [row["status"] for row in study.measure()]


@pytest.mark.slow
def test_the_users_own_runs_outdate_only_the_launches_that_read_their_files(study):
    water_box(study, steps=20)
    own_run = ["mdrun", "-deffnm", "md", "-ntomp", "1"]
    gromacs(study, *own_run)
    run = f"gmx_mpi {' '.join(own_run)}"
    grompp = "gmx grompp -f md.mdp -c md.gro -o md.tpr -maxwarn 1"
    programs = {
        "afresh": {"run": run},
        "continued": {"run": f"{run} -cpi -nsteps 20"},
        "prepared": {"run": run, "before": grompp},
    }
    for program in programs.values():
        program |= {"ranks": 1, "threads": 1, "mpi": "system"}
    assert _statuses(study.configure(repeats=ONCE, programs=programs)) == ["ok"] * 3

    gromacs(study, *own_run, "-nsteps", "40")
    again = {row["case_id"]: row["status"] for row in study.measure()}
    by_program = {case["program"]: again.get(case["case_id"]) for case in study.rows("cases")}
    assert by_program == {"afresh": None, "continued": "ok", "prepared": "ok"}
