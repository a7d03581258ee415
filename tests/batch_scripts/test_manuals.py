"""The scripts of two centres' manuals. The expected readings are model-labelled."""

import pytest

from bash_oracle import assert_same_launch
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from support import shared

FILLED = {"[budget code]": "t01", "<project>": "project_1", "<options>": "-x 1"}
# Name, the launch's first line, nodes, ranks, threads, GPUs a rank, minutes and program.
READINGS = """
archer2_castep_1 22 2 256 1 0 20 castep.mpi
archer2_cp2k_1 24 4 512 1 0 20 cp2k.psmp
archer2_cp2k_2 28 4 64 8 0 20 cp2k.psmp
archer2_gpu_1 15 1 1 1 1 20 ./my_gpu_program.x
archer2_gpu_2 25 ? 2 8 1 20 ./gpu-bind.sh
archer2_gpu_3 27 1 4 8 1 20 ./gpu-bind.sh
archer2_gromacs_1 21 4 512 1 0 20 gmx_mpi
archer2_gromacs_2 20 4 64 8 0 20 gmx_mpi
archer2_gromacs_3 17 1 1 8 1 20 gmx_mpi
archer2_lammps_1 19 4 512 1 0 20 lmp
archer2_namd_1 22 4 512 1 0 20 namd2
archer2_namd_2 25 4 128 4 0 20 namd2
archer2_openfoam_1 26 4 512 1 0 10 interFoam
archer2_openfoam_2 23 4 512 1 0 10 interFoam
archer2_qe_1 26 4 512 1 0 20 pw.x
archer2_scheduler_1 30 4 512 1 0 20 ./my_mpi_executable.x
archer2_scheduler_2 32 4 32 16 0 20 ./my_mixed_executable.x
archer2_scheduler_3 26 1 128 1 0 240 /path/to/exe
archer2_vasp_1 26 16 2048 1 0 20 vasp_std
csc_amber_1 16 1 1 1 1 10 pmemd.cuda
csc_amber_2 14 1 1 1 0 10 paramfit
csc_amber_3 13 1 1 1 1 10 pmemd.cuda
csc_cp2k_1 14 1 96 4 0 5 cp2k.psmp
csc_cp2k_2 20 1 64 4 1 10 cp2k.psmp
csc_cp2k_3 30 1 16 3 1 30 ./select_gpu
csc_example-job-scripts-mahti_1 9 10 1280 1 0 120 myprog
csc_example-job-scripts-mahti_2 9 100 12800 1 0 120 myprog
csc_example-job-scripts-mahti_3 13 100 1600 8 0 120 myprog
csc_example-job-scripts-puhti_1 9 1 1 1 0 120 myprog
csc_example-job-scripts-puhti_2 13 1 1 6 0 120 myprog
csc_example-job-scripts-puhti_3 9 ? 40 1 0 120 myprog
csc_example-job-scripts-roihu_1 11 1 1 1 0 30 myprog
csc_example-job-scripts-roihu_2 11 1 2 1 0 30 myprog
csc_example-job-scripts-roihu_3 20 1 1 4 0 30 myprog
csc_gromacs_1 16 1 192 1 0 15 gmx_mpi
csc_gromacs_2 19 1 192 2 0 15 gmx_mpi
csc_gromacs_3 21 1 1 72 1 15 gmx_mpi
csc_lammps_1 12 1 64 1 0 60 lmp
csc_lammps_2 15 1 64 6 0 60 lmp
csc_lammps_3 14 4 256 2 0 60 lmp
csc_namd_1 16 1 24 16 0 20 namd3
csc_namd_2 17 2 8 10 0 10 namd3
csc_namd_3 11 1 1 10 1 10 namd3
csc_pytorch_1 10 1 1 72 1 60 python3
csc_pytorch_2 11 1 1 10 1 60 python3
csc_pytorch_3 10 1 1 32 1 60 python3
"""
UNDERSTOOD = {name: rest for name, *rest in map(str.split, READINGS.strip().splitlines())}
SIDE_BY_SIDE = {4: 33, 5: 38, 6: 31, 7: 19, 8: 46}  # archer2_scheduler_N, and the line


def filled(name):
    text = shared(f"scripts/{name}.sbatch").read_text()
    for placeholder, value in FILLED.items():
        text = text.replace(placeholder, value)
    return text


def test_every_script_has_a_reading():
    names = {*UNDERSTOOD, *(f"archer2_scheduler_{number}" for number in SIDE_BY_SIDE)}
    assert {path.stem for path in shared("scripts").glob("*.sbatch")} == names


@pytest.mark.parametrize("name", UNDERSTOOD)
def test_a_script_is_read_measured_and_rewritten_as_bash_runs_it(name, read, bash):
    text = filled(name)
    script = read(text)
    layout, launch = script.layout, script.launch
    found = [launch.lines[0], layout.nodes, layout.ranks, layout.threads, layout.gpus]
    found += [script.wall_s // 60, launch.words[0]]
    assert ["?" if each is None else str(each) for each in found] == UNDERSTOOD[name]
    assert f"--account={script.account}" in text and f"--partition={script.partition}\n" in text

    launched, measured = bash.job(text, SLURM_ARRAY_TASK_ID="0")[-1], bash.measure(script)[-1]
    assert_same_launch(launched, measured)
    assert launched.threads == measured.threads
    assert measured.arguments == list(launch.words)
    if layout.nodes:
        same = Layout(layout.nodes, layout.ranks, layout.threads, layout.gpus)
        assert script.rewritten(same, wall_s=script.wall_s) == text

    ranks = 6 if launch.can_vary("ranks") else layout.ranks
    new = Layout(min(2, ranks), ranks, 5, layout.gpus)
    changed = script.rewritten(new, ["--cpus-per-task=5", "--cpu-bind=cores"], wall_s=4000)
    launched = bash.job(changed, SLURM_ARRAY_TASK_ID="0")[-1]
    assert_same_launch(launched, bash.measure(script, new)[-1])
    assert launched.threads == "5" and "--cpu-bind=cores" in launched.arguments
    again = read(changed)
    assert (again.layout.nodes, again.layout.ranks, again.wall_s) == (new.nodes, ranks, 4020)


@pytest.mark.parametrize(("number", "line"), SIDE_BY_SIDE.items())
def test_launches_that_share_the_job_are_refused(number, line, read):
    for named in (None, line):
        with pytest.raises(BadInput, match=f"line {line}: .* side by side"):
            read(filled(f"archer2_scheduler_{number}"), line=named)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("archer2_qe_1", r"line 13: fill in the placeholder `\[budget code\]`$"),
        (
            "csc_pytorch_1",
            "line 2: fill in the placeholder `<project>`, and `<options>` on line 10",
        ),
    ],
)
def test_placeholders_are_named(name, message, read):
    with pytest.raises(BadInput, match=message):
        read(shared(f"scripts/{name}.sbatch").read_text())
