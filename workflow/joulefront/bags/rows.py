"""A bag's plan and its outcome as rows, for the tables and the command line alike."""

from dataclasses import asdict

from joulefront.bags import ledger, wording
from joulefront.bags.campaign import Campaign
from joulefront.bags.ledger import Findings
from joulefront.bags.plan import Plan
from joulefront.bags.space import guesses
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.decision.choice import describe_limits
from joulefront.energy.channel import MODELLED
from joulefront.store.parquet import Row, write_table
from joulefront.store.schemas import BAG_PLANS, BAGS
from joulefront.units import counted, format_energy

_FAILURES_NAMED = 5
_KIND = ("energy_method", "energy_boundary")


def plan_rows(found: Findings, planned: Plan) -> list[Row]:
    return [
        {
            "label": each.label,
            "nodes": each.nodes,
            **asdict(each.outlook),
            "energy_method": found.energy_method,
            "energy_boundary": found.energy_boundary,
            "on_front": each in planned.front,
            "recommended": each is planned.choice,
        }
        for each in sorted(planned.schedules, key=lambda each: each.outlook.makespan_s)
    ]


def outcome_row(campaign: Campaign, found: Findings | None, planned: Plan | None) -> Row:
    latest, tasks = campaign.ledger.latest(), campaign.tasks
    done = sum(latest.get(task.key, {}).get("status") == "ok" for task in tasks)
    failures, changes = campaign.failures(), campaign.changes()
    row: Row = {
        "tasks": len(tasks),
        "done": done,
        "failed": len(failures),
        "failures": failures[:_FAILURES_NAMED],
        "changed": len(changes.tasks),
        "changes": wording.change_sentences(changes, campaign.redo),
        "deadline_s": campaign.bag.deadline,
        "limits": describe_limits(campaign.bag) or None,
        "remedy": (planned and planned.remedy) or None,
        "warnings": [*campaign.warnings, *wording.blind_spots(changes)],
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
        row["warnings"] += [*survey.advice, *_payoff(found), *found.warnings]
        if survey.censored:
            row["warnings"].append(
                f"{counted(survey.censored, 'sampled task')} failed or timed out. Their times "
                "count as they were, so the figures are for one attempt at each task."
            )
    last, flags = _last_run(campaign)
    # A row has one kind of energy, so it leaves out a run from before a survey with another.
    if all(row.get(name, last.get(name)) == last.get(name) for name in _KIND):
        row |= last
        row["warnings"] += [f"The run's energy is flagged: {', '.join(flags)}."] if flags else []
    choice, held = planned and planned.choice, sum(found.held.values()) if found else 0
    if choice and choice.nodes > held and "label" not in row:
        needs = f"the plan needs {choice.nodes} nodes, and was made on {held}"
        row["remedy"] = "; ".join(filter(None, [row["remedy"], needs]))
    return row


def _payoff(found: Findings) -> list[str]:
    survey, tasks = found.survey, found.left
    readings = {each.configuration: each for each in survey.readings}
    if not survey.probes or len(readings) == 1:
        return []
    guess = readings[guesses(list(readings))[0]]
    saved_j = tasks * (guess.task_j - min(each.task_j for each in survey.readings))
    saved, cost = format_energy(saved_j), format_energy(survey.wasted_j)
    mark = ", by modelled energy" if found.energy_method == MODELLED else ""
    verdict = "paid for itself" if saved_j > survey.wasted_j else "did not pay for itself"
    return [
        f"The search {verdict}: it cost {cost}, and saves up to {saved} on the rest of the "
        f"bag against {guess.configuration}{mark}."
    ]


def _last_run(campaign: Campaign) -> tuple[Row, list[str]]:
    """And the flags on its energy."""
    row: Row = {}
    flags = []
    for stint in campaign.ledger.stints():
        begin, end = stint[0], stint[-1]
        if begin["phase"] == ledger.RUN and end["kind"] == "end":
            row = {"label": begin["label"], "run_tasks": begin["tasks"], **begin["predicted"]}
            row |= {"actual_makespan_s": end["makespan_s"], "actual_energy_j": end["energy_j"]}
            row |= {name: end[name] for name in _KIND}
            flags = end["energy_flags"]
    return row, flags


def build_bag_tables(study: Study) -> None:
    plans, outcomes = [], []
    for name, bag in study.bags.items():
        if bag.has_commands:
            campaign, planned = Campaign.of_study(study, name, Site()), None
            if (found := campaign.findings()) and found.left:
                planned = campaign.plan(found, found.left)
                plans += [
                    {"bag": name, "tasks": found.left} | row for row in plan_rows(found, planned)
                ]
            outcomes.append({"bag": name} | outcome_row(campaign, found, planned))
    write_table(study.results / "tables/bag_plans.parquet", plans, BAG_PLANS)
    write_table(study.results / "tables/bags.parquet", outcomes, BAGS)
