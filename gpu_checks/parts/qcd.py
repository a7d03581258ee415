"""Lattice QCD: the kernels against the CPU's, and their speed on a lattice far beyond the cache."""

from functools import partial

from bench import Figure

from gpu_checks import Results, tests, workload

_RUNS = {
    "Dslash, double": "dslash --iterations 1000",
    "Dslash, single": "dslash --iterations 1000 --precision single",
    "Dslash, 8 right-hand sides": "dslash --iterations 200 --rhs 8",
    "CG, double": "cg --iterations 400",
    "CG, single": "cg --iterations 400 --precision single",
}
_TESTS = tests("QCD kernels", "tests/qcd/test_gpu_kernels.py", 90)


def share_of_copy(name: str, least: float, results: Results) -> Figure:
    """By the fastest batch, as the copy bandwidth is that of the fastest pass."""
    compulsory_gbs = results[name]["best_gflops"] / results[name]["flop_per_byte"]
    share = compulsory_gbs / results["ceilings"]["gpu_copy_gbs"]
    return Figure(f"{name} / copy bandwidth", share, at_least=least)


def gain_of_eight(results: Results) -> Figure:
    eight, one = (results[f"Dslash, {name}"] for name in ("8 right-hand sides", "double"))
    gain = eight["best_gflops"] / one["best_gflops"]
    return Figure("Dslash, 8 right-hand sides / 1, per vector", gain, at_least=2)


STEPS = [
    _TESTS,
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
    *(partial(share_of_copy, f"Dslash, {precision}", 0.85) for precision in ("double", "single")),
    *(partial(share_of_copy, f"CG, {precision}", 0.75) for precision in ("double", "single")),
    gain_of_eight,
]
