"""Which settings of the MPI beat its defaults, as a table and as files that a shell can source.

The intervals are those of stats/change.py, without drift.
"""

import math
import re
import shlex
from collections.abc import Iterator
from statistics import geometric_mean

import pandas as pd

from joulefront.cases.case import Case
from joulefront.cases.expansion.tuning import EAGER
from joulefront.cases.plan import Plan
from joulefront.decision.columns import by_round
from joulefront.decision.front import Series
from joulefront.energy.channel import MODELLED
from joulefront.stats.change import Change, change, level
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store import manifest
from joulefront.store.findings import TUNING
from joulefront.store.parquet import Row, write_table
from joulefront.store.rows import grouped
from joulefront.store.tables import StoredTables
from joulefront.units import counted

LEAST_GAIN = 0.01  # a longer environment alone can move a program's data, and its time, this much
FOLDER = "tuning"


def against_default(tuned: Series, default: Series, tried: int) -> tuple[Change, int] | None:
    """Compare on the rounds that both had, if those suffice, since the machine may drift."""
    if len(shared := tuned.keys() & default.keys()) >= MIN_SAMPLES:
        tuned, default = ({key: each[key] for key in shared} for each in (tuned, default))
    if min(len(tuned), len(default)) < MIN_SAMPLES:
        return None
    return change(level([*default.values()]), level([*tuned.values()]), 0, tried), len(tuned)


def verdict(found: Change) -> str:
    if abs(math.log(found.ratio)) < LEAST_GAIN:
        return "same"
    return "faster" if found.high < 1 else "slower" if found.low > 1 else "same"


def _latencies(tables: StoredTables, case_id: str, topic: str) -> pd.DataFrame:
    """The case's latencies that the topic affects, with a row a round and a column a size."""
    metrics = tables.ranked_metrics
    operation = r"\w+" if topic == EAGER else re.escape(topic)
    own = metrics[metrics.case_id == case_id]
    own = own[own.name.str.fullmatch(rf"latency\.{operation}\.\d+")]
    return own.pivot_table("value", ["session_id", "round"], "name", "last").dropna().astype(float)


def _times_latencies(case: Case) -> bool:
    """The collectives benchmark runs for a set time, so its latencies are compared instead."""
    return case.builtin and case.program == "collectives" and "imbalance" not in case.work


def _outcome(case: Case, own: Row, default: Row, tables: StoredTables, tried: int) -> Row:
    if own["failures"] or own["status"] not in ("ok", "pending"):
        return {"verdict": "failed", "reason": own["reason"]}
    if default["status"] not in ("ok", "pending"):
        return {"verdict": "unknown", "reason": f"the default is unusable: {default['reason']}"}
    if own["dropped"]:
        return {"verdict": "dropped", "n": own["n"], "reason": "clearly worse than the default"}
    row: Row = {"figure": "time"}
    pair = [by_round(each, "times_s") for each in (own, default)]
    if _times_latencies(case) and all(pair):
        topic = str(case.tuning).partition(":")[0]
        tuned, untuned = (_latencies(tables, each["case_id"], topic) for each in (own, default))
        pair = [each.apply(geometric_mean, axis=1).to_dict() for each in (tuned, untuned)]
        worst = float((tuned.median() / untuned.median()).max())
        row = {"figure": "latency", "worst_ratio": worst}
    if not (compared := against_default(pair[0], pair[1], tried)):
        return {"verdict": "unknown", "reason": f"fewer than {MIN_SAMPLES} launches"}
    found, launches = compared
    row |= {"n": launches, "ratio": found.ratio, "ratio_low": found.low, "ratio_high": found.high}
    energy = against_default(by_round(own, "energies_j"), by_round(default, "energies_j"), tried)
    if row["figure"] == "time" and energy and verdict(energy[0]) == "slower":
        is_modelled = own["energy_method"] == MODELLED
        row["reason"] = f"it needs more {'modelled ' * is_modelled}energy"
    return row | {"verdict": verdict(found)}


def _rows(plan: Plan, tables: StoredTables) -> Iterator[Row]:
    tuned = [case for case in plan.cases.values() if case.tuning]
    measured = {row["case_id"]: row for row in tables.rows("cases")}
    for case in tuned:
        default = plan.cases[case.untuned_id]
        yield {
            "case_id": case.case_id,
            "default_id": default.case_id,
            "group": case.group,
            "label": default.label,
            "setting": case.tuning,
            "variables": [f"{k}={v}" for k, v in case.env.items() if default.env.get(k) != v],
            "chosen": False,
            **_outcome(case, measured[case.case_id], measured[default.case_id], tables, len(tuned)),
        }


def _choose(rows: list[Row]) -> None:
    winners = (row for row in rows if row["verdict"] == "faster" and not row.get("reason"))
    best: dict[str, Row] = {}
    for row in sorted(winners, key=lambda row: row["ratio"]):
        best.setdefault(row["setting"].partition(":")[0], row)["chosen"] = True


def why_none_won(rows: list[Row]) -> str:
    if all(row["verdict"] in ("unknown", "failed") for row in rows):
        return "None could be judged."
    if passed := next((row for row in rows if row["verdict"] == "faster"), None):
        return f"None is chosen: {passed['setting']} is faster, but {passed['reason']}."
    return "None beat the defaults beyond the noise."


def _lines(rows: list[Row], library: str, tried: int) -> Iterator[str]:
    chosen = [row for row in rows if row["chosen"]]
    judged = sum(row["verdict"] not in ("unknown", "failed") for row in rows)
    for text in (f"MPI settings for {rows[0]['group']}", f"on {rows[0]['label']}, with {library}."):
        yield f"# {' '.join(text.split())}"
    yield f"# {judged} of {counted(len(rows), 'setting')} could be judged, each alone against the"
    yield f"# defaults. The study's {counted(tried, 'interval')} hold together with 95% confidence."
    if not chosen:
        yield f"# {why_none_won(rows)} So keep the defaults."
    if len(chosen) > 1:
        yield f"# These {len(chosen)} were never launched together, and their gains may not add up."
    for row in chosen:
        gain, most, least = (f"{1 - row[key]:.1%}" for key in ("ratio", "ratio_low", "ratio_high"))
        yield ""
        found = f"{gain} less {row['figure']} ({least} to {most})"
        yield f"# {row['setting']}: {found}, in {row['n']} launches."
        if worst := row.get("worst_ratio"):
            yield f"# Over all message sizes; at the size where it does worst: {worst - 1:+.1%}."
        for name, _, value in (variable.partition("=") for variable in row["variables"]):
            yield f"export {name}={shlex.quote(value)}"


def write_tuning(plan: Plan) -> None:
    results = plan.study.results
    tables = StoredTables(results)
    rows = list(_rows(plan, tables))
    facts = {row["name"]: row["value"] for row in tables.current_facts}
    by_default = grouped(rows, lambda row: row["default_id"])
    stems = {key: re.sub(r"[^\w-]", "_", plan.cases[key].program, flags=re.A) for key in by_default}
    wanted = [
        stem if [*stems.values()].count(stem) == 1 else f"{stem}-{key[:8]}"
        for key, stem in stems.items()
    ]
    files = manifest.mpi_settings(results / FOLDER)
    names = [f"{stem}.env" for stem in files.free_stems(wanted, ["{}.env"])]
    files.keep_only(names)
    for name, (key, own) in zip(names, by_default.items(), strict=True):
        _choose(own)
        library = facts.get(f"mpi.{plan.cases[key].mpi}", "its MPI")
        files.write_text(name, "\n".join([*_lines(own, library, len(rows)), ""]))
        for row in own:
            row["file"] = f"{FOLDER}/{name}"
    files.keep_only(names)
    write_table(results / "tables/tuning.parquet", rows, TUNING)
