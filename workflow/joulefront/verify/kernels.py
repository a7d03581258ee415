"""Do joulefront's GPU kernels give the right answers on these cards?"""

from collections.abc import Iterator

from joulefront.units import counted
from joulefront.verify.checks import REPORT_IT, Check, failed, first_of, passed
from joulefront.verify.evidence import Evidence, not_reached
from joulefront.verify.nodes import Nodes, Programs, has_cupy, lacks_cupy, program

_NAME, _PROGRAM = "GPU kernels", "gpu-kernels"
_USUAL_S, _LONGEST_S = 90, 900  # most of it is for compiling, at the first time


def programs(nodes: Nodes) -> Programs:
    if not (nodes.gpus and has_cupy()):
        return {}
    keys = {"gpus": 1, "estimate": _USUAL_S, "timeout": _LONGEST_S}
    return {_PROGRAM: program("gpu_check") | nodes.ranks(1) | keys}


def judge(nodes: Nodes, evidence: Evidence) -> Iterator[Check]:
    if not nodes.gpus:
        return
    if not (launches := evidence.of(_PROGRAM)):
        yield not_reached(_NAME) if has_cupy() else lacks_cupy(_NAME)
        return
    probe = launches[0]
    wrong = [f"{r['kernel']} on {r['host']}: {r['reason']}" for r in probe.records if "kernel" in r]
    counts = [record["kernels"] for record in probe.records if "kernels" in record]
    if wrong:
        yield failed(_NAME, first_of(wrong), f"Do not trust the GPU benchmarks here. {REPORT_IT}")
    elif probe.failure:
        cure = "CuPy must be the one for the nodes' driver, with its CUDA libraries"
        yield failed(_NAME, f"its launch failed: {probe.failure}", cure)
    else:
        cards = counted(len(counts), "card")
        yield passed(_NAME, f"{counts[0]} checks agree with NumPy, on {cards}")
