"""The columns and warnings of cases that are ranked for each unit of work."""

from joulefront.cases.case import Case
from joulefront.decision.columns import interval
from joulefront.decision.ranking import RankingGroup
from joulefront.decision.rate import PerWork, unit_of
from joulefront.store.parquet import Row


def rate_columns(ranking: RankingGroup, case: Case) -> Row:
    """Nothing for a program without `rate`. Joules are given only where the unit is known."""
    option, rate = ranking.options[case.case_id], case.settings.ranked_rate
    if not (rate and isinstance(option, PerWork)):
        return {}
    least = ranking.least_energy
    row = {
        "rate_metric": rate.metric,
        **interval("work_rate", "", option.rate),
        **interval("relative_energy", "", option.energy, lambda each: each / least),
    }
    if unit := unit_of(case, ranking.evidence[case.case_id].measured):
        row |= {"rate_unit": str(unit), "work_unit": unit.piece}
        row |= interval("time_per_work", "_s", option.time, lambda each: each * unit.seconds)
        row |= interval("energy_per_work", "_j", option.energy, lambda each: each * unit.seconds)
    return row


def rate_of_each_launch(ranking: RankingGroup, case: Case) -> list[float] | None:
    option = ranking.options[case.case_id]
    return list(option.rates.values()) if isinstance(option, PerWork) else None


def rate_warnings(ranking: RankingGroup) -> list[str]:
    """What a reader might take a group's limits or figures for, and they are not."""
    case, limits = ranking.cases[0], ranking.limits
    if not (rate := case.settings.ranked_rate):
        return []
    found = []
    kinds = {"deadline": limits.deadline, "energy budget": limits.energy_budget}
    if not rate.at_least and (given := [name for name, limit in kinds.items() if limit]):
        found.append(
            f"one launch is held to the {' and the '.join(given)}, however little work it does. "
            f"To demand a speed, write `rate: {{metric: {rate.metric}, at_least: N}}`"
        )
    if not unit_of(case, ranking.evidence[case.case_id].measured):
        found.append(
            f"the unit of {rate.metric} is unknown, so energy per unit of work is only relative. "
            f"For joules, give it as in `rate: {{metric: {rate.metric}, unit: steps/s}}`"
        )
    return found
