"""joulefront study: the stages that the workflow's rules call."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joulefront.cli.common import option, prepare_to_launch
from joulefront.cli.literature import ingest
from joulefront.errors import BadInput, suggestion

if TYPE_CHECKING:
    from joulefront.measure.case import Allocation
    from joulefront.measure.plan import Plan

app = typer.Typer(help="The stages of a study, as the workflow calls them.", no_args_is_help=True)

SpecFile = Annotated[Path, typer.Argument(help="The study as `joulefront run` resolved it.")]
AllocationName = Annotated[str, typer.Argument(help="Device and node count, such as cpu-1.")]
LogFile = Annotated[Path | None, option("FILE", "Write a line for each launch here.")]
_USUAL = Path("results/state/study.json")


def _plan(spec: Path) -> "Plan":
    from joulefront.measure.plan import Plan
    from joulefront.measure.spec import Spec

    return Plan(Spec.read(spec))


def _allocation(plan: "Plan", name: str) -> "Allocation":
    known = plan.allocations()
    if name not in known:
        raise BadInput(f"the study has no allocation '{name}'; {suggestion(name, known)}")
    return known[name]


@app.command()
def measure(allocation: AllocationName, spec: SpecFile = _USUAL, log: LogFile = None) -> None:
    """Launch the cases of one allocation that still need it."""
    from joulefront.machine.locks import machine
    from joulefront.measure import runner

    with machine(alone=True):
        prepare_to_launch()
        plan = _plan(spec)
        runner.measure(plan, _allocation(plan, allocation), log)


@app.command()
def confirm(allocation: AllocationName, spec: SpecFile = _USUAL, log: LogFile = None) -> None:
    """Launch each recommended case, and the one that it is set against, afresh."""
    from joulefront.analysis.confirmation import all_owed
    from joulefront.machine.locks import machine
    from joulefront.measure import runner

    with machine(alone=True):
        prepare_to_launch()
        plan = _plan(spec)
        here = _allocation(plan, allocation)
        runner.confirm(
            plan, here, [case for case in all_owed(plan) if case.allocation == here], log
        )


@app.command()
def literature(
    files: list[Path], out: Annotated[Path, typer.Option()], graph: Annotated[Path, typer.Option()]
) -> None:
    """Run `literature ingest`, once no measurement is under way."""
    from joulefront.machine.locks import machine

    with machine(alone=False):
        ingest(files, out, graph)


@app.command()
def tables(spec: SpecFile = _USUAL) -> None:
    """Build the tables from whatever the journal holds."""
    from joulefront.machine.locks import machine

    with machine(alone=False):
        from joulefront.analysis.tables import build_tables

        build_tables(_plan(spec))


@app.command()
def schedules(spec: SpecFile = _USUAL) -> None:
    """Simulate the study's bags on the measured configurations."""
    from joulefront.machine.locks import machine

    with machine(alone=False):
        from joulefront.bags.schedules import build_schedules
        from joulefront.measure.spec import Spec

        build_schedules(Spec.read(spec).study)


@app.command()
def report(results: Annotated[Path, typer.Argument()] = Path("results")) -> None:
    """Draw the figures and write report.html from the tables."""
    from joulefront.machine.locks import machine

    with machine(alone=False):
        from joulefront.report.page import build_report

        build_report(results)


@app.command()
def summary(results: Annotated[Path, typer.Argument()] = Path("results")) -> None:
    """Print the recommendation, and what failed."""
    from joulefront.report.summary import summarise

    print(summarise(results))
