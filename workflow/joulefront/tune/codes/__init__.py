"""The codes whose input is understood. A new one is a module with `EXECUTABLE` and `read`.

Reference: rules, The length of a run

`joulefront tune` asks for `--steps` if the script may write the input, as `sed -i` does, or if the
run itself decides when it ends:

| Code | The length comes from | It is unknown with |
|---|---|---|
| GROMACS | `-nsteps` or the `.tpr`, and `-cpi` | a minimisation, `nsteps = -1`, `-rerun` |
| LAMMPS | all `run` commands | `fix halt`, `timer timeout` |
| NAMD | `run`, `minimize`, `numsteps` | a `run` in a loop |
| OpenFOAM | `system/controlDict` | `adjustTimeStep`, `residualControl`, `#include` |
| WRF | `namelist.input` | an adaptive time step, a digital filter |
| CP2K | `STEPS` of `&MD` | `WALLTIME`, `MAX_STEPS` |

LAMMPS must print at least 20 thermo rows. A long `-maxh` is cut to between 36 and 144 s while
tuning, and `--deadline` becomes the lowest acceptable `ns_per_day`. An unknown program is launched
whole if its first launch ends within 30 s.
"""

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
