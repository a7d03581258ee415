"""joulefront bag: estimate, plan and run a bag of independent tasks."""

import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from joulefront.cli.common import JsonFlag, RestOption, emit, option, parsed, prepare_to_launch
from joulefront.errors import BadInput
from joulefront.text_table import table_lines
from joulefront.units import counted, format_duration

if TYPE_CHECKING:
    from joulefront.bags.runner import BagRunner

_OPTIONS = "options.json"

app = typer.Typer(help="Estimate, plan and run a bag of independent tasks.", no_args_is_help=True)


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


@app.command()
def estimate(
    runtimes: Annotated[Path, typer.Argument(help="CSV, SWF, WfFormat or sacct's output.")],
    slots: Annotated[int, typer.Option(min=1, help="Tasks that run at once, in all.")] = 1,
    sample: Annotated[
        float | None, option("SHARE", "Of the bag. Default: 0.1; if sequential, at most all.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    trials: Annotated[int, typer.Option(min=1, help="Independent samples to draw.")] = 1,
    sequential: Annotated[
        bool, _flag("--sequential", "Sample until the bound is within 5% of the estimate.")
    ] = False,
    random: Annotated[bool, _flag("--random", "Do not stratify the sample.")] = False,
    by: Annotated[str | None, option("COL", "Stratify by this, not by place in the list.")] = None,
    kind: Annotated[
        str | None, option("NAME", "Only this program's, or job name's, tasks.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Replay a recorded bag, seeing only a sample of it."""
    import numpy as np

    from joulefront.bags.runtimes import read_runtimes
    from joulefront.bags.sampling import SamplingReplay

    share = sample if sample is not None else 1.0 if sequential else 0.1
    if not 0 < share <= 1:
        raise BadInput(f"--sample is a share of the bag, above 0 and at most 1, not {share:g}")
    if random and by:
        raise BadInput("--by stratifies the sample, and --random does not: give one of them")
    bag = read_runtimes(runtimes, kind, by)
    replay, rng = SamplingReplay(bag, slots, stratified=not random), np.random.default_rng(seed)
    data = {
        "tasks": len(bag.seconds),
        "censored": len(bag.censored),
        "slots": slots,
        "recorded": {"work_s": replay.work_s, "makespan_s": replay.makespan_s},
        "trials": [asdict(replay.trial(share, rng, sequential)) for _ in range(trials)],
        "warnings": bag.warnings,
    }
    for warning in bag.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    emit(as_json, data, _estimate_text(data))


def _estimate_text(data: dict[str, Any]) -> str:
    trials, first = data["trials"], data["trials"][0]
    rows = [["", "estimate", "95% bound", "recorded"]]
    for name in ("work", "makespan"):
        truth = data["recorded"][f"{name}_s"]
        figures = map(format_duration, (first[f"{name}_s"], first[f"{name}_upper_s"], truth))
        held = sum(trial[f"{name}_upper_s"] >= truth * (1 - 1e-12) for trial in trials)
        note = f"the bound held in {held:,} of {len(trials):,} trials" if len(trials) > 1 else ""
        rows.append([name, *figures, note])
    tasks, slots = counted(data["tasks"], "task"), counted(data["slots"], "slot")
    lines = [f"{first['sampled']:,} of {tasks} sampled, for {slots}"]
    lines += table_lines(rows, right={1, 2, 3})
    if more := first["more_needed"]:
        lines.append(f"A bound on work within 5% would take about {counted(more, 'more task')}.")
    return "\n".join(lines)


def _levels(flag: str, pairs: list[str] | None) -> dict[str, list[str]] | None:
    found = {}
    for pair in pairs or []:
        name, _, values = pair.partition("=")
        if not values or name in found:
            raise BadInput(f"{flag} {pair}: expected NAME=VALUE,VALUE, with each name once")
        found[name] = values.split(",")
    return found or None


def _remembered(path: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The options of earlier calls on the same tasks hold until they are given anew."""
    from joulefront.bags.masking import hidden

    given = hidden({name: value for name, value in given.items() if value is not None})
    earlier = {}
    if path.exists():
        try:
            earlier = hidden(json.loads(path.read_text()))
        except (ValueError, TypeError, AttributeError):
            earlier = {}
        if not isinstance(earlier.get("tasks") or earlier.get("run"), str):
            raise BadInput(
                f"{path} is damaged, or is not this bag's: move it away, and give the options again"
            )
    is_same = all(earlier.get(key) == given[key] for key in ("tasks", "run") if key in given)
    options = (earlier if is_same else {}) | given
    if not options.keys() & {"tasks", "run"}:
        raise BadInput("give a file of commands, or a template with --run")
    return {name: value for name, value in options.items() if value != "none" or name == "search"}


@app.command("plan", help="Sample a bag of commands, and find how best to run the rest.")
@app.command("run", help="Run what is left of a bag, planning it first if need be.")
def plan_or_run(
    context: typer.Context,
    tasks: Annotated[Path | None, typer.Argument(help="One shell command a line.")] = None,
    run: Annotated[str | None, option("CMD", "Or a template with {parameters}.")] = None,
    shell: Annotated[bool | None, _flag("--shell", "Run the template through bash.")] = None,
    sweep: Annotated[list[str] | None, option("NAME=A,B", "A parameter's values.")] = None,
    parameters: Annotated[Path | None, option("TABLE", "Parameters, a row a task.")] = None,
    deadline: Annotated[str | None, option("TIME", "With the planning; `none` lifts it.")] = None,
    energy_budget: Annotated[str | None, option("ENERGY", "Such as 1.5kWh.")] = None,
    power_limit: Annotated[str | None, option("POWER", "The highest mean power.")] = None,
    max_nodes: Annotated[int | None, option("N", "Default: the nodes that are held.")] = None,
    at_once: Annotated[str | None, option("N,N", "Tasks on a node, to choose from.")] = None,
    threads: Annotated[str | None, option("N,N", "Threads a task, to choose from.")] = None,
    gpus: Annotated[int | None, option("N", "GPUs a task.")] = None,
    knob: Annotated[list[str] | None, option("NAME=A,B", "Such as cpu_mhz=1800,2400.")] = None,
    alternative: Annotated[list[str] | None, option("NAME=A,B", "Of the same work.")] = None,
    repeatable: Annotated[
        bool | None, _flag("--repeatable/--not-repeatable", "Tasks are safe to run again.")
    ] = None,
    search: Annotated[str | None, option("HOW", "model, none, ebats or exhaustive.")] = None,
    sample: Annotated[float | None, option("SHARE", "The most to sample. Default: 0.1.")] = None,
    retries: Annotated[int | None, option("N", "Further attempts at a failed task.")] = None,
    timeout: Annotated[str | None, option("TIME", "End a task after so long.")] = None,
    redo_changed: Annotated[
        bool, _flag("--redo-changed", "Run finished tasks again if their inputs have changed.")
    ] = False,
    out: Annotated[Path | None, option("DIR", "Default: the file's name, and .bag.")] = None,
    array: Annotated[
        Path | None, option("FILE", "Write a Slurm array script; run nothing.")
    ] = None,
    launcher: Annotated[str | None, option("CMD", "Starts MPI in a Slurm job.")] = None,
    rest_w: RestOption = None,
    sysfs: Annotated[Path, option("ROOT", "Where sensors and knobs are.")] = Path("/sys"),
    as_json: JsonFlag = False,
) -> None:
    from joulefront.bags.array import require_replaceable
    from joulefront.bags.folder import BagFolder
    from joulefront.bags.masking import revealed
    from joulefront.bags.runner import BagRunner
    from joulefront.config.bags import Bag
    from joulefront.config.site import Site
    from joulefront.config.study import EnergySettings
    from joulefront.files import write_text

    given = {name: value for name, value in context.params.items() if name in Bag.model_fields}
    given |= {
        "tasks": tasks and str(tasks),
        "parameters": parameters and str(parameters),
        "sweep": _levels("--sweep", sweep),
        "knobs": _levels("--knob", knob),
        "alternatives": _levels("--alternative", alternative),
        "at_once": at_once and at_once.split(","),
        "threads": threads and threads.split(","),
        "rest_w": rest_w,
    }
    folder = BagFolder(out or Path(f"{tasks.name if tasks else 'template'}.bag"))
    options = _remembered(folder.path / _OPTIONS, given)
    keys = revealed(dict(options))
    energy = parsed(EnergySettings, sysfs=sysfs, rest_w=keys.pop("rest_w", None))
    bag = parsed(Bag, **keys)
    if array:
        require_replaceable(array)
    site = parsed(Site, launcher=launcher)
    runner = BagRunner(bag, folder, energy, site)
    where = [*([str(tasks)] if tasks else []), *(["--out", str(out)] if out else [])]
    runner.redo = shlex.join(["joulefront", "bag", "run", *where, "--redo-changed"])
    runner.redoes_changed = redo_changed
    with runner.locked():
        write_text(folder.path / _OPTIONS, json.dumps(options))
    prepare_to_launch()
    if context.info_name == "run" and not array:
        _run(runner, as_json)
    else:
        _plan(runner, array, as_json)


def _plan(runner: "BagRunner", array: Path | None, as_json: bool) -> None:
    from joulefront.bags import rows, wording
    from joulefront.bags.array import write_array
    from joulefront.bags.runner import say

    runner.survey()
    found, left = runner.stored_survey(), runner.unfinished()
    planned = runner.plan(found, len(left)) if found and left else None
    row = rows.outcome_row(runner, found, planned)
    schedules = rows.plan_rows(found, planned) if found and planned else []
    front = [each for each in schedules if each["on_front"]]
    choice = next((each for each in schedules if each["recommended"]), None)
    lines = [*wording.survey_sentences(row), "", *row["failures"], *row["changes"]]
    lines.append(f"{wording.tally(row)}.")
    lines += ["The rest:", *wording.plan_lines(row, front, choice)] if planned else []
    data = row | {"front": front, "recommended": choice, "schedules": schedules}
    emit(as_json, data, "\n".join(lines))
    if planned and not planned.choice:
        raise runner.no_choice(planned.remedy)
    if array and planned and planned.choice:
        write_array(array, runner, planned.choice, left)
        say(f"To run the rest, submit {array}.")
    raise typer.Exit(1 if row["changed"] else 0)


def _run(runner: "BagRunner", as_json: bool) -> None:
    from joulefront.bags import rows, wording

    earlier = runner.stored_survey()
    runner.run()
    row = rows.outcome_row(runner, found := runner.stored_survey(), None)
    if earlier and found == earlier:  # the call that planned has described the plan
        described = rows.survey_warnings(earlier)
        notes = [each for each in row["warnings"] if each not in described]
    else:
        notes = list(wording.survey_sentences(row))
    lines = [*notes, "", *wording.run_lines(row), *row["changes"], f"{wording.tally(row)}."]
    emit(as_json, row, "\n".join(lines).lstrip("\n"))
    raise typer.Exit(0 if row["done"] == row["tasks"] and not row["changed"] else 1)
