"""CUDA against OpenACC, and whether the CUDA side is a strong baseline."""

from functools import partial

from gpu_checks import Results, Target, workload
from gpu_checks.running import ROOT
from joulefront.workloads.offload.compilers import PROGRAM

STREAMING = ("hotspot", "srad", "nn")

# Where it has been brought along; otherwise this machine's OpenACC compiler builds it.
_PACKED = f"build/openacc/{PROGRAM}"
_PROGRAM = f"--program {_PACKED}" if (ROOT / _PACKED).exists() else ""
_CUDA = "--device gpu --model cuda"


def share_of_copy(name: str, results: Results) -> float:
    versions = {version["name"]: version for version in results["offload, large"]["versions"]}
    return float(versions[name]["kernel_gbs"] / results["ceilings"]["gpu_copy_gbs"])


STEPS = [
    workload("offload, medium", f"offload --device gpu {_PROGRAM}", 90),
    workload(
        "offload, large",
        f"offload {' '.join(STREAMING)} {_CUDA} --version optimised --size large",
        60,
    ),
]
TARGETS = [
    Target(f"optimised CUDA {name} / copy bandwidth", partial(share_of_copy, name), 0.7)
    for name in STREAMING
]
