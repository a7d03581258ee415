"""The study that runs when a config names nothing to measure."""

import sys
from importlib.util import find_spec
from typing import Any

from joulefront.config.site import DEFAULT_MPI, Site
from joulefront.errors import BadInput

# So that a noisy laptop is done in minutes.
_REPEATS = {"max_time": "5s"}
_MAX_RANKS = 16
_SOLVES = 30


def names_no_work(data: dict[str, Any]) -> bool:
    return not any(data.get(key) for key in ("programs", "benchmarks", "bags"))


def default_study(cores: int, gpus: int, site: Site) -> tuple[dict[str, Any], list[str]]:
    """The config for a node with that many cores and GPUs, and what had to be left out."""
    widest = 2 ** (cores.bit_length() - 1)
    ranks = sorted({1, min(2, widest), min(widest, _MAX_RANKS)})
    threads = sorted({1, min(2, cores), widest // ranks[-1], cores})
    qcd: dict[str, Any] = {"kernel": "solve", "threads": threads}
    benchmarks: dict[str, Any] = {"qcd": qcd, "ceilings": {"threads": sorted({1, cores})}}
    programs: dict[str, Any] = {}
    skipped = []
    try:
        site.launcher_of(DEFAULT_MPI)
        if cores == 1:
            raise BadInput("only one core is usable")
    except BadInput as reason:
        skipped.append(f"Collectives, waiting, and QCD on several ranks are skipped: {reason}")
    else:
        qcd["ranks"] = ranks
        benchmarks["collectives"] = {"ranks": ranks[1:]}
        programs["late-rank"] = _late_rank()
    solve = _workload("qcd", "solve", "--threads={threads}")
    masses = [f"{0.02 + 0.005 * step:.3f}" for step in range(_SOLVES)]
    real = {"run": [*solve, "--lattice=8x8x8x8", "--mass={mass}"], "sweep": {"mass": masses}}
    bags = {
        "masses": real | {"at_once": min(cores, 4), "max_nodes": 4},
        "solves": {"program": "qcd", "count": 1000, "max_nodes": 8},
    }
    config = {"programs": programs, "benchmarks": benchmarks, "bags": bags, "repeats": _REPEATS}
    if gpus and find_spec("cupy"):
        _add_gpu_parts(config, gpus)
    else:
        lack = "CuPy is not installed" if gpus else "there is no GPU"
        skipped.append(f"The GPU parts are skipped: {lack}")
    return config, skipped


def _workload(name: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", f"joulefront.workloads.{name}", *arguments]


def _late_rank() -> dict[str, Any]:
    """One rank keeps the other waiting: something for low-power waiting and the advice to show."""
    calls = "--operations={operations}", "--imbalance={imbalance}", "--calls=40"
    return {
        "run": _workload("collectives", *calls, "--json"),
        "ranks": 2,
        "sweep": {"operations": "barrier,reduce,bcast", "imbalance": "2ms"},
        "knobs": {"wait": ["stock", "lowpower"]},
        "estimate": "1s",
    }


def _add_gpu_parts(config: dict[str, Any], gpus: int) -> None:
    """QCD is a program of its own here: enough work for a GPU's sensor would take a CPU hours."""
    cg = _workload("qcd", "cg", "--lattice=32x32x32x32")
    run = [*cg, "--iterations=20000", "--device=gpu", "--json"]
    config["programs"]["qcd-gpu"] = {"run": run, "gpus": 1, "estimate": "25s"}
    benchmarks = config["benchmarks"]
    benchmarks["ceilings"]["device"] = ["cpu", "gpu"]
    if gpus > 1 and "collectives" in benchmarks:
        benchmarks["collectives"]["device"] = ["cpu", "gpu"]
