"""Cases and recommendations as table rows."""

import json
from collections.abc import Iterator
from statistics import fmean

from joulefront.cases.case import Case
from joulefront.cases.fingerprint import CHANGED
from joulefront.cases.plan import Plan
from joulefront.decision import confirmation
from joulefront.decision.baseline import baseline_columns, current_warnings
from joulefront.decision.choice import admits, describe_limits
from joulefront.decision.columns import footprint, interval
from joulefront.decision.evidence import Evidence, cpu_time
from joulefront.decision.front import Option, is_beaten
from joulefront.decision.ranking import RankingGroup, without_idle_policy
from joulefront.decision.rate import as_launched
from joulefront.decision.soundness import UNVERIFIED
from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.stats.intervals import MIN_SAMPLES, Estimate
from joulefront.store.parquet import Row
from joulefront.tables import one_run, search_rows
from joulefront.tables.energy_columns import EnergyColumns
from joulefront.tables.rate_columns import rate_columns, rate_of_each_launch, rate_warnings
from joulefront.units import counted


def _figures(ranking: RankingGroup, energy: EnergyColumns, case: Case) -> Row:
    option = as_launched(ranking.options[case.case_id])
    return {
        "n": option.time.n,
        "region": ranking.region,
        **interval("time", "_s", option.time),
        **interval("energy", "_j", option.energy),
        **energy.of_case(case),
        "launch_time_s": option.command.time.value,
        "launch_energy_j": option.command.energy.value,
        **one_run.node_hours(option, case.layout.nodes),
        "power_w": option.power.value,
        **rate_columns(ranking, case),
        **search_rows.projection_columns(case, option),
    }


def _half_width(figure: Estimate) -> float:
    return (figure.high - figure.low) / 2 / figure.value if figure.high and figure.low else 0.0


def _warnings(plan: Plan, ranking: RankingGroup, case: Case) -> list[str]:
    evidence, option = ranking.evidence[case.case_id], ranking.options[case.case_id]
    noun = "probe" if case.settings.full_steps else "launch"
    found = [*evidence.warnings, *EnergyColumns(ranking).warnings(case, noun)]
    if evidence.failures:
        found.append(f"{counted(len(evidence.failures), noun)} failed: {evidence.failures[-1][1]}")
    if why := ranking.excluded.get(case.case_id):
        found.append(f"it is not ranked: {why}")
    if ranking.is_too_long(case) and case.case_id not in ranking.excluded:
        found.append("its full run may outlast the partition's time limit, so run it in parts")
    if case.settings.full_steps:
        return found + ["the search is not finished"] * plan.is_open(case)
    if rival := plan.dropped_for(case):
        return [*found, f"it was dropped early: clearly slower and hungrier than {rival.label}"]
    if plan.is_open(case):
        found.append("its measurement is not finished")
    elif (wanted := plan.repeats(case).precision) < (reached := _half_width(option.time)):
        what = "rate" if case.settings.ranked_rate else "time"
        found.append(
            f"its {what} is known to {reached:.1%}, short of the precision of {wanted:.1%}"
        )
    if option.energy.n < MIN_SAMPLES:
        found.append(
            f"fewer than {MIN_SAMPLES} launches give no interval, so the order may be chance"
        )
    return found


def _standings(ranking: RankingGroup) -> dict[object, Row]:
    decision = ranking.decision
    if not decision:
        return {}
    honours = {
        "on_front": set(decision.front),
        "fastest": set(decision.fastest),
        "least_energy": set(decision.least_energy),
        "least_edp": set(decision.least_edp),
        "recommended": set(decision.recommended[:1]),
        "ties_with_recommended": set(decision.recommended[1:]),
    }
    standings: dict[object, Row] = {}
    for option in (ranking.options[case.case_id] for case in ranking.rivals):
        row = standings[option.key] = {name: option in held for name, held in honours.items()}
        row["ties_with_front"] = not (row["on_front"] or is_beaten(option, decision.front))
        row["within_limits"] = admits(ranking.limits, option)
    return standings


def _identity(plan: Plan, case: Case, evidence: Evidence, option: Option | None) -> Row:
    unfinished = evidence.changed_its_inputs and not evidence.measured
    untried = ("failed", CHANGED) if unfinished else ("pending", None)
    status, reason = evidence.failures[-1] if evidence.failures else untried
    if evidence.measured:
        status, reason = evidence.unranked or ("ok", reason)
    if reason and status != UNVERIFIED:
        reason = plan.with_log(case, reason)
    if not evidence.measured:
        status, reason = plan.closed_unlaunched(case) or (status, reason)
    return {
        "case_id": case.case_id,
        "program": case.program,
        "fingerprint": plan.fingerprint[case.case_id],
        "group": case.group,
        "label": case.label,
        "variant": case.variant,
        "weak_series": case.weak_series,
        **vars(case.layout),
        "factors": json.dumps(case.factors),
        "command": plan.target.to_paste(case, search_rows.wall_time(plan, case, option)),
        "status": status,
        "reason": reason,
        "failures": len(evidence.failures),
        "dropped": bool(plan.dropped_for(case)) or search_rows.was_cut_short(evidence),
        "current": case.is_current,
        "metric_names": list(dict.fromkeys(case.settings.metrics) | evidence.metric_names),
        "full_steps": case.settings.full_steps,
        "n": 0,
        "warnings": [],
    }


def case_rows(plan: Plan, evidence: dict[str, Evidence], rankings: list[RankingGroup]) -> list[Row]:
    options = {key: option for ranking in rankings for key, option in ranking.options.items()}
    rows = {
        key: _identity(plan, case, evidence[key], options.get(key))
        for key, case in plan.cases.items()
    }
    for key, columns in search_rows.untried_columns(plan, evidence):
        rows[key] |= columns
    for ranking in rankings:
        standings, energy = _standings(ranking), EnergyColumns(ranking)
        for case in ranking.cases:
            option = as_launched(ranking.options[case.case_id])
            cpu_times = evidence[case.case_id].measured.by_round(cpu_time(ranking.region))
            if case.settings.full_steps:  # only a probe's are known
                cpu_times = {}
            rows[case.case_id] |= {
                "group": ranking.name,
                **_figures(ranking, energy, case),
                "times_s": list(option.times.values()),
                "cpu_times_s": list(map(cpu_times.get, option.times)),
                "energies_j": list(map(option.energies.get, option.times)),
                "measured_energies_j": energy.measured_in_each(case, option),
                "work_rates": rate_of_each_launch(ranking, case),
                "rounds": list(option.times),
                "energy_mean_j": fmean(option.energies.values()),
                "cores_per_node": evidence[case.case_id].job.session.node["cores"],
                **standings.get(case.case_id, {}),
                "warnings": _warnings(plan, ranking, case),
            }
    return list(rows.values())


def recommendation_rows(plan: Plan, rankings: list[RankingGroup]) -> Iterator[Row]:
    for ranking in rankings:
        if not (decision := ranking.decision):
            continue
        notes = [*search_rows.search_warnings(plan, ranking), *ranking.notes]
        limits, rate = ranking.limits, ranking.cases[0].settings.ranked_rate
        row = {
            "group": ranking.name,
            "program": ranking.cases[0].program,
            "limits": describe_limits(limits),
            "deadline_s": limits.deadline,
            "energy_budget_j": limits.energy_budget,
            "power_limit_w": limits.power_limit,
            "least_rate": rate and rate.at_least,
            "rate_metric": rate and rate.metric,
            "remedy": decision.remedy or None,
            "region": ranking.region,
            **EnergyColumns(ranking).of_group(),
            "ties": [option.label for option in decision.recommended[1:]],
            "warnings": notes,
            **search_rows.cost_columns(plan, ranking),
        }
        if steps := ranking.cases[0].settings.full_steps:
            row |= {"region": WHOLE_LAUNCH, "projected": True, "full_steps": steps}
        yield row | (_choice(plan, ranking, decision.choice, notes) if decision.choice else {})


def _against_baseline(plan: Plan, ranking: RankingGroup, advised: Case) -> Row:
    decision = ranking.decision
    assert decision and decision.choice
    row = baseline_columns(ranking, decision.choice)
    if ranking.current:
        row["change"] = one_run.change(advised, ranking.current)
    if baseline := ranking.current_option or decision.baseline:
        nodes = advised.layout.nodes, plan.cases[str(baseline.key)].layout.nodes
        saved = one_run.saved(decision.choice, baseline, *nodes)
        # There is no `saving` where the model cannot judge the baseline's clocks.
        row |= {name: n for name, n in saved.items() if "saving" in row or "energy" not in name}
        row["baseline_case_id"] = baseline.key
    return row


def _choice(plan: Plan, ranking: RankingGroup, choice: Option, notes: list[str]) -> Row:
    case, decision = plan.cases[str(choice.key)], ranking.decision
    assert decision
    advised = without_idle_policy(case)
    # The plain case was tried too and is not the choice, or this one is run today.
    if advised.case_id in plan.cases or case.is_current:
        advised = case
    energy, against = EnergyColumns(ranking), _against_baseline(plan, ranking, advised)
    baseline = plan.cases[against["baseline_case_id"]] if "saving" in against else None
    return {
        "case_id": case.case_id,
        "label": advised.label,
        "command": plan.target.to_paste(advised, search_rows.wall_time(plan, case, choice)),
        **_figures(ranking, energy, case),
        **energy.of_choice(case, baseline),
        "failures": ranking.evidence[case.case_id].faults,
        "risk": decision.risk and decision.risk.value,
        "risk_high": decision.risk and decision.risk.high,
        "too_risky": decision.too_risky and decision.too_risky.label,
        "confirmation": confirmation.verdict(ranking),
        **footprint(as_launched(choice).energy.value, plan.study.energy),
        **plan.study.energy.model_dump(include={"price_per_kwh", "price_per_node_hour"}),
        **against,
        "warnings": [
            *current_warnings(ranking, choice),
            *notes,
            *rate_warnings(ranking),
            *_warnings(plan, ranking, case),
        ],
    }
