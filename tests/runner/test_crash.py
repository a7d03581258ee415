"""A failure quotes the line that explains it.

The files in failures/ are output of GROMACS 2022, LAMMPS 2021, Open MPI 4.1, MPICH 5.0, GCC 12,
Python 3.11, glibc and bash, for programs and inputs that were made to fail.
"""

from pathlib import Path

import pytest

from joulefront.launch.crash import crash, explaining_line

FOLDER = Path(__file__).with_name("failures")
CAUSES = {
    "asan": "AddressSanitizer: heap-buffer-overflow /home/user/a.c:3 in main",
    "assert": "Assertion `c<3' failed",
    "bash": "nosuch: command not found",
    "bash-syntax": "syntax error near unexpected token",
    "bash-unbound": "X: unbound variable",
    "cxx": "std::runtime_error: no mesh",
    "gfortran-open": "Cannot open file 'no.dat': No such file or directory (line 5 of file f.f90)",
    "gfortran-segv": "invalid memory reference",
    "gfortran-stop": "ERROR STOP diverged",
    "gromacs-fatal": "Fatal error: gro file does not have the number of atoms on the second line",
    "gromacs-input": "File 'no.tpr' does not exist",
    "gromacs-segv": "Signal: Segmentation fault",
    "lammps": "ERROR: Unrecognized pair style 'nosuch'",
    "lammps-file": "Cannot open input script in.none",
    "loader": "libl.so: cannot open shared object file",
    "lsan": "4 byte(s) leaked",
    "mpich-abort": "mesh.dat has too few cells",
    "mpich-early": "(internal_Barrier) before initializing",
    "mpich-missing": "./nothing (No such file or directory)",
    "mpich-rank": "internal_Send: Invalid rank has value 9",
    "openmpi-abort": "mesh.dat has too few cells",
    "openmpi-early": "MPI_Barrier() function was called before MPI_INIT",
    "openmpi-init": "A requested component was not found",
    "openmpi-missing": "Executable: ./nothing",
    "openmpi-rank": "An error occurred in MPI_Send: MPI_ERR_RANK: invalid rank",
    "openmpi-segv": "Signal: Segmentation fault",
    "python": "ValueError: the mesh is empty",
    "python-exit": "StopIteration: no more",
    "ubsan": "signed integer overflow",
}
# Written after the messages in Slurm's programs.
SRUN = """srun: error: node1: tasks 0-1: Exited with exit code 1
srun: Terminating StepId=12.0
slurmstepd: error: *** STEP 12.0 ON node1 CANCELLED AT 2026-01-05T10:00:00 ***
srun: Job step aborted: Waiting up to 32 seconds for job step to finish.
srun: Force Terminated StepId=12.0
"""


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.stem)
def test_real_output_gives_its_cause(path):
    output = path.read_text()
    labelled = "".join(f" 0: {line}" for line in output.splitlines(keepends=True))
    harmless = "Warning: cannot pin threads\n0 errors\n"
    for form in (output, output.replace("\n", "\r\n"), harmless + output + SRUN, labelled):
        assert CAUSES[path.stem] in explaining_line(form)


@pytest.mark.parametrize(
    "cause",
    [
        "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=12.0.",
        "slurmstepd: error: execve(): ./solver: No such file or directory",
        "slurmstepd: error: *** STEP 1.0 ON n CANCELLED AT 2026-01-05T10:00 DUE TO TIME LIMIT ***",
        "srun: error: Unable to create step for job 12: More processors requested than permitted",
    ],
)
def test_slurms_cause_is_quoted_and_not_its_cleaning_up(cause):
    assert explaining_line(f"step 40, error = 1.5e-3\n{cause}\n{SRUN}") == cause


@pytest.mark.parametrize(
    "wrapper",
    [
        "Error: the run failed\n",
        'Traceback (most recent call last):\n  File "run.py", line 2, in <module>\n'
        "subprocess.CalledProcessError: Command 'gmx' returned non-zero exit status 1.\n",
    ],
)
def test_a_wrapper_does_not_hide_its_programs_cause(wrapper):
    output = (FOLDER / "gromacs-fatal.txt").read_text() + wrapper
    assert crash([1], output) == f"exit status 1: {CAUSES['gromacs-fatal']}"


def test_a_traceback_that_the_program_outlived_is_not_the_cause():
    output = (FOLDER / "python.txt").read_text() + "step\n" * 50 + "50%\rError: no mesh\n"
    assert explaining_line(output) == "Error: no mesh"
