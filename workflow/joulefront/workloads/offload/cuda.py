"""Run a CUDA version through CuPy. harness.c does the same for OpenACC."""

from pathlib import Path

from joulefront.energy.marks import region
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.source import Source
from joulefront.workloads.offload.algorithm import FOLDER
from joulefront.workloads.offload.port import Port
from joulefront.workloads.offload.problem import Instance, algorithm
from joulefront.workloads.offload.suite import VERSIONS
from joulefront.workloads.offload.tally import EMPTY_LAUNCHES, Execution, Length, Tally

_EMPTY = Source(Path(__file__).with_name("empty.cu"), ("empty",))


def source(name: str) -> Source:
    kernels = [f"{kernel}_{version}" for kernel in algorithm(name).kernels for version in VERSIONS]
    return Source(FOLDER / f"{name}.cu", tuple(kernels))


def open_port(device: Device, problem: Instance, version: str) -> Port:
    device.require(problem.size_bytes, f"{problem.name} at this size", "Use a smaller size")
    return Port(device, source(problem.name), problem.numbers, problem.inputs(version), version)


def run(device: Device, problem: Instance, version: str, length: Length) -> Execution:
    """Time the passes, after one untimed pass that warms up."""
    port = open_port(device, problem, version)
    problem.algorithm.cuda(port)
    tally = port.tally = Tally()
    with region():
        while tally.passes.calls < length.passes or tally.passes.time_s < length.time_s:
            port.timed(tally.passes, lambda: problem.algorithm.cuda(port))
    empty = device.load(_EMPTY)["empty"].bind(1, 32, None)
    empty()
    for _ in range(EMPTY_LAUNCHES):
        port.timed(tally.empty, empty)
    where = "emulator" if device.emulated else "gpu"
    return Execution(tally, port.outputs, where, device.name, device.compiler)
