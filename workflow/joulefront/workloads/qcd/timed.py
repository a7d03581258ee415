"""The three benchmarks: Dslash, CG iterations, and a solve."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks, cost, gauge
from joulefront.workloads.qcd.backend import Quarks
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.settings import Field
from joulefront.workloads.qcd.solvers import ConjugateGradient
from joulefront.workloads.qcd.stage import SEED, Stage, prepare
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Result

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    ranks: World
    field: Field
    precision: str
    rhs: int
    threads: int | None

    def stage(self) -> Stage:
        return prepare(self.ranks, self.field, self.precision, self.rhs, self.threads)

    def timed(self, work: Callable[[], T]) -> tuple[T, float]:
        """The seconds are those of the slowest rank."""
        self.ranks.Barrier()
        with region():
            start = time.perf_counter()
            value = work()
            seconds = time.perf_counter() - start
        return value, max(self.ranks.allgather(seconds))

    def metrics(
        self, each: cost.Cost, iterations: int, seconds: float
    ) -> dict[str, tuple[float, str]]:
        sites = math.prod(self.field.lattice) // 2
        flops = each.flops * self.rhs
        held = cost.Cost(0, quarks_moved=4, link_sets_read=2)  # by D and by CG alike
        return {
            "gflops": (flops * sites * iterations / seconds / 1e9, "Gflop/s"),
            "flop_per_byte": (flops / each.bytes(self.precision, self.rhs), "flop/B"),
            "working_set_bytes": (sites * held.bytes(self.precision, self.rhs), "B"),
            "iterations": (iterations, ""),
            "kernel_s": (seconds, "s"),
        }


def dslash(run: Run, iterations: int) -> Result:
    """An iteration is D on the whole lattice: D_oe, then D_eo."""
    with region("setup"):
        stage = run.stage()
        backend, source = stage.backend(), gauge.random_quarks(stage.domain, run.rhs, SEED)
        inputs = [backend.upload(source, parity) for parity in (EVEN, ODD)]
        outputs = [backend.zeros(parity, run.rhs) for parity in (ODD, EVEN)]

        def apply() -> float:
            start = time.perf_counter()
            for out, x in zip(outputs, inputs, strict=True):
                backend.hop(out, x)
            return time.perf_counter() - start

        apply()  # MPI connects ranks at their first message
        for out in outputs:
            backend.assign(out, None)
    fastest_s, seconds = run.timed(lambda: min(apply() for _ in range(iterations)))
    with region("verify"):
        verified = checks.hop_agrees(stage, source, backend.download(*outputs))
    metrics = run.metrics(cost.HOP + cost.HOP, iterations, seconds)
    fastest = run.metrics(cost.HOP + cost.HOP, 1, max(run.ranks.allgather(fastest_s)))
    metrics["best_gflops"] = fastest["gflops"]  # the statistic of the bandwidth ceiling
    return Result(verified, metrics, {"kernel": "dslash", **stage.details, "rhs": run.rhs})


def _system(run: Run, mass: float) -> tuple[Stage, ConjugateGradient, Quarks]:
    with region("setup"):
        stage = run.stage()
        backend = stage.backend()
        b = backend.upload(gauge.random_quarks(stage.domain, run.rhs, SEED), EVEN)
        solver = ConjugateGradient(backend, mass, run.rhs)
        solver.true_residual(b, solver.r)  # MPI connects ranks at their first message
    return stage, solver, b


def cg(run: Run, mass: float, iterations: int) -> Result:
    """Past rounding, CG would sink into slow subnormal numbers, so there it starts again."""
    stage, solver, b = _system(run, mass)

    def iterate() -> None:
        left = iterations
        while left:
            bb = solver.start(b)
            left -= solver.iterate(bb, checks.epsilon(run.precision) ** 2 * bb, left)

    _, seconds = run.timed(iterate)
    with region("verify"):
        sound = checks.cg_is_sound(stage, solver, b, iterations)
        verified = checks.operator_agrees(stage, solver.backend, solver.x) and sound
    metrics = run.metrics(cost.CG_ITERATION, iterations, seconds)
    details = {"kernel": "cg", **stage.details, "rhs": run.rhs, "mass": mass}
    return Result(verified, metrics, details)


def solve(run: Run, mass: float, tolerance: float, limit: int) -> Result:
    """The solver works out the true residual; the check is of the operator that it used."""
    stage, solver, b = _system(run, mass)
    reached, seconds = run.timed(lambda: solver.solve(b, tolerance, limit))
    with region("verify"):
        verified = checks.operator_agrees(stage, solver.backend, solver.x)
    metrics = run.metrics(cost.CG_ITERATION, reached.iterations, seconds)
    details = {"kernel": "solve", **stage.details, "rhs": run.rhs, "mass": mass}
    return Result(verified, metrics | {"residual": (reached.residual, "")}, details)
