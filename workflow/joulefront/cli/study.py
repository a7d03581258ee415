"""joulefront study: the stages that the workflow's rules call."""

import gc
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from joulefront.cli.common import option, prepare_to_launch
from joulefront.cli.literature import ingest
from joulefront.errors import BadInput, suggestion

app = typer.Typer(help="The stages of a study, as the workflow calls them.", no_args_is_help=True)

SpecFile = Annotated[Path, typer.Argument(help="The study as `joulefront run` resolved it.")]
AllocationName = Annotated[str, typer.Argument(help="Device and node count, such as cpu-1.")]
LogFile = Annotated[Path | None, option("FILE", "Write a line for each launch here.")]
OutcomeFile = Annotated[Path | None, option("FILE", "Written at the end; empty if no job follows.")]
_USUAL = Path("results/state/study.json")


def _launch(name: str, spec: Path, log: Path | None, outcome: Path | None, confirm: bool) -> None:
    from joulefront.analysis.confirmation import all_owed
    from joulefront.files import write_text
    from joulefront.machine.locks import machine
    from joulefront.measure import runner
    from joulefront.measure.plan import Plan
    from joulefront.measure.spec import Spec

    resolved = Spec.read(spec)
    cluster = resolved.cluster
    if cluster and cluster.slurm_conf:  # Snakemake's plugin has deleted it
        os.environ.setdefault("SLURM_CONF", cluster.slurm_conf)
    with nullcontext() if cluster and cluster.submits else machine(alone=True):
        prepare_to_launch()
        plan = Plan(resolved)
        if name not in (known := plan.allocations()):
            raise BadInput(f"the study has no allocation '{name}'; {suggestion(name, known)}")
        goes_on = runner.run(plan, known[name], log, all_owed(plan) if confirm else None)
    if outcome:
        write_text(outcome, "another job must go on\n" if goes_on else "")


@app.command()
def measure(
    allocation: AllocationName,
    spec: SpecFile = _USUAL,
    log: LogFile = None,
    outcome: OutcomeFile = None,
) -> None:
    """Launch the cases of one allocation that still need it."""
    _launch(allocation, spec, log, outcome, confirm=False)


@app.command()
def confirm(
    allocation: AllocationName,
    spec: SpecFile = _USUAL,
    log: LogFile = None,
    outcome: OutcomeFile = None,
) -> None:
    """Launch each recommended case, and the one that it is set against, afresh."""
    _launch(allocation, spec, log, outcome, confirm=True)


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

    gc.disable()  # rows hold no cycles, and looking for them takes a third of the time
    with machine(alone=False):
        from joulefront.analysis.tables import build_tables
        from joulefront.measure.plan import Plan
        from joulefront.measure.spec import Spec

        build_tables(Plan(Spec.read(spec)))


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
