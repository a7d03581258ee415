"""joulefront tune: from a command or a batch script to the way to run it."""

import json
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from joulefront.cli.common import JsonFlag, RestOption, option, parsed

_HAS_DASHES = "joulefront.tune.has_dashes"


class ScriptOrCommand(TyperCommand):
    """Notes whether the words came after `--`, which the parser would drop without a trace."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_HAS_DASHES] = "--" in args
        try:
            return super().parse_args(ctx, list(args))
        except Exception as error:
            if (
                hasattr(error, "option_name")
                and hasattr(error, "possibilities")
                and "--" not in args
            ):
                ctx.fail(f"no such option: {error.option_name}. A command goes after `--`")
            raise


def _flag(names: str, text: str) -> Any:
    return typer.Option(*names.split(), help=text)


def tune(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="SCRIPT | -- COMMAND", show_default=False)],
    deadline: Annotated[str | None, option("D", "The longest acceptable run, such as 8h.")] = None,
    steps: Annotated[str | None, option("N", "The full run's length, in steps.")] = None,
    progress: Annotated[
        str | None, option("P", "A known code, or a pattern for its progress lines.")
    ] = None,
    progress_file: Annotated[str | None, option("FILE", "The log that has those lines.")] = None,
    whole: Annotated[bool, _flag("--whole", "The run is short: launch all of it.")] = False,
    budget: Annotated[str | None, option("NODE_HOURS", "The most that tuning may use.")] = None,
    profile: Annotated[
        str | None, option("NAME", "slurm submits jobs. Default: so for a script, if sbatch works.")
    ] = None,
    line: Annotated[str | None, option("N", "The line of the script's launch to tune.")] = None,
    nodes: Annotated[str | None, option("LIST", "The node counts to try, such as 1,2,4.")] = None,
    gpus: Annotated[str | None, option("N", "The GPUs that each rank uses.")] = None,
    rest_w: RestOption = None,
    price: Annotated[str | None, option("X", "Your price of a kWh.")] = None,
    node_hour_price: Annotated[str | None, option("X", "Your charge for a node-hour.")] = None,
    currency: Annotated[str | None, option("NAME", "The currency of those prices.")] = None,
    study: Annotated[
        str | None, option("FOLDER", "Where the study goes. Default: tune-NAME-DIGEST.")
    ] = None,
    results: Annotated[str | None, option("FOLDER", "Default: results, in that folder.")] = None,
    dry_run: Annotated[
        bool, _flag("-n --dry-run", "Show what was understood and what it will cost.")
    ] = False,
    verbose: Annotated[bool, _flag("--verbose", "Also show Snakemake's lines.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the best way to run a Slurm script, or a command, with no config."""
    from joulefront.tune import tuning
    from joulefront.tune.options import TuneOptions
    from joulefront.tune.reading import read_job
    from joulefront.tune.study import understand

    given = {name: context.params[name] for name in TuneOptions.model_fields}
    options = parsed(TuneOptions, **given)
    job = read_job(words, context.meta[_HAS_DASHES], options)

    def say(text: str) -> None:
        print(text, file=sys.stderr if as_json else sys.stdout, flush=True)

    found = understand(job, options)
    outcome = tuning.dry_run(found, say) if dry_run else tuning.tune(found, verbose, say)
    if as_json:
        print(json.dumps(outcome.data, allow_nan=False))
    raise typer.Exit(outcome.status)
