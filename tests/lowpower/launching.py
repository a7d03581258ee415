"""Build and start the test programs on each MPI."""

import sys
from pathlib import Path

import support

HERE = Path(__file__).parent
FAMILIES = ("openmpi", "mpich", "intel", "openmpi5")
LOWPOWER = (sys.executable, "-m", "joulefront.lowpower")
# Left to themselves, these MPIs spin through whole time slices where ranks share CPUs.
YIELDING = {
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "I_MPI_THREAD_YIELD": "3",
    "I_MPI_THREAD_SLEEP": "20",
}


def mix(mpi, large=None):
    """With large-count calls on Intel MPI, and without on the others, unless told otherwise."""
    large = mpi.family == "intel" if large is None else large
    return mpi.compile(HERE / "mix.c", "-pthread", *(["-DLARGE"] if large else []))


def launch(*command, env=None, **options):
    """`timeout` ends a hang through the launcher, so that no rank is left spinning."""
    variables = support.QUICK_MPI | (env or {})
    return support.run("timeout", "-k", 5, 90, *command, env=variables, **options)


def output(*command, **options):
    done = launch(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "joulefront:" not in done.stderr
    return done.stdout


def verdicts(text):
    """The operations of `mix each`, by what the early rank did in them."""
    found = {}
    for name, verdict in (line.split(maxsplit=1) for line in text.splitlines()):
        found.setdefault(verdict, []).append(name)
    return found
