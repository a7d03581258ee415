"""Helpers that many tests share."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from joulefront import cli
from joulefront.machine.mpi import identify, own_tool
from skips import NO_DATA

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("JOULEFRONT_TEST_DATA", ROOT.parent / "shared/data"))
# Most of an MPI's start goes into looking for networks and cards, which one node does not need.
QUICK_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "HWLOC_PLUGINS_PATH": os.devnull,
    "HWLOC_COMPONENTS": "-linuxio,-pci",
}
# MPICH 5.0 reads past a buffer of its own while it starts UCX. What any MPI does after its start,
# such as reading a halo, is still checked.
ASAN_OPTIONS = f"detect_leaks=0:suppressions='{Path(__file__).with_name('asan.supp')}'"


def missing(reason):
    """Skip for want of data or a tool; in CI, where all is installed, fail."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A file of the reference data, which belongs to other people and is not in the repository."""
    path = SHARED / relative
    if not path.exists():
        missing(f"{NO_DATA} at {path}")
    return path


def tool(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def installed_mpi(family):
    """Our own, or one of those that $JOULEFRONT_TEST_MPIS lists."""
    from bench.lowpower.mpis import installed

    return installed().get(family) or missing(f"JOULEFRONT_TEST_MPIS names no {family}")


def extra_mpi(family):
    """The prefix of that MPI."""
    return installed_mpi(family).prefix


def mpiexec(ranks):
    """The start of a command on that many ranks, whatever the number of free cores."""
    launcher = own_tool("mpiexec") or missing("no MPI is installed")
    crowded = ["--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"]
    options = crowded if identify(launcher).family == "openmpi" else []
    variables = (f"{name}={value}" for name, value in QUICK_MPI.items())
    return ["env", *variables, launcher, *options, "-n", str(ranks)]


def run(*command, env=None, timeout=300, **options):
    return subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, **(env or {})},
        **options,
    )


def refusal(main, arguments, environment, capsys):
    """The message with which a workload's `main` refuses bad input."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        for name, value in environment.items():
            patch.setenv(name, value)
        sys.exit(main(arguments))
    out, err = capsys.readouterr()
    assert (ended.value.code, out) == (2, "")
    return err


def joulefront_here(*arguments, cwd="."):
    """As `joulefront`, but in this process, which is a second sooner. For what launches nothing."""
    out, err, words = io.StringIO(), io.StringIO(), ["joulefront", *map(str, arguments)]
    with (
        mock.patch.object(sys, "argv", words),
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        cli.main()
    return subprocess.CompletedProcess(words, ended.value.code, out.getvalue(), err.getvalue())


def joulefront(*arguments, **options):
    return run(sys.executable, "-m", "joulefront", *arguments, **options)
