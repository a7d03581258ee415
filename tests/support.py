"""Helpers that many tests share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from joulefront.machine.mpi import identify, own_tool

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("JOULEFRONT_TEST_DATA", ROOT.parent / "shared/data"))


def missing(reason):
    """Skip for want of data or a tool; in CI, where all is installed, fail."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A file of the reference data, which belongs to other people and is not in the repository."""
    path = SHARED / relative
    if not path.exists():
        missing(f"no reference data at {path}")
    return path


def tool(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def extra_mpi(family):
    """The prefix of another MPI, among those that $JOULEFRONT_TEST_MPIS lists."""
    for prefix in filter(None, os.environ.get("JOULEFRONT_TEST_MPIS", "").split(":")):
        if identify(f"{prefix}/bin/mpiexec").family == family:
            return Path(prefix)
    return missing(f"JOULEFRONT_TEST_MPIS names no {family}")


def mpiexec(ranks):
    """The start of a command on that many ranks, whatever the number of cores."""
    launcher = own_tool("mpiexec") or missing("no MPI is installed")
    crowded = ["--oversubscribe", "--bind-to", "none"]
    return [
        launcher,
        *(crowded if identify(launcher).family == "openmpi" else []),
        "-n",
        str(ranks),
    ]


def run(*command, env=None, timeout=300, **options):
    return subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, **(env or {})},
        **options,
    )


def joulefront(*arguments, **options):
    return run(sys.executable, "-m", "joulefront", *arguments, **options)
