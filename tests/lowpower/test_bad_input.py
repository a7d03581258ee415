"""Bad input gets a message: never a hang, and never a run that silently saves nothing."""

import subprocess
import sys

import pytest

import support
from joulefront.errors import BadInput
from joulefront.lowpower import environment, library_for, read_profile
from joulefront.machine.mpi import own_tool
from lowpower.launching import FAMILIES, LOWPOWER, YIELDING, launch, mix, output
from support import installed_mpi


def compiled(folder, source, *flags, compiler=("cc",)):
    program = folder / "program"
    subprocess.run(
        [*compiler, "-xc", "-", "-o", program, *flags], input=source, text=True, check=True
    )
    return program


def script(folder, text):
    path = folder / "run.sh"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("families", [FAMILIES[:2], FAMILIES[1::-1]])
def test_a_library_for_another_mpi_says_so_and_changes_no_result(families, tmp_path):
    used, other = map(installed_mpi, families)
    variables = environment(library_for([str(mix(other))]), "lowpower", tmp_path)
    command = [mix(used), "random", 1, 100, 1, 0]
    done = launch(*used.mpiexec(2), *used.env(variables), *command, env=YIELDING)
    assert (done.returncode, done.stdout) == (0, output(*used.mpiexec(2), *command, env=YIELDING))
    assert done.stderr.count("built for another MPI") == 2
    assert not read_profile(tmp_path).intercepted


def test_the_program_decides_the_mpi_and_a_script_leaves_it_to_the_launcher(
    open_mpi, mpich, tmp_path
):
    for_mpich, for_open_mpi = (library_for([str(mix(mpi))]) for mpi in (mpich, open_mpi))
    assert for_mpich != for_open_mpi
    assert library_for(["nice", "-n", "1", str(mix(mpich))], str(open_mpi.launcher)) == for_mpich
    wrapper = [str(script(tmp_path, "true"))]
    assert library_for(wrapper, str(mpich.launcher)) == for_mpich
    assert library_for(wrapper, str(open_mpi.launcher)) == for_open_mpi


@pytest.mark.slow
@pytest.mark.parametrize("command", [["sh", "-c", "./app"], ["env", sys.executable, "app.py"]])
def test_under_srun_an_mpi_beside_it_or_the_shell_is_not_taken_for_ours(command, tmp_path):
    for folder in ("bin", "include"):
        (tmp_path / folder).mkdir()
    (tmp_path / "include/mpi.h").write_text("#error this is the header of another MPI\n")
    for name in ("srun", command[0]):
        script(tmp_path, "echo slurm 22.05").rename(tmp_path / "bin" / name)
    ours = library_for([sys.executable], own_tool("mpiexec"))
    assert library_for(command, "srun", {"PATH": str(tmp_path / "bin")}) == ours


def test_an_mpi_without_its_header(mpich, tmp_path, monkeypatch):
    (tmp_path / "mpi/lib").mkdir(parents=True)
    source = "int PMPI_Init(void) { return 0; }"
    compiled(tmp_path, source, "-shared").rename(tmp_path / "mpi/lib/libmpi.so.12")
    flags = [f"-L{tmp_path}/mpi/lib", "-l:libmpi.so.12"]
    program = compiled(tmp_path, "int PMPI_Init(); int main() { return PMPI_Init(); }", *flags)
    with pytest.raises(BadInput, match=r"needs libmpi\.so\.12, which is not found"):
        library_for([str(program)], variables={})
    monkeypatch.setattr("joulefront.lowpower.library._usual_places", list)
    with pytest.raises(BadInput, match=r"cannot find the mpi\.h of .*libmpi\.so\.12"):
        library_for([str(program)], variables={"LD_LIBRARY_PATH": f"{tmp_path}/mpi/lib"})


@pytest.mark.slow
def test_differing_policies(mpi):
    program = mix(mpi)
    first, second = (mpi.under(policy, [program, "errors"]) for policy in ("spin", "lowpower"))
    done = launch(*mpi.mpiexec(1), *first, ":", "-n", 1, *second)
    assert done.returncode == 2
    assert done.stderr.count("differing policies (1 spin, 1 lowpower, 0 dvfs)") == 1


def test_a_rank_without_the_library(mpi):
    command = [mix(mpi), "each", 1]
    ranks = [*mpi.mpiexec(1), *mpi.under("lowpower", command), ":", "-n", 1, *command]
    done = launch(*ranks, env={"JOULEFRONT_WAIT_PATIENCE_S": "0.1"})
    assert done.returncode not in (0, 124)
    assert "Every rank must run under" in done.stderr


@pytest.mark.parametrize("flags", [["-static"], []])
def test_a_statically_linked_mpi(flags, tmp_path):
    """None of the MPIs here comes as an archive, so a few functions stand in for one."""
    source = "int PMPI_Init() {} int MPI_Comm_create_keyval() {} int main() { return 0; }"
    done = support.run(*LOWPOWER, compiled(tmp_path, source, *flags))
    assert done.returncode == 2
    assert "statically linked" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--policy", "low-power", "true"], "did you mean 'lowpower'?"),
        (["./nothing"], "no such executable"),
        (["mpiexec", "-n", "2", "true"], "put the launcher first"),
        (["--profile", "/dev/null/folder", "true"], "cannot make the folder"),
    ],
)
def test_bad_arguments(arguments, message):
    done = support.run(*LOWPOWER, *arguments)
    assert done.returncode == 2
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("command", [["ls", "/"], ["sh", "-c", "ls /; exit 3"]])
def test_a_program_without_mpi_runs_and_is_told_so(command, tmp_path):
    plain, done = support.run(*command), support.run(*LOWPOWER, "--profile", tmp_path, *command)
    assert (done.returncode, done.stdout) == (plain.returncode, plain.stdout)
    assert done.stderr.count("nothing was intercepted") == 1
    profile = read_profile(tmp_path)
    assert not profile.intercepted and not profile.complete


def test_a_program_that_only_starts_mpi_is_told_so(mpich):
    done = launch(*mpich.mpiexec(2), *LOWPOWER, mix(mpich), "nothing")
    assert done.returncode == 0
    assert done.stderr.count("nothing was intercepted") == 1


def test_ranks_in_a_script_build_once_in_a_cache_with_a_space(mpich, tmp_path):
    builds, built = tmp_path / "builds", library_for([str(mix(mpich))])
    slow_compiler = f'echo >> {builds}; sleep 0.5; cp "{built}" "$3"'  # SOURCE -o TARGET
    counting = script(tmp_path, f'[ "$1" = --version ] && exit; {slow_compiler}')
    variables = {"JOULEFRONT_CACHE": str(tmp_path / "my cache"), "CC": str(counting)}
    rank = [*LOWPOWER, "--profile", tmp_path, "sh", "-c", f"ls; {mix(mpich)} errors; ls"]
    output(*mpich.mpiexec(2), *rank, env=variables)  # which allows no "nothing was intercepted"
    assert read_profile(tmp_path).complete
    assert builds.read_text() == "\n"


def test_the_command_passes_its_options_on_and_keeps_default_signals():
    arguments = ["--policy", "spin", "grep", "--no-filename", "SigIgn", "/proc/self/status"]
    ignored = int(support.joulefront("lowpower", *arguments).stdout.split()[1], 16)
    assert not ignored >> 13 - 1 & 1  # SIGPIPE, which Python ignores


def test_a_damaged_profile(tmp_path):
    (tmp_path / "node.1.0.waits").write_text('{"rank": 0')
    with pytest.raises(BadInput, match=r"node\.1\.0\.waits"):
        read_profile(tmp_path)
