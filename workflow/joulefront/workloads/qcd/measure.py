"""The `measure` command: the observables of a gauge file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from joulefront.energy.marks import region
from joulefront.workloads.qcd import checks, observables
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.io.writing import write_links
from joulefront.workloads.qcd.lattice import EVEN
from joulefront.workloads.qcd.settings import Field
from joulefront.workloads.qcd.stage import SEED, site_bytes
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Result

_SUM_RULE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class MeasureSettings:
    mass: float
    stout: int
    rho: float
    sources: int


def measure(
    ranks: World,
    field: Field,
    threads: int | None,
    device: str,
    what: MeasureSettings,
    save: Path | None,
) -> Result:
    with region("setup"):
        needs = site_bytes({"double"}, 14 * observables.COLOURS, link_fields=2)
        stage = open_stage(device, ranks, field.lattice, threads, needs)
        domain, gauge, backend = stage.domain, stage.gauge, stage.operator("double")
        u, spare = gauge.upload(stage.links(field.header)), gauge.zeros()
    with region():
        for _ in range(what.stout):
            gauge.stout(spare, what.rho, u)
            u, spare = spare, u
        links = domain.fill_margins(gauge.download(u))
        found = observables.loop_means(gauge, u) | observables.polyakov_loop(domain, links)
        if save:
            write_links(save, domain, links, found)
        backend.use_links(u)
        propagator = observables.point_propagator(backend, what.mass)
        estimates = observables.condensate(backend, what.mass, what.sources, SEED)
    with region("verify"):
        # Exactly, the sum of C(t) is Re tr G(0, 0) / m. Rank 0 holds the origin.
        trace = ranks.bcast(float(np.trace(domain.inner(propagator.field)[0, 0, 0, 0]).real))
        total = sum(filter(None, propagator.pion))
        sum_rule_holds = abs(what.mass * total / trace - 1) <= _SUM_RULE_TOLERANCE
        even = backend.upload(propagator.field, EVEN)
        agrees = checks.operator_agrees(backend, links, "double", even)
    if what.sources:
        found["condensate"] = float(estimates.mean())
    if what.sources > 1:
        found["condensate_error"] = float(estimates.std(ddof=1) / what.sources**0.5)
    # As details, the observables keep all their digits in the text form too.
    details = stage.details | vars(what) | found | {"pion": propagator.pion}
    reached = propagator.reached
    metrics = {"iterations": (reached.iterations, ""), "residual": (reached.residual, "")}
    return stage.result(bool(sum_rule_holds) and agrees, metrics, details)
