"""Build the virtual environment, with one MPI for launcher, compiler and library.

Usage: python3 scripts/setup.py VENV [system|conda|wheel]
"""

import os
import shlex
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TWO_RANKS = "from mpi4py import MPI; assert MPI.COMM_WORLD.size == 2, 'ranks started apart'"


def call(*command: str | Path, **variables: str) -> None:
    words = [str(word) for word in command]
    if subprocess.run(words, env={**os.environ, **variables}).returncode:
        sys.exit(f"setup: this step failed: {shlex.join(words)}")


def outside(name: str, prefix: Path) -> str | None:
    """A program on PATH that is not in the environment being built."""
    folders = [folder for folder in os.get_exec_path() if Path(folder) != prefix / "bin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def conda_tool() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def choose_route(prefix: Path) -> str:
    if outside("mpicc", prefix) and (outside("mpiexec", prefix) or outside("srun", prefix)):
        return "system"
    return "conda" if conda_tool() else "wheel"


def install(prefix: Path, *arguments: str | Path, **variables: str) -> None:
    options = ["--quiet", "--compile-bytecode", "--python", str(prefix / "bin/python")]
    call(prefix / "bin/uv", "pip", "install", *options, *arguments, **variables)


def write_script(path: Path, body: str) -> None:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def forwarding(target: str | Path) -> str:
    """A script, not a link: MPI's tools find their own files by the name they are called with."""
    return f'exec {shlex.quote(str(target))} "$@"'


def adopt(prefix: Path, mpiexec: str, mpicc: str) -> None:
    """Make an MPI that lives elsewhere the environment's own, by these two scripts."""
    write_script(prefix / "bin/mpiexec", mpiexec)
    write_script(prefix / "bin/mpicc", mpicc)
    # mpi4py looks for lib/libmpi.so first. Ours is empty and depends on the real library.
    library = prefix / "lib/libmpi.so"
    source = prefix / "lib/libmpi.c"
    source.write_text("int joulefront_mpi_anchor;\n")
    call(prefix / "bin/mpicc", "-shared", "-fPIC", "-Wl,--no-as-needed", source, "-o", library)
    source.unlink()


def use_system(prefix: Path) -> None:
    launcher = outside("mpiexec", prefix) or outside("srun", prefix)
    compiler = outside("mpicc", prefix)
    if not (launcher and compiler):
        sys.exit("setup: MPI=system needs mpicc and mpiexec on PATH. Load your site's MPI module")
    adopt(prefix, forwarding(launcher), forwarding(compiler))
    load = [str(prefix / "bin/python"), "-c", "import mpi4py; mpi4py.rc(initialize=False)\n"]
    load[-1] += "from mpi4py import MPI"
    if subprocess.run(load, capture_output=True).returncode:
        print("setup: mpi4py's wheel does not fit this MPI; building it from source")
        version = "import mpi4py; print(mpi4py.__version__)"
        pinned = subprocess.check_output([load[0], "-c", version], text=True).strip()
        from_source = ["--reinstall", "--no-cache", "--no-binary", "mpi4py"]
        install(prefix, *from_source, f"mpi4py=={pinned}", MPICC=compiler)


def use_conda(prefix: Path) -> None:
    tool = conda_tool() or sys.exit("setup: MPI=conda needs micromamba, mamba or conda on PATH")
    home = prefix / "mpi"
    channel = ["--override-channels", "--channel", "conda-forge"]
    call(tool, "create", "--yes", "--quiet", "--prefix", home, *channel, "mpich>=4.3")
    # Its own mpicc needs conda's compiler, and cannot bear a space in the path.
    flags = shlex.join([f"-I{home}/include", f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-lmpi"])
    show = f'test "$1" = -show && exec echo "${{CC:-cc}}" {shlex.quote(flags)}'
    adopt(prefix, forwarding(home / "bin/mpiexec"), f'{show}\nexec ${{CC:-cc}} "$@" {flags}')


def use_wheel(prefix: Path) -> None:
    install(prefix, "--requirement", ROOT / "envs/mpich.txt")


def check_two_ranks(prefix: Path) -> None:
    """Warn only: a login node may forbid launches, and every launch checks this again."""
    anywhere = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    command = [str(prefix / "bin/mpiexec"), "-n", "2", str(prefix / "bin/python"), "-c", TWO_RANKS]
    try:
        subprocess.run(command, env={**os.environ, **anywhere}, timeout=60, check=True)
    except subprocess.SubprocessError:
        print("setup: warning: two ranks did not start here. MPI=conda or MPI=wheel may help")


ROUTES = {"system": use_system, "conda": use_conda, "wheel": use_wheel}


def main(folder: str, route: str = "") -> None:
    prefix = Path(folder).absolute()
    if route and route not in ROUTES:
        sys.exit(f"setup: MPI={route} is not one of {', '.join(ROUTES)}")
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("setup: Python 3.11 or later is needed. Name one: make PYTHON=python3.11")
    if not shutil.which(shlex.split(os.environ.get("CC") or "cc")[0]):
        sys.exit("setup: a C compiler is needed. Install gcc, or set CC")
    if prefix.exists() and any(prefix.iterdir()) and not (prefix / "pyvenv.cfg").exists():
        sys.exit(f"setup: {prefix} exists and is no virtual environment")
    route = route or choose_route(prefix)
    print(f"setup: building {folder} with the {route} MPI", flush=True)
    # From scratch, so that no file of another route is left.
    venv.create(prefix, clear=True, symlinks=True, with_pip=True)
    call(prefix / "bin/python", "-m", "pip", "install", "--quiet", "uv")
    install(prefix, "--requirement", ROOT / "envs/requirements.txt")
    install(prefix, "--no-deps", "--editable", ROOT)
    ROUTES[route](prefix)
    if outside("mpiexec", prefix) or route != "system":  # srun would queue a job
        check_two_ranks(prefix)
    (prefix / f"mpi-{route}").touch()
    (prefix / "ready").touch()


if __name__ == "__main__":
    main(*sys.argv[1:])
