"""Run one step within its time, and judge what it printed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpu_checks import Step
from joulefront.machine.mpi import own_tool
from joulefront.native.gpu.discovery import nccl_module, visible_uuids

ROOT = Path(__file__).parents[1]
PASSED, FAILED, NOT_RUN, SKIPPED = "passed", "failed", "not run", "skipped"

_SANITIZER_STATUS = 99
_KEPT_CHARACTERS = 4000


@dataclass(frozen=True)
class Outcome:
    status: str
    reason: str = ""
    time_s: float = 0.0
    result: dict[str, Any] | None = None
    output: str = ""  # the end of it


def _sanitizer() -> str | None:
    """A toolkit keeps it beside nvcc."""
    nvcc = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve()
    return shutil.which("compute-sanitizer") or shutil.which(nvcc.with_name("compute-sanitizer"))


def _lacking(step: Step) -> str:
    """What the step needs beyond that which the script demands of a machine."""
    if step.ranks > 1 and len(visible_uuids()) < step.ranks:
        return f"{step.ranks} GPUs"
    if step.ranks > 1 and not (own_tool("mpiexec") and find_spec("mpi4py")):
        return "mpiexec and mpi4py"
    if step.uses_snakemake and not find_spec("snakemake"):
        return "Snakemake"
    return "NCCL" if step.uses_nccl and not nccl_module() else ""


def run(step: Step, left_s: float) -> Outcome:
    if lacking := _lacking(step):
        return Outcome(SKIPPED, f"it needs {lacking}")
    if left_s <= 0:
        return Outcome(NOT_RUN, "the time was spent")
    command = [sys.executable, "-m", *step.arguments]
    if step.ranks > 1:
        command = [str(own_tool("mpiexec")), "-n", str(step.ranks), *command]
    if step.sanitizer:
        if not (sanitizer := _sanitizer()):
            return Outcome(NOT_RUN, "compute-sanitizer is neither on PATH nor beside nvcc")
        # Failed calls raise anyway, and some tests make them on purpose.
        options = f"--tool {step.sanitizer} --report-api-errors no --target-processes all"
        command = [sanitizer, *options.split(), f"--error-exitcode={_SANITIZER_STATUS}", *command]
    start, limit_s = time.monotonic(), min(step.limit_s, left_s)
    try:
        status, output = _output(command, limit_s)
    except OSError as error:
        return Outcome(FAILED, f"{command[0]} does not start: {error.strerror}")
    if step.sanitizer and "Device not supported" in output:  # as in some sandboxes
        return Outcome(NOT_RUN, "compute-sanitizer does not support the GPU here")
    result = None if step.is_pytest else last_result(output)
    if status is None:
        reason = f"it took more than {limit_s:.0f} s"
    elif step.sanitizer and status == _SANITIZER_STATUS:
        reason = "compute-sanitizer found errors"
    else:
        reason = _objection(step, status, result)
    kept = output[-_KEPT_CHARACTERS:] if reason or not result or step.sanitizer else ""
    result = None if step.sanitizer else result  # the sanitizer slows the kernels down
    time_s = round(time.monotonic() - start, 1)
    return Outcome(FAILED if reason else PASSED, reason, time_s, result, kept)


def _output(command: list[str], limit_s: float) -> tuple[int | None, str]:
    # With CI set, a test that lacks a tool fails, and is not skipped.
    environment = os.environ | {"JOULEFRONT_TEST_GPU": "1", "CI": "1"}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = process.wait(limit_s)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # nothing of it may go on using the GPU
            process.wait()
        log.seek(0)
        return status, log.read()


def last_result(output: str) -> dict[str, Any] | None:
    for line in reversed(output.splitlines()):
        with suppress(ValueError):
            if line.startswith("{") and "verified" in (result := json.loads(line)):
                return dict(result)
    return None


def _objection(step: Step, status: int, result: dict[str, Any] | None) -> str:
    if result and not result["verified"]:
        wrong = [check["name"] for check in result.get("checks", ()) if not check["passed"]]
        failed = wrong and f"these checks failed: {', '.join(wrong)}"
        return str(result.get("fault") or failed or "its answer is wrong")
    if status:
        return f"exit status {status}"
    if step.is_pytest:
        return ""
    if not result:
        return "it printed no result"
    return "" if result.get("device") == "gpu" else f"its device was '{result.get('device')}'"
