"""The program that the checks launch. Each rank prints what it found, and judges nothing.

Only `wait` uses MPI, so that an MPI which does not work hides no other check.
"""

import argparse
import ctypes
import json
import os
import socket
import subprocess
import sys
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from joulefront.energy.marks import region
from joulefront.errors import JoulefrontError
from joulefront.machine.topology import format_cpu_list, usable_cpus
from joulefront.native import build
from joulefront.native.gpu.discovery import driver_uuid

PREFIX = "joulefront-probe"
LATE_S = 0.05  # how late the last rank comes to each call of `wait`
_LONGEST_REASON = 400


def _say(**facts: Any) -> None:
    """One short line in one write, which a launcher does not mix with another rank's."""
    os.write(1, f"{PREFIX} {json.dumps({'host': socket.gethostname(), **facts})}\n".encode())


def _kernels() -> ctypes.CDLL:
    return build.load(Path(__file__).with_suffix(".c"))


def _cards() -> list[str] | None:
    """The UUIDs that CUDA's driver shows this process, or None if there is no driver."""
    from uuid import UUID

    cards = []
    try:
        with suppress(JoulefrontError):  # past the last card
            for index in count():
                cards.append(f"GPU-{UUID(bytes=driver_uuid(index))}")
    except OSError:
        return None
    return cards


def place(options: argparse.Namespace) -> None:
    cpus = usable_cpus()  # before OpenMP is loaded, which binds this thread
    most = int(os.environ.get("OMP_NUM_THREADS", "1"))
    on, allowed = (ctypes.c_int * most)(), (ctypes.c_int * most)()
    threads = _kernels().locate_threads(most, on, allowed)
    _say(
        cpus=format_cpu_list(cpus),
        threads=threads,
        threads_on=format_cpu_list(sorted(set(on[:threads]))),
        widest=max(allowed),
        cards=_cards() if options.gpus else [],
    )


def survey(options: argparse.Namespace) -> None:
    from joulefront.energy.knobs.control import KNOBS, Controls

    for name in KNOBS:
        _say(**asdict(Controls(options.sysfs).status(name)))


def _timed(work: Callable[[float], float], options: argparse.Namespace) -> float:
    """The work begins ahead of the region, since sensors and power caps lag behind it."""
    work(options.settle)
    with region():
        return work(options.seconds)


def rest(options: argparse.Namespace) -> None:
    time.sleep(options.settle)
    with region():
        time.sleep(options.seconds)
    _say()


def cpu(options: argparse.Namespace) -> None:
    burn = _kernels().burn
    burn.argtypes, burn.restype = (ctypes.c_double, ctypes.c_int), ctypes.c_double
    _say(speed=_timed(lambda seconds: burn(seconds, options.memory), options))


def gpu(options: argparse.Namespace) -> None:
    from joulefront.native.gpu.device import Device
    from joulefront.workloads.ceilings.fma import RATE, STEPS
    from joulefront.workloads.ceilings.gpu import QUEUED, SOURCE, THREADS

    device = Device()
    blocks = device.resident_threads // THREADS
    sums = device.empty(blocks * THREADS, "f4")
    grow = device.load(SOURCE)["grow<float>"].bind(blocks, THREADS, RATE, STEPS, sums)

    def passes_a_second(seconds: float) -> float:
        start, passes = time.perf_counter(), 0
        while not passes or time.perf_counter() < start + seconds:
            for _ in range(QUEUED):
                grow()
            device.synchronize()
            passes += 1
        return passes / (time.perf_counter() - start)

    _say(speed=_timed(passes_a_second, options), card=device.uuid)


def gpu_check(options: argparse.Namespace) -> None:
    """That command is for one process, and so must not see that a launcher started several."""
    of_launcher = ("OMPI_COMM_WORLD_", "PMI_", "PMIX_", "PALS_", "MV2_COMM_WORLD_")
    done = subprocess.run(
        [sys.executable, "-m", "joulefront.workloads.gpu_check", "--json"],
        env={
            name: value
            for name, value in os.environ.items()
            if not (name.startswith(of_launcher) or name.endswith("_STEP_NUM_TASKS"))
        },
        stdout=subprocess.PIPE,
        text=True,
    )
    lines = [line for line in done.stdout.splitlines() if line.startswith("{")]
    if not lines:
        sys.exit(done.returncode or 1)
    checks = json.loads(lines[-1])["checks"]
    for check in checks:
        if not check["passed"]:
            _say(kernel=check["name"], reason=check["reason"][:_LONGEST_REASON])
    _say(kernels=len(checks))


def wait(options: argparse.Namespace) -> None:
    """The last rank is late, in turns for a collective and for a message to each other rank."""
    from statistics import median

    from joulefront.workloads.ranks import mpi, world

    size, rank, communicator = world().size, world().rank, mpi().COMM_WORLD
    last, answer, is_right = size - 1, 0.0, True
    communicator.Barrier()
    start, start_cpu = time.perf_counter(), time.process_time()
    ends = [start]
    for step in range(max(round(options.seconds / LATE_S), 2)):
        # The first number is exact, and the second shows the order of the additions.
        own, got = array("d", [rank + step, 1 / (3 + rank + step)]), array("d", [0, 0])
        time.sleep(LATE_S if rank == last else 0)
        if step % 2 == 0:
            communicator.Allreduce(own, got)
            is_right &= got[0] == size * (step + last / 2)
        elif rank == last:
            for other in range(last):
                communicator.Send(own, other)
        else:
            communicator.Recv(got, last)
            is_right &= got[0] == last + step
        answer += got[1]
        ends.append(time.perf_counter())
    _say(
        rank=rank,
        size=size,
        answer=answer.hex(),
        is_right=is_right,
        step_s=median(end - begin for begin, end in pairwise(ends)),
        cpu_share=(time.process_time() - start_cpu) / (ends[-1] - start),
    )


def main() -> int:
    parts = {each.__name__: each for each in (place, survey, rest, cpu, gpu, gpu_check, wait)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seconds", type=float, default=1.0, help="of the timed region")
    parser.add_argument("--settle", type=float, default=0.0, help="seconds ahead of that")
    parser.add_argument("--memory", action="store_true", help="load the memory too")
    parser.add_argument("--gpus", action="store_true", help="list the cards too")
    parser.add_argument("--sysfs", type=Path, default=Path("/sys"))
    options = parser.parse_args()
    try:
        parts[options.part](options)
    except JoulefrontError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
