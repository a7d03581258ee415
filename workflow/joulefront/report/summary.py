"""The ten lines, at most, that end every run. They load neither pandas nor Matplotlib."""

from collections.abc import Iterator
from pathlib import Path

from joulefront.bags import wording
from joulefront.report import metrics, recommendation, words
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of
from joulefront.units import counted, format_energy

MOST_LINES = 10
_LONGEST = 400


def summarise(results: Path) -> str:
    study = Results(results)
    rows = study.rows("recommendations")
    bags = bag_outcomes(study)
    found = metrics.of_choices(study, rows[:MOST_LINES])
    printed = {key: metrics.listed(own, _LONGEST) for key, own in found.items() if own}
    head = list(_choice(rows[0], in_full=True)) if rows else []
    for warning in recommendation.warnings(rows[0])[:1] if rows else ():
        head.append("  " + words.one_line(warning, _LONGEST))
    if not (rows or bags):
        head = ["No recommendation: no ranked case has a usable result."]
    head += [
        f"Advice for {words.one_line(group)}: {words.advice(item)}."
        for group, item in list(study.first_advice.items())[:1]
    ]
    basis = [_basis(rows)] if rows else []
    if rows and (tuning := recommendation.tuning(rows[0])):
        head.append(f"  {tuning}")
    failures = [_failure(case) for case in study.failed[:MOST_LINES]]
    retry = [f"{counted(len(study.failed), 'case')} had failures; {words.RETRY}"] * bool(failures)

    # What is left goes to bags and other groups, then to their commands, then to more failures.
    room = MOST_LINES - len([*head, *basis, "Report", *retry, *failures[:1]])
    others = [[line] for line in bags]
    others += [list(_choice(row, False, printed.get(row["case_id"], ""))) for row in rows[1:]]
    if rows and (text := printed.get(rows[0]["case_id"])):
        if room > len(others):  # the metrics get a line of their own, if no result loses its own
            head.insert(2, f"  {text}")
            room -= 1
        else:
            head[1] += f"; {text}"
    middle = [line for lines in others for line in lines]
    if len(middle) > room:
        middle = [lines[0] for lines in others[:room]]
    report = f"Report: {results / 'report.html'}{_more(study, max(0, len(others) - room))}"
    lines = [*head, *middle, *basis, report, *retry, *failures[: 1 + room - len(middle)]]
    return words.printable("\n".join(lines))


def bag_outcomes(study: Results) -> list[str]:
    lines = [wording.summary(row) for row in study.rows("bags")]
    for row in study.rows("schedules"):
        if row["recommended"]:
            figures = words.time_and_energy(row, "makespan_s")
            work = f" of {row['group']}" if row["group"] and row["group"] != row["bag"] else ""
            lines.append(f"Bag {row['bag']}{work}, simulated: {row['label']}; {figures}.")
    return [words.one_line(line, _LONGEST) for line in lines]


def _choice(row: Row, in_full: bool, printed: str = "") -> Iterator[str]:
    """The lines for one group. Only the first group is given in full.

    `printed` are the metrics of a group that is not.
    """
    group, label = words.one_line(row["group"]), words.one_line(row["label"] or "")
    if not row["case_id"]:
        remedy = words.one_line(row["remedy"], _LONGEST)
        yield f"{group}: nothing is within {row['limits']}; {remedy}."
        return
    if in_full:
        is_within = row["limits"] and not recommendation.is_risky(row)
        within = f", within {row['limits']}" if is_within else ""
        yield f"{group}: {recommendation.verb(row)} with {label}{within} [{_standing(row)}]"
        whole = recommendation.whole_command(row)
        energy = words.with_interval(figure_of(row, "energy", "_j"), format_energy)
        figures = (
            f"{words.projected(row)}{recommendation.time(row)} and {words.marked(energy, row)}"
        )
        if row["rate_metric"]:
            yield f"  {metrics.rate_and_energy(row)}; one launch takes {whole}"
        else:
            yield f"  {figures}; with start-up, {whole}" if whole else f"  {figures}"
        yield "  " + words.one_line(" ".join(recommendation.comparison_parts(row)), _LONGEST)
    else:
        cost = metrics.rate_and_energy(row) if row["rate_metric"] else words.time_and_energy(row)
        figures = words.joined(cost, recommendation.against_current(row))
        yield f"{group}: {label}, {figures}{f'; {printed}' * bool(printed)} [{_standing(row)}]"
    command = row["command"].strip()
    yield "  The script to paste is in the report." if "\n" in command else f"  {command}"


def _standing(row: Row) -> str:
    ties = f", tied with {len(row['ties'])} more" if row["ties"] else ""
    doubts = f", failed in {counted(row['failures'], 'launch')}" if row["failures"] else ""
    if recommendation.is_risky(row):
        doubts += f", {words.percent(row['risk'])} risk of missing {row['limits']}"
    return f"{row['confirmation']}{ties}{doubts}"


def _basis(rows: list[Row]) -> str:
    kinds, regions = (
        words.one_line("; or ".join(dict.fromkeys(map(describe, rows))), _LONGEST)
        for describe in (words.energy_kind, recommendation.region)
    )
    is_open = any(row["confirmation"] == "unconfirmed" for row in rows)
    confirm = " `joulefront run confirm` checks the choice on fresh launches." * is_open
    return f"Energy is {kinds}. Ranked on {regions}.{confirm}"


def _more(study: Results, hidden: int) -> str:
    rows = study.rows("recommendations")
    warnings = {text for row in rows for text in recommendation.warnings(row)}
    counts = {
        "more result": hidden,
        "warning": len(warnings),
        "note": study.table("notes").num_rows,
        "pending case": len(study.pending),
    }
    listed = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    return f" (with {listed})" if listed else ""


def _failure(case: Row) -> str:
    name, reason = words.one_line(words.case_name(case)), words.one_line(case["reason"] or "")
    return f"  {name}: {words.failure(case)}: {reason}"
