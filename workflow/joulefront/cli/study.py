"""joulefront study: the stages that the workflow's rules call."""

import gc
import sys
from contextlib import AbstractContextManager, nullcontext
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
OutcomeFile = Annotated[Path | None, option("FILE", "Written at the end; empty if no job follows.")]
_USUAL = Path("results/state/study.json")
_CONFIRM_HELP = "Launch each recommended case, and the one that it is set against, afresh."
_GOES_ON = "another job must go on\n"


@app.callback()
def _start() -> None:
    from joulefront.pipeline.tether import end_with_snakemake

    end_with_snakemake()


def _resolved(path: Path, writes_tables: bool = True) -> "Spec":
    from joulefront.cases.spec import Spec
    from joulefront.machine.disks import writes_to

    spec = Spec.read(path)
    if writes_tables:
        from joulefront.pipeline.files import OTHER_RESULTS, Files
        from joulefront.store.ownership import require_replaceable

        require_replaceable(Files(spec.study.results).tables(), OTHER_RESULTS)
    writes_to(spec.study.results)
    spec.scheduler.restore_environment()
    return spec


@app.command("confirm", help=_CONFIRM_HELP)
@app.command("search", help="Make the probes of one allocation in one wave of the searches.")
@app.command("measure", help="Launch the cases of one allocation that still need it.")
def _launch(
    context: typer.Context,
    allocation: Annotated[str, typer.Argument(help="Device and node count, such as cpu-1.")],
    spec: SpecFile = _USUAL,
    log: Annotated[Path | None, option("FILE", "Write a line for each launch here.")] = None,
    outcome: OutcomeFile = None,
    wave: Annotated[int, typer.Option(min=1, max=3, help="Which wave, for `search`.")] = 1,
) -> None:
    from joulefront.cases.plan import Plan
    from joulefront.files import write_text
    from joulefront.machine.locks import machine
    from joulefront.pipeline.pending import pending_confirmation
    from joulefront.runner import job
    from joulefront.runner.progress import Display
    from joulefront.store.ownership import require_replaceable

    if log:
        Display.report_to_run(log.stem)
    if outcome and not (outcome.is_file() and outcome.read_bytes() == _GOES_ON.encode()):
        require_replaceable([outcome], "name another --outcome")
    resolved = _resolved(spec, writes_tables=False)
    with nullcontext() if resolved.scheduler.submits else machine(alone=True):
        prepare_to_launch()
        plan = Plan(resolved)
        if allocation not in (known := plan.allocations()):
            hint = suggestion(allocation, known)
            raise BadInput(f"the study has no allocation '{allocation}'; {hint}")
        try:
            pending = pending_confirmation(plan) if context.info_name == "confirm" else None
            wave *= context.info_name == "search"
            goes_on = job.run(plan, known[allocation], log, pending, wave)
        except (KeyboardInterrupt, SystemExit):
            print("Stopped. Finished launches are kept; run again for the rest.", file=sys.stderr)
            raise
    if outcome:
        write_text(outcome, _GOES_ON if goes_on else "")


@app.command()
def searched(spec: SpecFile = _USUAL) -> None:
    """Note that the searches are over, so that the next run does not take them up again."""
    from joulefront.cases.plan import Plan

    Plan(_resolved(spec, writes_tables=False)).end_searches()


@app.command()
def bag(
    stage: Annotated[str, typer.Argument(help="plan or run.")],
    name: Annotated[str, typer.Argument(help="The bag's folder under results/bags.")],
    spec: SpecFile = _USUAL,
) -> None:
    """Sample a bag of commands, or run the rest of it. The report says what came of it."""
    from joulefront.bags.runner import BagRunner, NoChoice, say, slug
    from joulefront.bags.spending import OutOfBudget
    from joulefront.bags.survey import NothingFinished
    from joulefront.runner.progress import Display

    resolved = _resolved(spec, writes_tables=False)
    names = {slug(key): key for key, each in resolved.study.bags.items() if each.has_commands}
    stages = {"plan": BagRunner.survey, "run": BagRunner.run}
    for word, known in ((name, names), (stage, stages)):
        if word not in known:
            raise BadInput(
                f"'{word}' is no bag of commands, and no stage; {suggestion(word, known)}"
            )
    Display.report_to_run(f"bag-{name}-{stage}")
    Display(None).show(f"{'Planning' if stage == 'plan' else 'Running'} the bag {name}")
    prepare_to_launch()
    submits = resolved.scheduler.submits
    runner = BagRunner.of_study(resolved.study, names[name], resolved.site, submits)
    try:
        if stage == "plan" or runner.stored_survey():
            stages[stage](runner)
    except (NoChoice, NothingFinished, OutOfBudget) as error:
        say(f"warning: {error}")


def _analysing() -> AbstractContextManager[None]:
    """Wait until no measurement is under way on this computer."""
    from joulefront.machine.locks import machine

    return machine(alone=False)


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
    with _analysing():
        from joulefront.cases.plan import Plan
        from joulefront.tables.build import build_tables

        build_tables(Plan(resolved))


@app.command()
def tuning(spec: SpecFile = _USUAL) -> None:
    """Judge the MPI's settings, and write those that won as environment files."""
    resolved = _resolved(spec)
    with _analysing():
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
    with _analysing():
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
