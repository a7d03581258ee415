"""The NAS kernels' rates, in the suite's own unit."""

from collections.abc import Iterator

from joulefront.report.blocks import Block, Cell, cell, first_rows, time_and_energy
from joulefront.report.results import Results
from joulefront.units import three_digits


def blocks(results: Results) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        [case["group"], case["label"], cell(metrics["mops"], three_digits), *time_and_energy(case)]
        for case, metrics in results.medians("mops")
        if case["program"] == "npb" and case["time_s"] is not None
    ]
    if not rows:
        return
    yield (
        "The code is joulefront's own, so do not publish these rates as NPB results. A launch "
        "counts only if its answer passes the suite's check. Each kernel counts its own kind of "
        "operation: compare Mop/s only within a kernel."
    )
    yield from first_rows(("Kernel", "Layout", "Mop/s", "Time", "Energy"), rows, "cases", "metrics")
