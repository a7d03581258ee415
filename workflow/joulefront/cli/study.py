"""joulefront study: the stages that the workflow's rules call."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from joulefront.cli.claims import claims as judge_claims
from joulefront.cli.common import option, prepare_to_launch
from joulefront.cli.literature import ingest
from joulefront.errors import BadInput, suggestion

if TYPE_CHECKING:
    from joulefront.cases.spec import Spec

app = typer.Typer(help="The stages of a study, as the workflow calls them.", no_args_is_help=True)

SpecFile = Annotated[Path, typer.Argument(help="The study as `joulefront run` resolved it.")]
AllocationName = Annotated[str, typer.Argument(help="Device and node count, such as cpu-1.")]
LogFile = Annotated[Path | None, option("FILE", "Write a line for each launch here.")]
OutcomeFile = Annotated[Path | None, option("FILE", "Written at the end; empty if no job follows.")]
_USUAL = Path("results/state/study.json")
_GOES_ON = "another job must go on\n"


@app.callback()
def _start() -> None:
    from joulefront.pipeline.tether import end_with_snakemake

    end_with_snakemake()


def _resolved(path: Path, writes_tables: bool = True) -> "Spec":
    from joulefront.cases.spec import Spec
    from joulefront.machine.disks import writes_to

    spec = Spec.read(path)
    is_in_results = path.parts[-2:] == _USUAL.parts[-2:]
    if is_in_results and spec.study.results.resolve() != path.parents[1].resolve():  # it was moved
        spec = replace(spec, config=spec.config | {"results": str(path.parents[1])})
    if writes_tables:
        from joulefront.pipeline.files import OTHER_RESULTS, Files
        from joulefront.store.ownership import require_replaceable

        require_replaceable(Files(spec.study.results).tables(), OTHER_RESULTS)
    writes_to(spec.study.results)
    spec.scheduler.restore_environment()
    return spec


def _launch(name: str, spec: Path, log: Path | None, outcome: Path | None, confirm: bool) -> None:
    from joulefront.cases.plan import Plan
    from joulefront.files import write_text
    from joulefront.machine.locks import machine
    from joulefront.pipeline.pending import pending_confirmation
    from joulefront.runner import job
    from joulefront.store.ownership import require_replaceable

    if outcome and not (outcome.is_file() and outcome.read_bytes() == _GOES_ON.encode()):
        require_replaceable([outcome], "name another --outcome")
    resolved = _resolved(spec, writes_tables=False)
    with nullcontext() if resolved.scheduler.submits else machine(alone=True):
        prepare_to_launch()
        plan = Plan(resolved)
        if name not in (known := plan.allocations()):
            raise BadInput(f"the study has no allocation '{name}'; {suggestion(name, known)}")
        try:
            goes_on = job.run(
                plan, known[name], log, pending_confirmation(plan) if confirm else None
            )
        except (KeyboardInterrupt, SystemExit):
            print("Stopped. Finished launches are kept; run again for the rest.", file=sys.stderr)
            raise
    if outcome:
        write_text(outcome, _GOES_ON if goes_on else "")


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
def bag(
    stage: Annotated[str, typer.Argument(help="plan or run.")],
    name: Annotated[str, typer.Argument(help="The bag's folder under results/bags.")],
    spec: SpecFile = _USUAL,
) -> None:
    """Sample a bag of commands, or run the rest of it. The report says what came of it."""
    from joulefront.bags.campaign import Campaign, NoChoice, say, slug
    from joulefront.bags.survey import NothingFinished

    resolved = _resolved(spec, writes_tables=False)
    names = {slug(key): key for key, each in resolved.study.bags.items() if each.has_commands}
    stages = {"plan": Campaign.survey, "run": Campaign.run}
    for word, known in ((name, names), (stage, stages)):
        if word not in known:
            raise BadInput(
                f"'{word}' is no bag of commands, and no stage; {suggestion(word, known)}"
            )
    prepare_to_launch()
    campaign = Campaign.of_study(resolved.study, names[name], resolved.site)
    try:
        if stage == "plan" or campaign.findings():
            stages[stage](campaign)
    except (NoChoice, NothingFinished) as error:
        say(f"warning: {error}")


class _NoPandas:
    """Arrow loads pandas wherever it is installed, which can take longer than a stage.

    It needs it only for the nanoseconds that a user's Parquet file may hold.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def _analysing(reads_users_tables: bool = False) -> Iterator[None]:
    """Once no measurement is under way."""
    from joulefront.machine.locks import machine

    if not reads_users_tables:
        sys.meta_path.insert(0, _NoPandas())
    with machine(alone=False):
        yield


@app.command()
def literature(
    files: list[Path], out: Annotated[Path, typer.Option()], graph: Annotated[Path, typer.Option()]
) -> None:
    """Run `literature ingest`, once no measurement is under way."""
    with _analysing():
        ingest(files, out, graph)


@app.command()
def tables(spec: SpecFile = _USUAL) -> None:
    """Build the tables from whatever the journal holds."""
    gc.disable()  # rows hold no cycles, and looking for them takes a third of the time
    resolved = _resolved(spec)
    with _analysing(reads_users_tables=bool(resolved.study.energy.meter_trace)):
        from joulefront.cases.plan import Plan
        from joulefront.tables.build import build_tables

        build_tables(Plan(resolved))


@app.command()
def tuning(spec: SpecFile = _USUAL) -> None:
    """Judge the MPI's settings, and write those that won as environment files."""
    resolved = _resolved(spec)
    with _analysing(reads_users_tables=bool(resolved.study.energy.meter_trace)):
        from joulefront.cases.plan import Plan
        from joulefront.tables.tuning import write_tuning

        write_tuning(Plan(resolved))


@app.command()
def changes(spec: SpecFile = _USUAL) -> None:
    """Compare the study with its baseline."""
    with _analysing():
        from joulefront.tables.comparison import write_changes

        study = _resolved(spec).study
        write_changes(study.results, study.baseline)


@app.command()
def schedules(spec: SpecFile = _USUAL) -> None:
    """Tabulate the study's bags, and simulate those that have no commands."""
    study = _resolved(spec).study
    with _analysing(reads_users_tables=bool(study.bags)):
        if study.bags:
            from joulefront.bags.schedules import build_schedules

            build_schedules(study)
        else:  # empty tables need no SciPy
            from joulefront.store.parquet import write_table
            from joulefront.store.schemas import TABLES

            for name in ("schedules", "bag_plans", "bags"):
                write_table(study.results / f"tables/{name}.parquet", [], TABLES[name])


@app.command()
def claims(results: Path, founding: Annotated[Path, typer.Option()]) -> None:
    """Judge the claims of the founding works, and those of the study's config."""
    with _analysing():
        judge_claims(results, founding=founding)


@app.command()
def report(results: Annotated[Path, typer.Argument()] = Path("results")) -> None:
    """Draw the figures and write report.html from the tables."""
    with _analysing():
        from joulefront.machine.disks import writes_to
        from joulefront.report.page import build_report
        from joulefront.store.ownership import require_replaceable

        require_replaceable([results / "report.html"], "report a copy of the tables elsewhere")
        writes_to(results)
        build_report(results)


@app.command()
def summary(results: Annotated[Path, typer.Argument()] = Path("results")) -> None:
    """Print the recommendation, and what failed."""
    from joulefront.report.summary import summarise

    print(summarise(results))
