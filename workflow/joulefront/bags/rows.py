"""A bag's plan and its outcome as rows, for the tables and the command line alike."""

from dataclasses import asdict

from joulefront.bags import journal, wording
from joulefront.bags.folder import StoredSurvey
from joulefront.bags.plan import BagPlan
from joulefront.bags.runner import BagRunner
from joulefront.bags.spending import OUT_OF_BUDGET, Spent
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.energy.channel import MODELLED
from joulefront.search.bag_space import guesses
from joulefront.store import bag_usage
from joulefront.store.parquet import Row, write_table
from joulefront.store.schemas import BAG_PLANS, BAGS
from joulefront.units import counted, format_energy

_FAILURES_NAMED = 5
_KIND = ("energy_method", "energy_boundary")


def plan_rows(found: StoredSurvey, planned: BagPlan) -> list[Row]:
    return [
        {
            "label": each.label,
            "nodes": each.nodes,
            **asdict(each.forecast),
            "energy_method": found.energy_method,
            "energy_boundary": found.energy_boundary,
            "on_front": each in planned.front,
            "recommended": each is planned.choice,
        }
        for each in sorted(planned.schedules, key=lambda each: each.forecast.makespan_s)
    ]


def outcome_row(runner: BagRunner, found: StoredSurvey | None, planned: BagPlan | None) -> Row:
    latest, tasks = runner.folder.latest(), runner.tasks
    done = sum(latest.get(task.key, {}).get("status") == "ok" for task in tasks)
    failures, changes = runner.failures(), runner.changes()
    row: Row = {
        "tasks": len(tasks),
        "done": done,
        "failed": len(failures),
        "failures": failures[:_FAILURES_NAMED],
        "changed": len(changes.tasks),
        "changes": wording.change_sentences(changes, runner.redo),
        "deadline_s": runner.bag.deadline,
        "limits": runner.limits or None,
        "remedy": (planned and planned.remedy) or None,
        "warnings": [*runner.warnings, *wording.blind_spots(changes)],
    }
    if found:
        survey = found.survey
        row |= {
            "sampled": len(survey.sampled_s),
            "censored": survey.censored,
            "more_needed": survey.sample(found.left).more_needed(),
            "probes": survey.probes,
            "survey_time_s": survey.time_s,
            "survey_energy_j": survey.energy_j,
            "wasted_j": survey.wasted_j,
            "energy_method": found.energy_method,
            "energy_boundary": found.energy_boundary,
        }
        row["warnings"] += survey_warnings(found)
    last, flags = _last_run(runner)
    # A row has one kind of energy, so it leaves out a run from before a survey with another.
    if all(row.get(name, last.get(name)) == last.get(name) for name in _KIND):
        row |= last
        row["warnings"] += [f"The run's energy is flagged: {', '.join(flags)}."] if flags else []
    row["warnings"] += _lateness(runner)
    choice, held = planned and planned.choice, sum(found.held.values()) if found else 0
    if choice and choice.nodes > held and "label" not in row:
        needs = f"the plan needs {choice.nodes} nodes, and was made on {held}"
        row["remedy"] = "; ".join(filter(None, [row["remedy"], needs]))
    return row


def survey_warnings(found: StoredSurvey) -> list[str]:
    warnings = [*found.survey.advice, *_payoff(found), *found.warnings]
    if censored := found.survey.censored:
        warnings.append(
            f"{counted(censored, 'sampled task')} failed or timed out. Their times "
            "count as they were, so the figures are for one attempt at each task."
        )
    return warnings


def _lateness(runner: BagRunner) -> list[str]:
    calls = bag_usage.read(runner.folder.path)
    if not (calls and calls[-1].ending == "finished" and runner.bag.deadline):
        return []
    time_s = Spent.of(calls[:-1]).time_s + calls[-1].time_s
    return [wording.lateness(time_s, runner.bag.deadline)] * (time_s > runner.bag.deadline)


def _why_it_stands_still(runner: BagRunner, found: StoredSurvey | None) -> str | None:
    """Why the rest of a bag is not run, where that has come about since it was planned."""
    calls, left = bag_usage.read(runner.folder.path), len(runner.unfinished())
    if not (calls and left) or calls[-1].ending == "finished":
        return None
    if found and not (now := runner.plan(found, left)).choice:
        return now.remedy
    return OUT_OF_BUDGET if calls[-1].ending == "out of budget" else None


def _payoff(found: StoredSurvey) -> list[str]:
    survey, tasks = found.survey, found.left
    measured = {each.configuration: each for each in survey.performances}
    if not survey.probes or len(measured) == 1:
        return []
    guess = measured[guesses(list(measured))[0]]
    saved_j = tasks * (guess.task_j - min(each.task_j for each in survey.performances))
    saved, cost = format_energy(saved_j), format_energy(survey.wasted_j)
    mark = ", by modelled energy" if found.energy_method == MODELLED else ""
    verdict = "paid for itself" if saved_j > survey.wasted_j else "did not pay for itself"
    return [
        f"The search {verdict}: it cost {cost}, and saves up to {saved} on the rest of the "
        f"bag against {guess.configuration}{mark}."
    ]


def _last_run(runner: BagRunner) -> tuple[Row, list[str]]:
    """The columns of the last run that ended, and the flags on its energy."""
    row: Row = {}
    flags = []
    for batch in runner.folder.batches():
        begin, end = batch[0], batch[-1]
        if begin["phase"] == journal.RUN and end["kind"] == "end":
            row = {"label": begin["label"], "run_tasks": begin["tasks"], **begin["predicted"]}
            row |= {"actual_makespan_s": end["makespan_s"], "actual_energy_j": end["energy_j"]}
            row |= {name: end[name] for name in _KIND}
            flags = end["energy_flags"]
    return row, flags


def build_bag_tables(study: Study) -> None:
    plans, outcomes = [], []
    for name, bag in study.bags.items():
        if bag.has_commands:
            runner, planned = BagRunner.of_study(study, name, Site()), None
            if (found := runner.stored_survey()) and found.left:
                planned = runner.plan(found, found.left, found.spent)
                plans += [
                    {"bag": name, "tasks": found.left} | row for row in plan_rows(found, planned)
                ]
            row = {"bag": name} | outcome_row(runner, found, planned)
            if row["done"] == row["tasks"]:  # what stood in the plan's way no longer does
                row["remedy"] = None
            outcomes.append(row | {"remedy": _why_it_stands_still(runner, found) or row["remedy"]})
    write_table(study.results / "tables/bag_plans.parquet", plans, BAG_PLANS)
    write_table(study.results / "tables/bags.parquet", outcomes, BAGS)
