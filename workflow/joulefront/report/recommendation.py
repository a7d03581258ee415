"""A row of the recommendations table, in plain words."""

import math

from joulefront.energy.marks import WHOLE_LAUNCH
from joulefront.report import metrics, words
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.units import counted, format_duration, format_energy, three_digits

_VERDICTS = {
    "unconfirmed": "The best of several may have been lucky: `joulefront run confirm` checks it.",
    "confirmed": "Fresh launches bear the choice out.",
    "inconclusive": "Fresh launches cannot tell it from its baseline, or show that it is reliable.",
    "contradicted": "In fresh launches it broke a limit, failed, or used more energy than its "
    "baseline.",
}
_VERDICTS_OF_PROBES = {
    "unconfirmed": "It has had only short probes: `joulefront run confirm` gives it a longer one.",
    "confirmed": "A longer probe bears the choice out.",
    "inconclusive": "A longer probe cannot tell it from its baseline, or show that it is reliable.",
    "contradicted": "In its longer probe it broke a limit, failed, or needed more energy than its "
    "baseline.",
}


def is_risky(row: Row) -> bool:
    if not row["risk"]:
        return False
    from joulefront.decision.choice import ACCEPTABLE_RISK  # slow to load

    return bool(row["risk"] > ACCEPTABLE_RISK)


def aim(row: Row) -> str:
    if is_risky(row) and not row["safer"]:
        return f"The least risk of missing {row['limits']}"
    within = f" within {row['limits']}" if row["limits"] else ""
    tied = "Tied for the" if row["ties"] else "The"
    return f"{tied} least {words.energy_noun(row)}{metrics.per_work(row)}{within}"


def time(row: Row) -> str:
    return words.with_interval(figure_of(row, "time", "_s"), format_duration)


def _saving(row: Row, column: str) -> str:
    noun = words.energy_noun(row) + metrics.per_work(row)
    return words.change(figure_of(row, column), noun, "less", "more")


def _baseline(row: Row) -> str:
    if row["baseline_role"] != "current":
        return f"{row['baseline_role']} ({row['baseline']})"
    misses = "" if row["baseline_within_limits"] else ", which is outside the limits"
    return f"current configuration ({row['baseline']}){misses}"


def headline(row: Row) -> str:
    """What to do. Against today's way, it names only the factors that differ."""
    if not row["case_id"]:
        return f"Nothing is within {row['limits']}"
    if row["current"] and row["confirmation"] == "contradicted":
        return f"Keep {row['label']} for now, though a second look speaks against it"
    if row["current"]:
        return f"Nothing to change: keep {row['label']}"
    return f"Use {row['change']}" if row["change"] else f"Run with {row['label']}"


def hint(results: Results, row: Row) -> str:
    """For a user's program that has no `current`."""
    if row["current"] is not None or not (row["baseline"] and results.is_own_work):
        return ""
    return "To see the saving against how you run it today, set `current` in the config."


def source(row: Row) -> str:
    """Where the energy comes from, and whether the choice depends on its modelled part."""
    doubts = [words.sentence(words.one_line(text, 300)) for text in row.get("rest_doubts") or []]
    cure = ["Give `energy.rest_w` if you know it."] * bool(doubts)
    if words.is_modelled(row):
        return " ".join(["Time was measured, but energy is modelled from CPU time.", *doubts])
    if not words.is_mixed(row):
        text = f"Energy is measured by {row['energy_source']} (boundary: {row['energy_boundary']})."
        return " ".join([text, *doubts, *cure])
    if not row["case_id"]:
        return f"Energy is {words.energy_kind(row)}."
    text = (
        f"Of the energy, {words.sensors(row)} measured {words.measured_share(row)} "
        f"({row['measured_boundary']}), and the rest is modelled, at {words.watts(row['rest_w'])}"
    )
    if doubts:
        return " ".join([f"{text}.", *doubts, *cure])
    ends = words.span([row["rest_low_w"], row["rest_high_w"]], words.watts)
    return f"{text}; the choice holds from {ends}." if row["baseline"] else f"{text}."


def file_noun(row: Row) -> str:
    return "Job script" if (row["command"] or "").startswith("#!") else "Command"


def comparison(row: Row) -> str:
    """The saving and the slowdown on which the choice rests, with their intervals."""
    if row["current"] or not row["baseline"]:
        return ""
    slowdown = words.change(
        figure_of(row, "slowdown"), f"time{metrics.per_work(row)}", "more", "less"
    )
    best = "highest rate" if row["rate_metric"] else "least time"
    also = f"It also has the {best}. " if row["baseline_role"] == "runner-up" else ""
    against = f"{also}Against the {_baseline(row)}:"
    if row["saving"] is None:
        return f"{against} {slowdown}. The saving in energy is unknown."
    return f"{against} {_saving(row, 'saving')} and {slowdown}."


def chosen_on_region(row: Row) -> str:
    """For a case that is ranked on a marked region, and not on the figures of one run."""
    if row["region"] == WHOLE_LAUNCH or row["rate_metric"]:
        return ""
    has_saving = row["saving"] is not None and not row["current"]
    saving = f", with {_saving(row, 'saving')}" if has_saving else ""
    return f"It was chosen on the region '{words.one_line(row['region'], 40)}' alone{saving}."


def _figures(row: Row) -> str:
    if row["rate_metric"]:
        return f"{metrics.rate_and_energy(row)}."
    energy = words.with_interval(figure_of(row, "energy", "_j"), format_energy)
    return words.sentence(f"{words.projected(row)}{time(row)} and {words.marked(energy, row)}")


def warnings(row: Row) -> list[str]:
    """What speaks against the choice, the gravest first."""
    found = [confirmation(row)] if row["confirmation"] == "contradicted" else []
    if failures := row["failures"]:
        found.append(
            f"It is not reliable: {counted(failures, words.launch(row))} of it failed. It is "
            "named only because no case ran without a failure."
        )
    if is_risky(row):
        found.append(f"{risk(row)}{'' if row['safer'] else ' No case keeps it within 5%.'}")
    return found + [words.sentence(f"Warning: {text}") for text in row["warnings"] or []]


def risk(row: Row) -> str:
    """The risk of missing a limit, in words. It is empty if there are no limits."""
    if not row["limits"]:
        return ""
    if row["full_steps"]:
        return "The upper end of the projection meets it."
    if row["risk"] is None:
        return "There are too few launches to tell the risk of missing a limit."
    safer = f" A safer choice is {row['safer']}." if row["safer"] else ""
    if other := row["too_risky"]:
        safer += f" With {other} it needs less energy, but the risk is higher."
    return (
        f"The risk that a launch misses a limit is {words.percent(row['risk'])} "
        f"(95% upper bound: {words.percent(row['risk_high'])}).{safer}"
    )


def verdict(row: Row) -> str:
    text = (_VERDICTS_OF_PROBES if row["full_steps"] else _VERDICTS)[row["confirmation"]]
    if row["confirmation"] == "unconfirmed" and not row["baseline"]:
        return text if row["full_steps"] else "No other case was ranked."
    # The current case is its own baseline, so it was confirmed against another case.
    return text.replace("its baseline", "a rival") if row["current"] else text


def confirmation(row: Row) -> str:
    text = f"{words.sentence(row['confirmation'])} {verdict(row)}"
    if row["confirmed_saving"] is not None:
        text += f" Those launches alone show {_saving(row, 'confirmed_saving')}."
    return text


def tuning(row: Row) -> str:
    """What a search cost, and when that is repaid. It is empty without a search."""
    if not row["cases_tried"]:
        return ""
    cases = counted(row["cases_tried"] + row["cases_untried"], "case")
    text = (
        f"The search tried {row['cases_tried']:,} of {cases}, for "
        f"{three_digits(row['tuning_node_hours'])} node-hours and "
        f"{words.marked(format_energy(row['tuning_energy_j']), row)}"
    )
    if not row["case_id"]:
        return f"{text}."
    share = row["tuning_energy_j"] / row["launch_energy_j"]
    size = f"{share:.1%} of one run" if share < 1 else f"{three_digits(share)} runs"
    text += f", which is the energy of {size}."
    if (runs := row["payback_runs"]) is None:
        return text
    return (
        f"{text} It pays {'in the first run' if runs <= 1 else f'after {math.ceil(runs):,} runs'}."
    )


def region(row: Row) -> str:
    if steps := row["full_steps"]:
        projected = ", projected from probes" * row["projected"]
        return f"the full run of {counted(steps, 'step')}{projected}"
    if rate := row["rate_metric"]:
        part = "whole launch" if row["region"] == WHOLE_LAUNCH else f"region '{row['region']}'"
        return f"each unit of work, from {words.one_line(rate)} and the mean power of the {part}"
    if row["region"] == WHOLE_LAUNCH:
        return "the whole launch, with its start-up"
    return f"the region '{row['region']}' only: start-up is excluded"


def whole_command(row: Row) -> str:
    """The whole command's time and energy, or nothing if those are the ranked figures."""
    if (row["region"] == WHOLE_LAUNCH and not row["rate_metric"]) or not row["launch_time_s"]:
        return ""
    return words.time_and_energy(row, "launch_time_s", "launch_energy_j")


def _launch(row: Row) -> dict[str, str]:
    whole = whole_command(row)
    if row["rate_metric"]:
        return {"One launch": f"{whole}. A deadline and an energy budget apply to these."}
    return {"With start-up": whole and f"{whole}. Limits and the table above go by these."}


def _idle(row: Row) -> str:
    if not row["idle_w"]:
        return ""
    idle = words.watts(row["idle_w"])
    if row["energy_above_idle_j"] is None:
        return f"Too little to tell from the idle power of {words.marked(idle, row)}."
    above = words.marked(format_energy(row["energy_above_idle_j"]), row)
    scope = "In one launch, " if row["rate_metric"] else ""
    return f"{scope}{above}. The full figure includes an idle power of {idle}."


def _systematic(row: Row) -> str:
    whose = "model" if words.is_modelled(row) else "sensor"
    whose = "sensor's and the model" if words.is_mixed(row) else whose
    low, high = row["energy_systematic_low_j"], row["energy_systematic_high_j"]
    if low is None:
        return f"The {whose}'s own error is unknown, and is not in the 95% interval."
    unit = " in one launch" if row["rate_metric"] else ""
    if row["work_unit"]:
        share, unit = row["energy_per_work_j"] / row["energy_j"], metrics.per_work(row)
        low, high = low * share, high * share
    return (
        f"{format_energy(low)} to {format_energy(high)}{unit}, from the {whose}'s own error. "
        "It is not in the 95% interval, and measuring for longer does not narrow it."
    )


def _parts(row: Row) -> dict[str, str]:
    """The measured and the modelled part of the energy, apart."""
    if not row.get("measured_energy_j"):
        added = row.get("rest_basis")
        return {"Added to the model": words.sentence(added)} if added else {}
    figure = words.with_interval(figure_of(row, "measured_energy", "_j"), format_energy)
    measured = f"{figure}, for {row['measured_boundary']}."
    if row["measured_saving"] is not None and not row["current"]:
        measured += f" That part alone shows {_saving(row, 'measured_saving')}."
    ends = words.span([row["rest_low_w"], row["rest_high_w"]], words.watts)
    return {
        "Measured part": measured,
        "Modelled rest": f"{format_energy(row['rest_energy_j'])}, at {words.watts(row['rest_w'])} "
        f"({ends}): {row['rest_basis']}.",
    }


def _footprint(row: Row) -> str:
    units = {"energy_kwh": "kWh", "cost": row["currency"] or "in cost", "co2_g": "g of CO₂"}
    parts = [
        f"{three_digits(row[name])} {unit}" for name, unit in units.items() if row[name] is not None
    ]
    without = "" if row["region"] == WHOLE_LAUNCH else f", for the region '{row['region']}' only"
    return f"{words.marked(', '.join(parts), row)}{without}." if parts else ""


def _evidence(row: Row) -> str:
    if not row["full_steps"]:
        return f"Medians of {counted(row['n'], 'launch')}."
    share = words.percent(min(row["probed_steps"] / row["full_steps"], 1))
    return (
        f"{counted(row['n'], 'probe')}, the longest over {share} of the steps. The interval allows "
        "for drift and rare slow steps, but not for a later stage that does other work."
    )


def details(row: Row, assumptions: list[str]) -> dict[str, str]:
    """What a reader needs to defend the choice, by heading. `assumptions` are the model's."""
    basis = {
        "Ranked on": words.sentence(region(row)),
        "Energy": words.sentence(words.energy_kind(row)),
    }
    if assumptions and words.is_modelled(row):
        basis["Energy model"] = " ".join(assumptions)
    if not row["case_id"]:
        return basis
    power = words.marked(words.watts(row["power_w"]), row)
    found = {
        "Configuration": f"{row['label']}." if row["change"] else "",
        "Ranked figures": _figures(row),
        "Comparison": comparison(row),
        "Tied with": words.listed(row["ties"] or []),
        "Limits": f"{words.sentence(row['limits'])} {risk(row)}" if row["limits"] else "",
        "Confirmation": confirmation(row),
        **basis,
        **_parts(row),
        **_launch(row),
        "Systematic range": _systematic(row),
        "Without idle": _idle(row),
        "Mean power": f"{power}.",
        "Footprint": _footprint(row),
        "Evidence": _evidence(row),
        "Tuning": tuning(row),
    }
    return {heading: text for heading, text in found.items() if text}
