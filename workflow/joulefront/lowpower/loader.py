"""Get the library into a rank.

Reference: commands, lowpower

`python -m joulefront.lowpower` takes the same options, and starts faster.

The policy `spin` waits as MPI normally does, and only counts and times the calls. The policy `dvfs`
keeps polling, at the core's lowest clock. It needs write access to cpufreq and cores of its own for
each rank, and cannot be combined with `cpu_mhz`. The clock is restored even if a rank is killed.
`dvfs` has not been tested on real hardware, and is not ranked where energy is modelled.

Blocking sends, receives, probes, waits and collectives are covered, on any communicator and from
any thread. The exceptions are neighbourhood collectives across nodes, collectives with spawned or
connected jobs, and programs that use only MPI sessions. One-sided access that needs its target's
help waits until the target wakes. Sanitizers and your own `LD_PRELOAD` keep working, as does
another PMPI tool that calls the `PMPI_` names.

All ranks must use the same policy. If one runs without the library, the job ends after 30 s, or
after `JOULEFRONT_WAIT_PATIENCE_S` seconds. A program that makes no MPI calls ends with the message
"nothing was intercepted", which in a study fails the launch. A script is assumed to use the MPI of
its launcher, or under `srun` that of the nearest `mpicc`.

Give `--profile` a new folder for each launch, and read it like this:

```python
from pathlib import Path
from joulefront.lowpower import read_profile

for rank in read_profile(Path("waits")).ranks:
    print(rank.rank, rank.host, rank.waiting_s, rank.calls["Allreduce"].count)
```

A rank has the fields of the table [`ranks`](tables.md#ranks). Each of its `calls` has a `count`,
`time_s` and `bytes`.
"""

import fcntl
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from joulefront.errors import BadInput, suggestion
from joulefront.lowpower.library import library_for

POLICIES = ("spin", "lowpower", "dvfs")
REAL_SYSFS = Path("/sys")
_LAUNCHERS = ("hydra_pmi_proxy", "orted", "orterun", "prted", "prterun", "mpiexec", "mpirun")


def _check(policy: str) -> None:
    if policy not in POLICIES:
        raise BadInput(f"there is no wait policy '{policy}'; {suggestion(policy, POLICIES)}")


def preloading(library: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    def appended(name: str, item: object) -> dict[str, str]:
        return {name: ":".join(filter(None, [inherited.get(name), str(item)]))}

    if set(":;") & set(str(library)):
        raise BadInput(f"Linux cannot preload {library}: set JOULEFRONT_CACHE to a plainer path")
    if " " in str(library):  # which LD_PRELOAD takes for a separator
        return appended("LD_PRELOAD", library.name) | appended("LD_LIBRARY_PATH", library.parent)
    return appended("LD_PRELOAD", library)


def _clock_record(sysfs: Path) -> dict[str, str]:
    """The library keeps the cpu_mhz knob's record, named for its own node's boot."""
    from joulefront.energy.knobs.cpu_mhz import CpuClock
    from joulefront.energy.knobs.originals import path_for

    sysfs = sysfs.resolve()
    if set('"\\') & set(str(sysfs)) or not str(sysfs).isprintable():
        raise BadInput(f"dvfs cannot use a sysfs root with quotes or backslashes: {sysfs}")
    record = path_for(CpuClock(sysfs))
    return {
        "JOULEFRONT_WAIT_SYSFS": str(sysfs),
        "JOULEFRONT_WAIT_RECORDS": str(record.parent),
        "JOULEFRONT_WAIT_RECORD_ENDING": record.name[record.name.index(CpuClock.name) :],
    }


def _clock_before(sysfs: Path) -> dict[str, str]:
    """What the cpu_mhz knob can tell of the requests that the library will overwrite."""
    from joulefront.energy.knobs.base import FAULTS
    from joulefront.energy.knobs.cpu_mhz import CpuClock

    try:
        has_none = CpuClock(sysfs.resolve()).has_no_ceiling()
    except FAULTS as error:
        return {"JOULEFRONT_WAIT_REFUSAL": str(error)}
    return {"JOULEFRONT_WAIT_NO_CEILING": "1"} if has_none else {}


def environment(
    library: Path,
    policy: str,
    profile: Path | None = None,
    *,
    sysfs: Path = REAL_SYSFS,
    inherited: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The variables to add to `inherited` in each rank. `profile` is a folder that exists."""
    _check(policy)
    return {
        **preloading(library, os.environ if inherited is None else inherited),
        "JOULEFRONT_WAIT": policy,
        **({"JOULEFRONT_WAIT_PROFILE": str(profile.absolute())} if profile else {}),
        **(_clock_record(sysfs) | _clock_before(sysfs) if policy == "dvfs" else {}),
    }


def _own_launcher() -> str | None:
    """The nearest ancestor that is a launcher, or its daemon on this node."""
    pid = os.getppid()
    try:
        while pid > 1:
            program = Path(f"/proc/{pid}/exe").readlink()
            if program.name.startswith(_LAUNCHERS):
                return str(program)
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        pass
    return None


def become(
    command: Sequence[str], policy: str, profile: Path | None = None, sysfs: Path = REAL_SYSFS
) -> NoReturn:
    """Replace this process with one rank's command."""
    _check(policy)
    if Path(command[0]).name.startswith(("mpiexec", "mpirun", "srun")):
        raise BadInput(f"put the launcher first: {command[0]} ... joulefront lowpower PROGRAM")
    library = library_for(command, _own_launcher())
    if profile:
        try:
            profile.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"cannot make the folder {profile}: {error.strerror}") from None
    variables = environment(library, policy, profile, sysfs=sysfs)
    # See profile.h. The number is high, since scripts redirect the low ones.
    witness = fcntl.fcntl(os.memfd_create("joulefront"), fcntl.F_DUPFD, 100)
    variables["JOULEFRONT_WAIT_WITNESS"] = f"{os.getpid()} {witness}"
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), os.environ | variables)
    except OSError as error:
        raise BadInput(f"cannot start {command[0]}: {error.strerror}") from None
