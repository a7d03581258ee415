"""Lattice QCD: the kernels against the CPU's, and their speed on a lattice far beyond the cache."""

from functools import partial

from gpu_checks import Results, Target, tests, workload

_RUNS = {
    "Dslash, double": "dslash --iterations 1000",
    "Dslash, single": "dslash --iterations 1000 --precision single",
    "Dslash, 8 right-hand sides": "dslash --iterations 200 --rhs 8",
    "CG, double": "cg --iterations 400",
    "CG, single": "cg --iterations 400 --precision single",
    "solve, double": "solve --solves 3",
    "solve, mixed": "solve --solves 3 --precision mixed",
}
# The nominal flops and the bytes that count, for a site of the lattice. They are stated here, so
# that a kernel which moves more bytes gets no credit for them.
_COUNTS = {
    "Dslash, double": (570, 608),
    "Dslash, single": (570, 304),
    "CG, double": (606, 776),
    "CG, single": (606, 388),
}


def share_of_copy(name: str, results: Results) -> float:
    """By the fastest batch, as the copy bandwidth is that of the fastest pass."""
    flops, size_bytes = _COUNTS[name]
    counted_gbs = results[name]["best_gflops"] / flops * size_bytes
    return float(counted_gbs / results["ceilings"]["gpu_copy_gbs"])


def _ratio(figure: str, top: str, bottom: str, results: Results) -> float:
    return float(results[top][figure] / results[bottom][figure])


STEPS = [
    tests("QCD kernels", "tests/qcd/test_gpu_kernels.py", 90),
    *(
        workload(name, f"qcd {run} --lattice 48x48x48x48 --device gpu", 60)
        for name, run in _RUNS.items()
    ),
    workload("trajectory", "qcd trajectory --lattice 24x24x24x24 --iterations 1 --device gpu", 40),
    workload(
        "CG, 2 ranks", "qcd cg --lattice 32x32x32x64 --iterations 400 --device gpu", 30, ranks=2
    ),
]
TARGETS = [
    *(
        Target(f"{name} / copy bandwidth", partial(share_of_copy, name), least)
        for name, least in zip(_COUNTS, (0.85, 0.85, 0.75, 0.75), strict=True)
    ),
    Target(
        "Dslash, 8 right-hand sides / 1, per vector",
        partial(_ratio, "best_gflops", "Dslash, 8 right-hand sides", "Dslash, double"),
        2.5,
    ),
    Target(
        "time of a solve, double / mixed",
        partial(_ratio, "kernel_s", "solve, double", "solve, mixed"),
        2.5,
    ),
]
