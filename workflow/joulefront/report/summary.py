"""About ten lines for the terminal. They follow every run, so nothing slow is imported."""

from collections.abc import Iterator
from pathlib import Path

from joulefront.bags import wording
from joulefront.report import recommendation, words
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration, format_energy

_MOST_GROUPS = 4
_MOST_FAILURES = 5


def summarise(results: Path) -> str:
    study = Results(results)
    shown = study.recommendations[:_MOST_GROUPS]
    lines = [line for row in shown for line in _choice(row, in_full=row is shown[0])]
    if hidden := len(study.recommendations) - len(shown):
        lines.append(f"The report has {counted(hidden, 'more group')}.")
    if shown:
        kinds = dict.fromkeys(map(words.energy_kind, shown))
        lines.append(f"Energy is {'; or '.join(kinds)}.")
    bags = bag_outcomes(study, with_simulated=not shown)
    lines += bags
    if not (shown or bags):
        lines.append("No recommendation: no ranked case has been measured.")
    lines += _caveats(study, shown)
    lines.append(f"Report: {results / 'report.html'}")
    lines += _failures(study.failed)
    return words.printable("\n".join(lines))


def bag_outcomes(study: Results, with_simulated: bool) -> list[str]:
    lines = [wording.summary(row) for row in study.rows("bags")]
    for row in study.rows("schedules") if with_simulated else ():
        if row["recommended"]:
            energy = words.marked(format_energy(row["energy_j"]), row)
            figures = f"{format_duration(row['makespan_s'])} and {energy}"
            lines.append(f"Bag {row['bag']}, simulated: {row['label']}; {figures}.")
    return [words.one_line(line, 400) for line in lines[:_MOST_GROUPS]]


def _choice(row: Row, in_full: bool) -> Iterator[str]:
    group = words.one_line(row["group"])
    if not row["case_id"]:
        yield f"{group}: nothing is within {row['limits']}; {words.one_line(row['remedy'], 400)}."
        return
    notes = [row["confirmation"], *([f"tied with {len(row['ties'])} more"] if row["ties"] else [])]
    if in_full:
        within = f", within {row['limits']}" if row["limits"] else ""
        yield f"{group}: run with {words.one_line(row['label'])}{within} [{', '.join(notes)}]"
        yield f"  {recommendation.time(row)} and {recommendation.energy(row)}"
        yield "  " + words.one_line(recommendation.comparison(row), 400)
        if risk := recommendation.risk(row):
            yield "  " + words.one_line(risk, 400)
    else:
        energy = words.marked(format_energy(row["energy_j"]), row)
        figures = f"{format_duration(row['time_s'])} and {energy}"
        yield f"{group}: {words.one_line(row['label'])}, {figures} [{', '.join(notes)}]"
    is_script = "\n" in row["command"].strip()
    yield "  The script to paste is in the report." if is_script else f"  {row['command'].strip()}"


def _caveats(study: Results, shown: list[Row]) -> list[str]:
    regions = dict.fromkeys(map(recommendation.region, shown))
    found = [f"Ranked on {words.one_line('; or '.join(regions))}."] if shown else []
    if any(row["confirmation"] == "unconfirmed" for row in shown):
        found.append("`joulefront run confirm` checks the choice on fresh launches.")
    warnings = {text for row in study.recommendations for text in row["warnings"] or []}
    counts = {
        "warning": len(warnings),
        "note": study.table("notes").num_rows,
        "pending case": len(study.pending),
    }
    if listed := ", ".join(counted(count, noun) for noun, count in counts.items() if count):
        found.append(f"See the report for {listed}.")
    return [" ".join(found)] if found else []


def _failures(failed: list[Row]) -> Iterator[str]:
    if not failed:
        return
    yield f"{counted(len(failed), 'case')} had failures; {words.RETRY}"
    for case in failed[:_MOST_FAILURES]:
        name, reason = words.one_line(words.case_name(case)), words.one_line(case["reason"] or "")
        yield f"  {name}: {words.failure(case)}: {reason}"
    if len(failed) > _MOST_FAILURES:
        yield f"  and {len(failed) - _MOST_FAILURES:,} more that failed"
