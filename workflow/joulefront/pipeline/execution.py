"""What happens before Snakemake's first job and after its last."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from joulefront.cases import staleness
from joulefront.cases.plan import Plan
from joulefront.errors import JoulefrontError
from joulefront.files import write_text
from joulefront.machine.disks import require_room
from joulefront.pipeline.jobs import CONFIRM, PlannedPipeline, is_older
from joulefront.pipeline.resolve import located
from joulefront.runner import budget
from joulefront.runner.cost import StudyCost, cost, launches_left
from joulefront.runner.search_cost import search_sentences, steps_hints
from joulefront.schedulers.job_names import job_tag
from joulefront.store import findings
from joulefront.units import three_digits


@contextmanager
def dry_run(pipeline: PlannedPipeline) -> Iterator[None]:
    costs = _announce_and_check(pipeline)
    yield
    plan = pipeline.plan
    cases = plan.open_cases()
    times = plan.launch_times(cases)
    fewest = {case.case_id: launches_left(plan, case, times[case.case_id])[0] for case in cases}
    costs += steps_hints(plan, fewest)
    print("", *costs, sep="\n", file=sys.stderr)  # again, since Snakemake's lines bury them


@contextmanager
def real_run(pipeline: PlannedPipeline) -> Iterator[None]:
    """Lock the results folder and prepare it. At the end, cancel the jobs that are left."""
    files, submits = pipeline.files, pipeline.submits and pipeline.measures
    with files.claim():
        files.remove_scratch()
        require_room(files.results)
        _announce_and_check(pipeline)
        with _only_these_jobs(pipeline) if submits else nullcontext():
            _save_changes(pipeline)
            _remove_outdated(pipeline)
            yield


def cost_sentences(plan: Plan) -> list[str]:
    """What is measured again, and what the searches and the rounds will cost."""
    in_rounds, searches = cost(plan), list(search_sentences(plan))
    rounds = [str(in_rounds)] if in_rounds.cases or not searches else []
    return [*staleness.sentences(plan), *searches, *rounds]


def _costs(pipeline: PlannedPipeline) -> list[str]:
    """The plan's sentences, and what the targets `confirm` and `so_far` change about them."""
    sentences = cost_sentences(pipeline.plan)
    if not pipeline.measures:
        return [*sentences, "The target `so_far` launches nothing, and reports what exists."]
    if not pipeline.stamps[CONFIRM]:
        return sentences
    if (confirming := pipeline.confirming_cost()) is None:
        return [*sentences, "Confirming comes on top, and its cost depends on which cases win."]
    if not confirming.cases:
        return sentences
    nothing = str(StudyCost())
    return [*(each for each in sentences if each != nothing), confirming.sentence("To confirm")]


def check_can_start(pipeline: PlannedPipeline, enforce_budget: bool = True) -> None:
    """Raises if the budget or the scheduler would stop the run."""
    with located(pipeline.config):
        budget.allowances(pipeline.plan, enforce_budget, pipeline.bags.node_hours())
    for request in pipeline.requests() if pipeline.submits else ():
        pipeline.plan.spec.scheduler.try_request(request)


def _announce_and_check(pipeline: PlannedPipeline) -> list[str]:
    """Say what the run will cost, and refuse one that the budget or the scheduler would stop."""
    plan = pipeline.plan
    costs = _costs(pipeline)
    print(*plan.skipped, *costs, *pipeline.bags.sentences(), sep="\n", file=sys.stderr)
    if most := plan.study.budget:
        spent = three_digits(budget.spent_hours(plan))
        print(f"Of the budget of {most:g} node-hours, {spent} are spent.", file=sys.stderr)
    check_can_start(pipeline, enforce_budget=pipeline.measures)
    return costs


@contextmanager
def _only_these_jobs(pipeline: PlannedPipeline) -> Iterator[None]:
    scheduler, tag = pipeline.plan.spec.scheduler, job_tag(pipeline.files.results)
    if ids := scheduler.unfinished_jobs(tag):
        cure = " ".join([scheduler.cancel_command, *ids])
        raise JoulefrontError(f"a run that was killed left jobs. Wait for them, or: {cure}")
    try:
        yield
    finally:  # at Ctrl-C, Snakemake misses the jobs that it is just submitting or asking about
        try:
            if ids := scheduler.unfinished_jobs(tag):
                scheduler.cancel(ids)
        except JoulefrontError as error:
            print(f"{error}. If jobs named {tag} are left, cancel them.", file=sys.stderr)


def _save_changes(pipeline: PlannedPipeline) -> None:
    """Snakemake misses a change if it has no record of a file, as after the folder was moved."""
    files = pipeline.files
    texts = {files.literature_list: json.dumps(list(map(str, pipeline.literature)))}
    if files.spec.exists():
        texts[files.spec] = f"{pipeline.spec_text()}\n"
    for path, text in texts.items():  # an unchanged file keeps its time, so nothing is built again
        if not path.exists() or path.read_bytes() != text.encode():
            write_text(path, text)


def _remove_outdated(pipeline: PlannedPipeline) -> None:
    """Delete the stamps of unfinished work, and the tables that the study no longer asks for."""
    files = pipeline.files
    paths = pipeline.unfinished_outputs()
    if files.tabulated.exists() and is_older(files.table("bags")[0], pipeline.bags.journals()):
        paths.append(files.tabulated)
    paths += set(files.table(*findings.TABLES)) - set(pipeline.findings)
    if files.table("tuning")[0] in paths:
        files.mpi_settings.keep_only([])
    for path in paths:
        path.unlink(missing_ok=True)
    pipeline.outdated.clear()
