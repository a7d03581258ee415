"""Run the checks in a process of their own, and go on in a new one after a crash.

A kernel that faults spoils every later CUDA call of its process, and one that hangs never returns.
"""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, TypedDict

from joulefront.errors import JoulefrontError
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.discovery import NoGpu
from joulefront.workloads.gpu import device_result
from joulefront.workloads.gpu_check.checks import CHECKS

LIMIT_S = 180.0  # of one check, with its compilation


class Verdict(TypedDict):
    name: str
    passed: bool
    reason: str


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _serve(names: Sequence[str], pipe: Connection) -> None:
    """Sends what names the device, then each check's fault. It ends at the first exception."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        device = Device()
    except NoGpu as error:
        pipe.send(error)
        return
    pipe.send(device_result(device, True, {}, {}).details)
    for name in names:
        try:
            fault = CHECKS[name](device)
            device.synchronize()
        except Exception as error:
            kind = "" if isinstance(error, JoulefrontError) else f"{type(error).__name__}: "
            pipe.send(JoulefrontError(f"{kind}{error}"))
            return
        pipe.send(fault)


def _answers(names: Sequence[str]) -> Iterator[Any]:
    """What one worker sends. If it ends early or hangs, the last is an error that says so."""
    context = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(names, theirs))
    process.start()
    theirs.close()
    patience_s = 0.0
    try:
        for _ in range(1 + len(names)):
            if not ours.poll(LIMIT_S):
                yield JoulefrontError(f"it took more than {LIMIT_S:.0f} s")
                return
            yield (answer := ours.recv())
            if isinstance(answer, Exception):
                break
        patience_s = LIMIT_S  # a sanitizer reports when the process ends by itself
    except EOFError:
        process.join()
        status = process.exitcode or 0
        cause = f"signal {-status}" if status < 0 else f"exit status {status}"
        yield JoulefrontError(f"its process ended with {cause}")
    finally:
        process.join(patience_s)
        process.kill()
        process.join()


def run_checks(names: Sequence[str]) -> tuple[dict[str, Any], list[Verdict]]:
    """What names the device, and a verdict for each check. Progress goes to a terminal."""
    waiting, verdicts = deque(names), list[Verdict]()
    device: dict[str, Any] = {}

    def record(reason: str) -> None:
        verdicts.append({"name": waiting.popleft(), "passed": not reason, "reason": reason})
        if sys.stderr.isatty():
            text = f"{len(verdicts)} of {len(names)} checks done" if waiting else ""
            print(f"\r{text:<30}\r", end="", file=sys.stderr, flush=True)

    while waiting:
        answers = _answers(list(waiting))
        if not isinstance(first := next(answers), Exception):
            device = first
            for answer in answers:
                record(str(answer))
            continue
        list(answers)
        if not device:
            raise first if isinstance(first, NoGpu) else NoGpu(f"the GPU does not start: {first}")
        while waiting:
            record(f"not run, since the GPU did not start again: {first}")
    return device, verdicts
