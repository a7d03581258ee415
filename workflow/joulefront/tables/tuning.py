"""Which settings of the MPI beat its defaults, as a table and as files that a shell can source."""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean, median

from joulefront.cases.case import Case
from joulefront.cases.expansion.tuning import EAGER
from joulefront.cases.plan import Plan
from joulefront.decision.columns import by_round, is_ranked
from joulefront.decision.front import Series
from joulefront.energy.channel import MODELLED
from joulefront.stats.change import Change, change, level
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.store import manifest
from joulefront.store.findings import TUNING
from joulefront.store.parquet import Row, read_table, write_table
from joulefront.units import counted

LEAST_GAIN = 0.01  # a longer environment alone can move a program's data, and its time, this much
FOLDER = "tuning"

Latencies = dict[str, dict[str, dict[str, float]]]  # by case id, metric and round


def against_default(tuned: Series, default: Series, tried: int) -> tuple[Change, int] | None:
    """On the rounds that both had, where those suffice: the machine may drift in later ones."""
    if len(shared := tuned.keys() & default.keys()) >= MIN_SAMPLES:
        tuned, default = ({key: each[key] for key in shared} for each in (tuned, default))
    if min(len(tuned), len(default)) < MIN_SAMPLES:
        return None
    return change(level([*default.values()]), level([*tuned.values()]), 0, tried), len(tuned)


def verdict(found: Change) -> str:
    if abs(math.log(found.ratio)) < LEAST_GAIN:
        return "same"
    return "faster" if found.high < 1 else "slower" if found.low > 1 else "same"


def _latencies(folder: Path, wanted: set[str]) -> Latencies:
    rounds = {
        row["launch_id"]: (row["case_id"], f"{row['session_id']}/{row['round']}")
        for row in (read_table(folder / "launches.parquet").to_pylist() if wanted else ())
        if row["case_id"] in wanted and is_ranked(row)
    }
    found: Latencies = defaultdict(lambda: defaultdict(dict))
    for row in read_table(folder / "metrics.parquet").to_pylist() if wanted else ():
        if row["launch_id"] in rounds and re.fullmatch(r"latency\.\w+\.\d+", row["name"]):
            case_id, round_ = rounds[row["launch_id"]]
            found[case_id][row["name"]][round_] = row["value"]
    return found


def _over_sizes(by_size: list[dict[str, float]]) -> dict[str, float]:
    return {key: geometric_mean(size[key] for size in by_size) for key in by_size[0]}


def _times_latencies(case: Case) -> bool:
    """That benchmark runs for a set time, so its time tells nothing."""
    return case.builtin and case.program == "collectives" and "imbalance" not in case.work


def _judged(case: Case, own: Row, default: Row, latencies: Latencies, tried: int) -> Row:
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
        tuned, untuned = latencies[case.case_id], latencies[case.untuned_id]
        names = [name for name in untuned if topic in (EAGER, name.split(".")[1])]
        pair = [_over_sizes([each[name] for name in names]) for each in (tuned, untuned)]
        worst = max(median(tuned[n].values()) / median(untuned[n].values()) for n in names)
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


def _rows(plan: Plan, folder: Path) -> list[Row]:
    tuned = [case for case in plan.cases.values() if case.tuning]
    measured = {row["case_id"]: row for row in read_table(folder / "cases.parquet").to_pylist()}
    wanted = {key for c in tuned if _times_latencies(c) for key in (c.case_id, c.untuned_id)}
    latencies, rows = _latencies(folder, wanted), []
    for case in tuned:
        default = plan.cases[case.untuned_id]
        own = measured[case.case_id], measured[default.case_id]
        rows.append(
            {
                "case_id": case.case_id,
                "default_id": default.case_id,
                "group": case.group,
                "label": default.label,
                "setting": case.tuning,
                "variables": [f"{k}={v}" for k, v in case.env.items() if default.env.get(k) != v],
                "chosen": False,
                **_judged(case, *own, latencies, len(tuned)),
            }
        )
    return rows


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
    yield f"# defaults. The study's {counted(tried, 'interval')} hold together with 95%."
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
    rows = _rows(plan, results / "tables")
    provenance = read_table(results / "tables/provenance.parquet").to_pylist()
    facts = {row["name"]: row["value"] for row in provenance if row["current"]}
    by_default: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        by_default[row["default_id"]].append(row)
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
