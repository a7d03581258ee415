"""Every check by its name. A check returns what is wrong, or an empty string."""

from collections.abc import Callable
from functools import partial

from joulefront.native.gpu.device import Device
from joulefront.workloads.ceilings.gpu import Ceilings
from joulefront.workloads.gpu_check import qcd
from joulefront.workloads.offload import cuda, suite
from joulefront.workloads.offload.problem import Instance
from joulefront.workloads.offload.tally import Length


def _ceiling(part: str, device: Device) -> str:
    roofs = Ceilings(device)
    getattr(roofs, part)()
    return "" if roofs.verified else "the values on the device are not those expected"


def _offload(name: str, device: Device) -> str:
    problem = Instance(name, "tiny", seed=1)
    faults = {
        version: problem.fault(cuda.run(device, problem, version, Length()).outputs, version)
        for version in suite.VERSIONS
    }
    return "; ".join(f"{version}: {fault}" for version, fault in faults.items() if fault)


CHECKS: dict[str, Callable[[Device], str]] = {
    **{f"ceilings: {part}": partial(_ceiling, part) for part in ("bandwidth", "fma", "transfer")},
    **{f"offload: {name}": partial(_offload, name) for name in suite.NAMES},
    **{f"qcd: {name}": check for name, check in qcd.CHECKS.items()},
}
