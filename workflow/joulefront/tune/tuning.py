"""`joulefront tune` from start to end.

Reference: commands, tune

The exit status is 2 if tune needs an answer from you, and 1 if no layout worked. `--json` prints:

- `current` and `recommended`: the `nodes`, `ranks`, `threads` and `gpus`, and a full run's
  `time_s`, `energy_j` and `node_hours`. Once measured, they also have intervals, `projected`,
  `energy_method` and `settings`. `recommended` is null with `-n`, or if nothing meets the deadline.
  `remedy` then says what would meet it.
- `script` or `command`: what to submit or paste.
- `study` and `results`: their paths. `tuning_node_hours` is what the study has used.
- `code`, `steps`, `line`, `account`, `partition`, `notes` and `method`: what was understood. The
  method is `probes`, `fewer_steps`, `rate` or `whole`.
- With `-n`, `cost` and any `obstacle` to tuning here.
"""

import shlex
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from joulefront import secrets
from joulefront.errors import BadInput
from joulefront.pipeline.execution import check_can_start, cost_sentences
from joulefront.pipeline.jobs import PlannedPipeline
from joulefront.text_table import table_lines
from joulefront.tune import answer, running
from joulefront.tune.answer import Answer
from joulefront.tune.new_script import write_script
from joulefront.tune.study import Understanding
from joulefront.units import format_duration, three_digits

Say = Callable[[str], None]


@dataclass
class TuneOutcome:
    data: dict[str, Any]  # for --json
    status: int = 0


def _understood(found: Understanding) -> dict[str, Any]:
    program = next(iter(found.config["programs"].values())) if found.config else {}
    today = answer.unmeasured(found.today)
    if found.is_off_cluster and found.obstacle:  # only the cluster can tell what is not stated
        today |= {name: getattr(found.job.stated, name) for name in ("nodes", "ranks")}
    return {
        "current": today,
        "recommended": None,
        "script" if found.job.script else "command": None,
        "tuning_node_hours": 0.0,
        "program": secrets.masked(found.job.launch.program),
        "code": found.facts.code or None,
        "steps": program.get("steps") or found.facts.steps,
        "method": found.length and found.length.method,
        "line": found.job.script and found.job.launch.lines[0],
        "account": found.job.site.get("account"),
        "partition": (found.job.site.get("partition") or {}).get("name"),
        "study": str(found.folder.config),
        "notes": found.notes,
    }


def _description(found: Understanding, is_full: bool) -> Iterator[str]:
    job, scheduler = found.job, found.profile.scheduler
    command = secrets.masked(" < ".join(filter(None, [job.launch.program, job.launch.stdin])))
    known = ", ".join(filter(None, [found.facts.title, job.place if job.script else ""]))
    limit = f", for up to {format_duration(job.time_limit_s)}" if job.time_limit_s else ""
    rows = {
        "Program": command + f"  ({known})" * bool(known),
        "Today": f"{found.today}{limit}",
        "Length": found.length and found.length.text,
        "Varied": is_full and found.varied,
        "Runs on": is_full and found.config and scheduler.pool(found.today.device).title,
        "Launcher": is_full and secrets.masked(found.profile.site.data.get("launcher") or ""),
    }
    yield from table_lines([f"{name}:", text] for name, text in rows.items() if text)
    yield from found.notes


def _checked(pipeline: PlannedPipeline) -> list[str]:
    """What the study will cost. Raises if the budget or the scheduler would refuse it."""
    check_can_start(pipeline)
    return cost_sentences(pipeline.plan)


def dry_run(found: Understanding, say: Say) -> TuneOutcome:
    """Away from its cluster a script may lack its nodes and its inputs, which is no error here."""
    costs: list[str] = []
    try:
        costs = [] if found.obstacle else _checked(found.planned())
    except BadInput as obstacle:
        found.obstacle = obstacle
    if found.obstacle and not (found.is_off_cluster and found.job.script):
        raise found.obstacle
    data = _understood(found)
    say("\n".join([*_description(found, is_full=True), *costs]))
    if found.obstacle:
        say(f"It cannot be tuned yet. {found.obstacle}.")
    elif found.length and found.length.doubt:
        say(f"If that first launch takes longer, tune stops it and says: {found.length.doubt}.")
    if not found.obstacle:
        say(f"Nothing was written. Without -n, the study goes to {found.folder.config}.")
    return TuneOutcome(data | {"cost": costs, "obstacle": found.obstacle and str(found.obstacle)})


def tune(found: Understanding, verbose: bool, say: Say) -> TuneOutcome:
    if found.obstacle:
        raise found.obstacle
    assert found.length
    folder, texts = found.folder, found.texts()
    _checked(pipeline := found.planned())
    print(*_description(found, is_full=verbose), sep="\n", file=sys.stderr, flush=True)
    edited = folder.edited(texts)
    for path in edited:
        print(f"{path} has been edited, and is used as it is.", file=sys.stderr)
    is_tried = found.length.doubt and folder.config not in edited
    trial_hours = running.require_short(found, verbose) if is_tried else 0.0
    folder.write(texts)
    status, summary = running.run_pipeline([*folder.run_arguments(), *["--verbose"] * verbose])
    data = _understood(found)
    if status > 1 or not (summary.strip() and running.has_fresh_tables(pipeline)):
        say(summary.strip() or f"The study is {folder.config}. The same call goes on with it.")
        return TuneOutcome(data | {"tuning_node_hours": None}, status or 1)
    result = Answer.read(found, pipeline.plan)
    command = result.advice.get("command")
    say(_summary(summary, command, found))
    for key, row in (("current", result.current), ("recommended", result.recommended)):
        data |= {key: answer.figures(row, found)} if row else {}
    if found.length.cut_to_h and (best := data["recommended"]):
        say(
            f"The launches and the figures above are for {found.length.cut_to_h:g} h. Your "
            f"full run takes {format_duration(best['time_s'])} "
            f"({three_digits(best['node_hours'])} node-hours)."
        )
    if found.job.script and result.recommended:
        try:
            path, lines = write_script(found, result)
            data["script"] = str(path)
            say("\n".join(lines))
        except BadInput as refusal:
            print(f"error: {refusal}. Make the change above by hand", file=sys.stderr)
            status = 1
    elif command:
        data["command"] = command
    say(folder.how_to_try_more(edited))
    data["tuning_node_hours"] = result.node_hours + trial_hours
    data["results"] = str(result.plan.study.results)
    data["remedy"] = result.advice.get("remedy")
    return TuneOutcome(data, status)


def _summary(text: str, command: str | None, found: Understanding) -> str:
    """For a script, the user's own takes the place of the one that the pipeline writes."""
    confirm = shlex.join(["joulefront", "run", "confirm", *found.folder.run_arguments()])
    retry = "--config remeasure=failed`"
    text = text.replace(f"`joulefront run {retry}", f"`{found.folder.rerun_command} {retry}")
    lines = text.strip("\n").replace("`joulefront run confirm`", f"`{confirm}`").split("\n")
    return "\n".join(line for line in lines if not (found.job.script and line.strip() == command))
