"""The benchmarks of the operator: Dslash, CG iterations, and a solve."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks, cost, noise
from joulefront.workloads.qcd.backend import Backend, Loop, Quarks, Replayer, repeat
from joulefront.workloads.qcd.cpu.half import HALF_LINK_REALS
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.domain import Natural
from joulefront.workloads.qcd.lattice import EVEN, ODD
from joulefront.workloads.qcd.phases import COMPUTING, Stopwatch
from joulefront.workloads.qcd.settings import Field, default_iterations
from joulefront.workloads.qcd.solvers import ConjugateGradient, MixedPrecision
from joulefront.workloads.qcd.stage import SEED, Stage, site_bytes
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Metrics, Result

T = TypeVar("T")

_QUARK_FIELDS = 11  # with those in natural order, which the checks use


def timed(stage: Stage, work: Callable[[], T]) -> tuple[T, Metrics]:
    """`kernel_s` is that of the slowest rank, and each phase the mean over the ranks."""
    ranks = stage.domain.ranks
    stage.clock()  # earlier work ends outside the region
    ranks.Barrier()
    with region():
        start, stopwatch = stage.clock(), Stopwatch()
        value = work()
        seconds, passed = stopwatch.read(), stage.clock() - start
    if not stage.has_phases:
        return value, {"kernel_s": (max(ranks.allgather(passed)), "s")}
    each = ranks.allgather(seconds)
    means = {phase: sum(rank[phase] for rank in each) / len(each) for phase in seconds}
    metrics = {"kernel_s": (max(sum(rank.values()) for rank in each), "s")}
    metrics["compiled_share"] = sum(means[phase] for phase in COMPUTING) / sum(means.values()), ""
    return value, metrics | {f"phase.{phase}": (s, "s") for phase, s in means.items() if s}


def _in_batches(
    stage: Stage, work: Callable[[int], None], iterations: int, backend: Backend
) -> float:
    """Do the iterations, and return the time of one iteration in the fastest batch."""
    batch = backend.steps_at_once if isinstance(backend, Replayer) else backend.batch
    fastest_s, start = math.inf, stage.clock()
    for done in range(0, iterations, batch):
        work(count := min(batch, iterations - done))
        end = stage.clock()
        fastest_s, start = min((end - start) / count, fastest_s), end
    return fastest_s


def rates(field: Field, work: cost.WorkDone, held_bytes: int, timing: Metrics) -> Metrics:
    """`held_bytes` are those of a site. The messages are counted even where none is sent."""
    sites = math.prod(field.lattice)
    return {
        "gflops": (work.flops * sites / 2 / timing["kernel_s"][0] / 1e9, "Gflop/s"),
        "flop_per_byte": (work.flops / work.bytes, "flop/B"),
        "working_set_bytes": (sites * held_bytes, "B"),
        **timing,
        "halo_exchanges": (work.exchanges, ""),
        "face_site_bytes": (work.face_bytes / 2, "B"),
        "global_sums": (work.sums, ""),
    }


@dataclass(frozen=True)
class KernelSettings:
    ranks: World
    field: Field
    precision: str
    rhs: int
    threads: int | None
    device: str

    @property
    def result_precision(self) -> str:
        return "double" if self.precision == "mixed" else self.precision

    def prepare(self) -> tuple[Stage, Natural, Backend]:
        precisions = {"double", "single"} if self.precision == "mixed" else {self.precision}
        needs = site_bytes(precisions, _QUARK_FIELDS * self.rhs)
        stage = open_stage(self.device, self.ranks, self.field.lattice, self.threads, needs)
        links, backend = stage.links(self.field.header), stage.operator(self.result_precision)
        backend.use_links(links)
        stage.details |= {"precision": self.precision, "rhs": self.rhs}
        return stage, links, backend

    def iterations(self, kernel: str, stage: Stage, work: Callable[[int], None], batch: int) -> int:
        """The number of iterations to do if the user gives none."""
        usual = default_iterations(kernel, self.field.lattice)
        return stage.repeats(usual, partial(work, batch), batch)

    def metrics(
        self, stage: Stage, each: cost.Cost, iterations: int, timing: Metrics, best_s: float = 0
    ) -> Metrics:
        """`best_s`, this rank's fastest iteration, gives the statistic of the bandwidth ceiling."""
        form = stage.details.get("inner_precision", self.precision), self.rhs
        is_cpu_half = (self.device, form[0]) == ("cpu", "half")
        link_reals = HALF_LINK_REALS if is_cpu_half else stage.link_reals
        work = cost.WorkDone(link_reals).add(each, iterations, *form)
        # A site holds as much as a hop moves, in D and in CG alike.
        found = rates(self.field, work, cost.HOP.bytes(*form, link_reals), timing)
        if best_s:
            speed_up = timing["kernel_s"][0] / iterations / max(self.ranks.allgather(best_s))
            found["best_gflops"] = found["gflops"][0] * speed_up, "Gflop/s"
        return found | {"iterations": (iterations, "")}


def dslash(setup: KernelSettings, iterations: int | None) -> Result:
    """An iteration is D on the whole lattice: D_oe, then D_eo."""
    with region("setup"):
        stage, links, backend = setup.prepare()
        source = noise.random_quarks(stage.domain, setup.rhs, SEED)
        inputs = [backend.upload(source, parity) for parity in (EVEN, ODD)]
        outputs = [backend.zeros(parity, setup.rhs) for parity in (ODD, EVEN)]
        halves = list(zip(outputs, inputs, strict=True))

        def both_halves() -> tuple[()]:
            for out, x in halves:
                backend.hop(out, x)
            return ()

        def apply(count: int) -> None:
            repeat(backend, Loop(both_halves), count)

        apply(1)  # MPI connects ranks at their first message
        iterations = iterations or setup.iterations("dslash", stage, apply, backend.batch)
        for out in outputs:
            backend.assign(out, None)
    fastest_s, timing = timed(stage, partial(_in_batches, stage, apply, iterations, backend))
    with region("verify"):
        result = backend.download(*outputs)
        verified = checks.hop_agrees(stage.domain, links, setup.precision, source, result)
    metrics = setup.metrics(stage, cost.HOP + cost.HOP, iterations, timing, fastest_s)
    return stage.result(verified, metrics, {"kernel": "dslash", **stage.details})


def _source(setup: KernelSettings, solver: ConjugateGradient) -> Quarks:
    backend = solver.backend
    b = backend.upload(noise.random_quarks(backend.domain, setup.rhs, SEED), EVEN)
    solver.true_residual(b, solver.r)  # MPI connects ranks at their first message
    return b


def cg(setup: KernelSettings, mass: float, iterations: int | None) -> Result:
    """Time CG iterations. CG restarts at the rounding level, to avoid slow subnormal numbers."""
    with region("setup"):
        stage, links, backend = setup.prepare()
        b = _source(setup, solver := ConjugateGradient(backend, mass, setup.rhs))
        rounding = checks.epsilon(setup.precision) ** 2 * solver.start(b)

        def iterate(count: int) -> None:
            count -= solver.iterate(rounding, count)
            while count:
                solver.start(b)
                count -= solver.iterate(rounding, count) or count  # none, if b is not finite

        stage.rehearse(solver.step)
        iterations = iterations or setup.iterations("cg", stage, iterate, backend.batch)
        solver.start(b)
    fastest_s, timing = timed(stage, partial(_in_batches, stage, iterate, iterations, backend))
    with region("verify"):
        sound = checks.cg_is_sound(solver, setup.precision, b, iterations)
        verified = checks.operator_agrees(backend, links, setup.precision, solver.x) and sound
    metrics = setup.metrics(stage, cost.CG_ITERATION, iterations, timing, fastest_s)
    return stage.result(verified, metrics, {"kernel": "cg", **stage.details, "mass": mass})


def _mixed_solver(
    setup: KernelSettings, stage: Stage, links: Natural, double: Backend, mass: float
) -> MixedPrecision:
    precision = stage.inner_precision(mass, setup.rhs)
    stage.details["inner_precision"] = precision
    inner = stage.operator(precision)
    inner.use_links(links)
    single = stage.operator("single") if precision == "half" else None
    return MixedPrecision(double, inner, mass, setup.rhs, single)


def solve(
    setup: KernelSettings, mass: float, tolerance: float, limit: int, solves: int | None
) -> Result:
    """The solver works out the true residual; the check is of the operator that it used."""
    solver: ConjugateGradient | MixedPrecision
    with region("setup"):
        stage, links, backend = setup.prepare()
        if setup.precision == "mixed":
            solver = _mixed_solver(setup, stage, links, backend, mass)
            outer = solver.outer
        else:
            solver = outer = ConjugateGradient(backend, mass, setup.rhs)
        b = _source(setup, outer)
        once = partial(solver.solve, b, tolerance, limit)
        stage.rehearse(once)
        count = solves or stage.repeats(1, once)
    (*_, reached), timing = timed(stage, lambda: [once() for _ in range(count)])
    with region("verify"):
        verified = checks.operator_agrees(backend, links, setup.result_precision, outer.x)
    metrics = setup.metrics(stage, cost.CG_ITERATION, count * reached.iterations, timing)
    if isinstance(solver, MixedPrecision):
        metrics["reliable_updates"] = solver.updates, ""
        metrics["iterations_in_double"] = solver.iterations_in_double, ""
    details = {"kernel": "solve", **stage.details, "mass": mass, "solves": count}
    return stage.result(verified, metrics | {"residual": (reached.residual, "")}, details)
