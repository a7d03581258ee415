"""Run an OpenACC version, as a program of its own."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from joulefront.errors import BadInput, JoulefrontError
from joulefront.workloads.offload.compilers import sources_digest
from joulefront.workloads.offload.problem import Instance
from joulefront.workloads.offload.tally import CallCount, Execution, Length, Tally


def run(
    program: Path, problem: Instance, version: str, length: Length, *, on_gpu: bool
) -> Execution:
    """The result says where the kernels did run, which need not be where they were asked to."""
    inputs = problem.inputs(version)
    with tempfile.TemporaryDirectory(prefix="joulefront-offload-") as folder:
        try:
            for name, array in inputs.items():
                np.ascontiguousarray(array).tofile(Path(folder, f"{name}.in"))
        except OSError as error:
            raise JoulefrontError(
                f"{folder} cannot hold the inputs ({error}): set TMPDIR"
            ) from None
        words = [program, problem.name, version, length.passes, length.time_s, folder]
        words += [f"{name}={value}" for name, value in problem.numbers.items()]
        output = _output(list(map(str, words)), on_gpu)
        outputs = {
            path.stem: np.fromfile(path, inputs[path.stem].dtype)
            for path in Path(folder).glob("*.out")
        }
    try:
        told = json.loads(output.splitlines()[-1])
        is_current = int(told["sources"], 16) == sources_digest()
    except (IndexError, KeyError, TypeError, ValueError):
        is_current = False
    if not is_current:
        raise BadInput(f"{program} was not built from these sources: pack it again")
    tally = Tally(
        kernels={name: CallCount(*count) for name, count in told["kernels"].items()},
        passes=CallCount(*told["passes"]),
        uploads=CallCount(*told["uploads"]),
        downloads=CallCount(*told["downloads"]),
        empty=CallCount(*told["empty"]),
    )
    where = "gpu" if told["on_gpu"] else "host"
    return Execution(tally, outputs, where, told["device_name"], told["compiler"])


def _output(command: list[str], on_gpu: bool) -> str:
    # A packed program has its runtime beside it. Number 0 is the GPU that CuPy takes too.
    libraries = [str(Path(command[0]).parent), os.environ.get("LD_LIBRARY_PATH")]
    environment = os.environ | {
        "ACC_DEVICE_TYPE": "nvidia" if on_gpu else "host",
        "ACC_DEVICE_NUM": "0",
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries)),
    }
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise BadInput(f"{command[0]} cannot be run: {error.strerror}") from None
    if done.returncode:
        cause = " ".join(done.stderr.split()) or f"exit status {done.returncode}"
        raise JoulefrontError(f"the OpenACC program failed{' on the GPU' * on_gpu}: {cause}")
    return done.stdout
