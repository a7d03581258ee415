"""What this machine can measure and control, and how to get the rest.

Reference: commands, doctor

Without `--verify`, it builds an OpenMP program, starts two MPI ranks and reads the sensors, and
exits with 0 whatever it finds. A tool that is installed but fails is called `broken`. The
permissions in the lines for an administrator last across reboots.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from joulefront.energy.account import Energy, account
from joulefront.energy.channel import MODELLED
from joulefront.energy.flags import SHORT
from joulefront.energy.knobs.control import KNOBS, Controls, recover
from joulefront.energy.marks import WHOLE_LAUNCH, Region
from joulefront.energy.model import known_tdp_w, load_calibration, model_for
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.energy.sensors.base import ABSENT, OK, describe
from joulefront.energy.totals import Total, best, covers_gpu, totals
from joulefront.energy.trace import Trace
from joulefront.errors import BadInput, JoulefrontError
from joulefront.machine.launchers import Request
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify, own_tool, system_launcher
from joulefront.machine.topology import Node, this_node, usable_cpus
from joulefront.native.build import build, c_compiler, compiler_version, tuned_flags
from joulefront.units import counted

BROKEN = "broken"  # a tool that is there, and does not work

_SAMPLE_S = 0.4
_TIMEOUT_S = 30
_OPENMP_SOURCE = Path(__file__).with_name("doctor_openmp.c")
_PRINT_LIBRARY = (
    "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI;"
    " name, version = MPI.get_vendor(); print(name, '.'.join(map(str, version)))"
)
_PRINT_WORLD = "from mpi4py import MPI; print(f'<world {MPI.COMM_WORLD.size}>')"
_GET_MPI = "load your MPI's module, or install joulefront[mpich]"


@dataclass(frozen=True)
class DoctorCheck:
    name: str
    state: str  # "ok", "denied", "absent" or "broken"
    reason: str  # if ok, what was found
    fix: str = ""  # a line for an administrator
    low: float | None = None  # a knob's range
    high: float | None = None
    unit: str = ""


@dataclass(frozen=True)
class Outlook:
    """The energy that a study here would report."""

    method: str
    boundary: str
    source: str
    assumptions: str = ""  # the model's


@dataclass(frozen=True)
class DoctorReport:
    host: str
    node: Node
    usable_cpus: int
    recovered: list[str]
    tools: list[DoctorCheck]
    sensors: list[DoctorCheck]
    knobs: list[DoctorCheck]
    energy: Outlook
    gpu_energy: Outlook | None  # for work on a GPU, where a sensor covers one
    doubts: list[str]  # sensors that can be read, but gave no energy


def _output(*command: str | Path, **variables: str) -> str:
    """What a command prints; if it fails or hangs, an error with its last words."""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        env=os.environ | variables,
        start_new_session=True,
    ) as child:
        try:
            output, errors = child.communicate(timeout=_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            raise JoulefrontError(f"no answer within {_TIMEOUT_S} s") from None
        finally:
            if child.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
    if child.returncode:
        raise JoulefrontError(_complaint(errors) or f"exit status {child.returncode}")
    return output.strip()


def _complaint(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if any(map(str.isalpha, line))]
    named = [line for line in lines if "error:" in line.lower()]
    return (named[-1:] or lines or [""])[0][:200]


def compiler_checks() -> list[DoctorCheck]:
    try:
        compiler = c_compiler()
    except JoulefrontError as error:
        return [
            DoctorCheck("C compiler", ABSENT, str(error)),
            DoctorCheck("OpenMP", ABSENT, "no C compiler"),
        ]
    try:
        _output(build(_OPENMP_SOURCE))
    except (JoulefrontError, OSError) as error:
        broken = DoctorCheck("C compiler", BROKEN, _complaint(describe(error)))
        return [broken, DoctorCheck("OpenMP", ABSENT, "no working C compiler")]
    found = DoctorCheck("C compiler", OK, compiler_version(compiler) or compiler[0])
    try:
        threads = _output(build(_OPENMP_SOURCE, tuned_flags()), OMP_DYNAMIC="false")
    except (JoulefrontError, OSError) as error:
        advice = "set CC to gcc, or install clang's libomp"
        return [found, DoctorCheck("OpenMP", ABSENT, f"{_complaint(describe(error))}; {advice}")]
    if threads != "2":
        return [found, DoctorCheck("OpenMP", BROKEN, f"a team of 2 threads had {threads}")]
    return [found, DoctorCheck("OpenMP", OK, "a team of 2 threads ran")]


def _mpi_match(launcher: str) -> DoctorCheck:
    """Only a launch can tell: a foreign launcher starts separate one-rank jobs, and exits 0."""
    arguments = identify(launcher).arguments(Request(Layout(ranks=2), bind=False))
    try:
        output = _output(launcher, *arguments, sys.executable, "-c", _PRINT_WORLD)
    except (JoulefrontError, OSError) as error:
        return DoctorCheck("MPI launch", BROKEN, f"2 ranks did not start: {describe(error)}")
    if output.count("<world 2>") == 2:
        return DoctorCheck("MPI launch", OK, "launcher and library match: 2 ranks ran as one job")
    reason = "2 ranks did not run as one job; use the launcher of the library's own MPI"
    return DoctorCheck("MPI launch", BROKEN, reason)


def mpi_checks() -> list[DoctorCheck]:
    try:
        library = DoctorCheck("MPI library", OK, _output(sys.executable, "-c", _PRINT_LIBRARY))
    except JoulefrontError as error:
        library = DoctorCheck("MPI library", ABSENT, f"{error}; {_GET_MPI}")
    launcher = own_tool("mpiexec")
    if not launcher:
        return [DoctorCheck("MPI launcher", ABSENT, f"no mpiexec on PATH; {_GET_MPI}"), library]
    found = f"{identify(launcher)} at {launcher}"
    if (system := system_launcher()) and str(identify(system)) != str(identify(launcher)):
        found += f"; the machine's own is {identify(system)} at {system}"
    checks = [DoctorCheck("MPI launcher", OK, found), library]
    return [*checks, _mpi_match(launcher)] if library.state == OK else checks


def _as_in_a_study(trace: Trace, readable: set[str]) -> list[Energy]:
    """The energy rows of a short sample. A sensor too slow for it passes if it can be read."""
    moment = Region(WHOLE_LAUNCH, ((trace.start, trace.end),), None)
    rows = []
    for series, row in zip(trace.series, account(trace, [moment]), strict=True):
        slow = max(series.channel.interval_s, 3 * series.channel.update_s) > _SAMPLE_S
        answered = any(value is not None for _, value in series.readings)
        if slow and (answered or (row.source in readable and not series.problem)):
            row = replace(row, energy_j=row.energy_j or 1.0, flags=())
        rows.append(replace(row, flags=tuple(flag for flag in row.flags if flag != SHORT)))
    return rows


def _outlook(total: Total) -> Outlook:
    return Outlook(total.method, total.boundary, total.source)


def _outlooks(rows: Sequence[Energy], host: str, sysfs: Path) -> tuple[Outlook, Outlook | None]:
    node = this_node(sysfs)
    model = model_for(node, tdp_w=known_tdp_w(sysfs), calibration=load_calibration(node.node_type))
    formed = totals(rows, [host])
    on_cpu, on_gpu = best(formed, uses_gpu=False), best(formed, uses_gpu=True)
    fallback = Outlook(MODELLED, model.boundary, "model", model.assumptions)
    return (
        _outlook(on_cpu) if on_cpu else fallback,
        _outlook(on_gpu) if on_gpu and covers_gpu(on_gpu.boundary) else None,
    )


def knob_checks(sysfs: Path) -> list[DoctorCheck]:
    controls = Controls(sysfs)
    return [
        DoctorCheck(**vars(controls.status(name)), unit=kind.unit) for name, kind in KNOBS.items()
    ]


def diagnose(sysfs: Path) -> DoctorReport:
    """Examine the machine. The only change is to restore knobs that a killed run left set."""
    if not sysfs.is_dir():
        raise BadInput(f"--sysfs {sysfs}: not a folder")
    recovered = recover()
    with Sampler(SensorSettings(sysfs)) as sampler:
        sampler.begin()
        time.sleep(_SAMPLE_S if sampler.channels else 0)
        trace = sampler.end()
    sensors = [DoctorCheck(one.source, one.state, one.reason, one.fix) for one in sampler.statuses]
    readable = {check.name for check in sensors if check.state == OK}
    rows = _as_in_a_study(trace, readable)
    energy, gpu_energy = _outlooks(rows, trace.host, sysfs)
    silent: dict[str, list[Energy]] = {}
    for row in rows:
        if row.energy_j is None and row.source in readable:
            silent.setdefault(row.source, []).append(row)
    doubts = [
        f"{source} gave no energy on {counted(len(each), 'channel')}"
        f" ({each[0].channel}: {each[0].reason})."
        for source, each in silent.items()
    ]
    return DoctorReport(
        host=trace.host,
        node=this_node(sysfs),
        usable_cpus=len(usable_cpus()),
        recovered=recovered,
        tools=[*compiler_checks(), *mpi_checks()],
        sensors=sensors,
        knobs=knob_checks(sysfs),
        energy=energy,
        gpu_energy=gpu_energy,
        doubts=doubts,
    )
