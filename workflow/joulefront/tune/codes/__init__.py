"""The codes whose input is understood. A new one is a module with `EXECUTABLE` and `read`."""

import re
from dataclasses import replace
from pathlib import PurePath

from joulefront.tune.codes import cp2k, gromacs, lammps, namd, openfoam, wrf
from joulefront.tune.codes.base import ProgramCall, RunFacts

_CODES = (lammps, gromacs, namd, openfoam, wrf, cp2k)
# These start the program that they are given.
_STARTERS = re.compile(
    r"env|time|nice|numactl|taskset|stdbuf|singularity|apptainer|shifter|likwid-pin|hwloc-bind"
    r"|omplace|.*(select|bind|wrap|affinity).*"
)


def recognise(call: ProgramCall) -> RunFacts:
    """The facts are empty for a program that is none of these codes."""
    names = [PurePath(word).name for word in call.words]
    for start, name in enumerate(names if _STARTERS.fullmatch(names[0]) else names[:1]):
        for code in _CODES:
            if code.EXECUTABLE.fullmatch(name):
                facts: RunFacts | None = code.read(replace(call, start=start))
                return facts or RunFacts()
    return RunFacts()
