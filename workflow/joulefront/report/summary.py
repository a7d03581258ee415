"""The ten lines, at most, that end every run. They load neither pandas nor Matplotlib."""

from collections.abc import Iterator
from enum import IntEnum, auto
from pathlib import Path

from joulefront.bags import wording
from joulefront.report import certainty, metrics, recommendation, savings, scripts, words
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.tables.comparison import REGRESSIONS, UNKNOWN, figure_name, size_of_change
from joulefront.units import counted

MOST_LINES = 10
_LONGEST = 400


class _Need(IntEnum):
    """Where lines are too many, the last of these give way first."""

    ALWAYS = auto()
    OTHER_RESULT = auto()
    FIGURES = auto()
    ADVICE = auto()
    METRICS = auto()
    HINT = auto()
    TUNING = auto()
    COMMAND = auto()
    MORE_FAILURES = auto()


_Line = tuple[_Need, str]


def summarise(results: Path) -> str:
    study = Results(results)
    rows = study.rows("recommendations")
    files = {group: results / name for group, name in scripts.find(results, rows).items()}
    others = bag_outcomes(study) + [one_line(study, row) for row in rows[1 : MOST_LINES + 1]]
    lines = list(_first(study, rows[0], files.get(rows[0]["group"]))) if rows else []
    if not (rows or others):
        lines.append((_Need.ALWAYS, f"No recommendation: {why_no_recommendation(study)}."))
    lines += [(_Need.OTHER_RESULT, line) for line in others]
    lines += [(_Need.ALWAYS, line) for line in _against_baseline(study)]
    lines += [
        (_Need.ADVICE, f"Advice for {words.one_line(group)}: {words.advice(item)}.")
        for group, item in list(study.first_advice.items())[:1]
    ]
    report_at = len(lines)
    lines += [(_Need.ALWAYS, ""), *_failures(study)]

    kept = sorted(sorted(range(len(lines)), key=lambda at: lines[at][0])[:MOST_LINES])
    shown = sum(lines[at][0] is _Need.OTHER_RESULT for at in kept)
    hidden = len(bag_outcomes(study)) + len(rows[1:]) - shown
    report = f"Report: {results / 'report.html'}{_more(study, hidden)}"
    if len(files) > 1 or (files and rows[0]["group"] not in files):
        report += f"; commands: {next(iter(files.values())).parent}"
    return words.printable("\n".join(report if at == report_at else lines[at][1] for at in kept))


def why_no_recommendation(study: Results) -> str:
    if study.failed and not any(case["n"] for case in study.rows("cases")):
        noun = " or ".join(dict.fromkeys(map(words.launch, study.failed)))
        return f"no {noun} ended well, so nothing could be compared"
    return "no ranked case has a usable result"


def bag_outcomes(study: Results) -> list[str]:
    lines = [wording.summary(row) for row in study.rows("bags")]
    for row in study.rows("schedules"):
        if row["recommended"]:
            figures = words.time_and_energy(row, "makespan_s")
            work = f" of {row['group']}" if row["group"] and row["group"] != row["bag"] else ""
            lines.append(f"Bag {row['bag']}{work}, simulated: {row['label']}; {figures}.")
    return [words.one_line(line, _LONGEST) for line in lines]


def _headline(row: Row) -> str:
    headline = words.one_line(recommendation.headline(row), _LONGEST)
    text = f"{words.one_line(row['group'])}: {headline[0].lower()}{headline[1:]}"
    return text if row["case_id"] else f"{text}; {words.one_line(row['remedy'], _LONGEST)}."


def _first(study: Results, row: Row, file: Path | None) -> Iterator[_Line]:
    """The first group's answer, as the first screen of the report gives it."""
    if row["case_id"]:
        yield from _choice(study, row)
    else:
        yield _Need.ALWAYS, _headline(row)
    for warning in recommendation.warnings(row)[:1]:
        yield _Need.ALWAYS, f"  {words.one_line(warning, _LONGEST)}"
    if hint := recommendation.hint(study, row):
        yield _Need.HINT, f"  {hint}"
    if tuning := recommendation.tuning(row):
        yield _Need.TUNING, f"  {tuning}"
    command = (row["command"] or "").strip()
    is_one_line = bool(command) and "\n" not in command
    if file:
        yield _Need.ALWAYS, f"  {recommendation.file_noun(row)}: {file}"
    if is_one_line:
        yield _Need.COMMAND if file else _Need.ALWAYS, f"  {command}"
    elif command and not file:
        yield _Need.ALWAYS, "  The script to paste is in the report."


def _choice(study: Results, row: Row) -> Iterator[_Line]:
    run = savings.one_run(study, row)
    is_within = row["limits"] and not recommendation.is_risky(row)
    yield _Need.ALWAYS, _headline(row) + f", within {row['limits']}" * bool(is_within)
    if run.compared:
        yield _Need.ALWAYS, f"  {savings.against(row)}, it {savings.outcome(run.compared)}."
    subject = "It then" if run.compared else savings.scope(row).capitalize()
    per_work = "".join(
        f" That is {each.amount}{metrics.per_work(row)}."
        for each in savings.energy_per_work(study, row)
    )
    need = _Need.FIGURES if run.compared else _Need.ALWAYS
    yield need, f"  {subject} takes {savings.amounts(run)}.{per_work}"
    sure = [*certainty.sentences(row, run), recommendation.source(row)]
    yield _Need.ALWAYS, "  " + words.one_line(" ".join(sure), 2 * _LONGEST)
    own = metrics.of_choices(study, [row]).get(row["case_id"], [])
    if own := [each for each in own if len(run.speeds) != 1 or not metrics.speed_unit(each)]:
        yield _Need.METRICS, f"  {metrics.listed(own, _LONGEST)}"


def one_line(study: Results, row: Row) -> str:
    """The answer for a group that is not the first."""
    if not row["case_id"]:
        return _headline(row)
    run = savings.one_run(study, row)
    text = f"{_headline(row)}; {savings.scope(row)} takes {savings.amounts(run)}"
    if run.compared and row["baseline_role"] == "current":
        outcome = savings.outcome([each for each in run.costs if each.before])
        text = f"{_headline(row)}; against today's way, for {savings.scope(row)}, it {outcome}"
    elif run.compared and row["rate_metric"]:  # its figures would be for another case's work
        text = f"{_headline(row)}; {metrics.rate_and_energy(row)}"
    if own := metrics.of_choices(study, [row]).get(row["case_id"]):
        text += f"; {metrics.listed(own, _LONGEST)}"
    return f"{text} [{_standing(row)}]"


def _standing(row: Row) -> str:
    ties = f", tied with {len(row['ties'])} more" if row["ties"] else ""
    doubts = f", failed in {counted(row['failures'], words.launch(row))}" if row["failures"] else ""
    if recommendation.is_risky(row):
        doubts += f", {words.percent(row['risk'])} risk of missing {row['limits']}"
    return f"{row['confirmation']}{ties}{doubts}"


def _against_baseline(study: Results) -> Iterator[str]:
    """How many figures became worse since the study that `baseline` names, and the worst."""
    if not (rows := study.rows("changes") if study.has("changes") else []):
        return
    against = f"Against the study in {words.one_line(rows[0]['baseline'])}"
    known = sum(row["verdict"] != UNKNOWN for row in rows)
    figures = counted(known, "figure")
    if worse := [row for row in rows if row["verdict"] in REGRESSIONS]:
        worst = max(worse, key=size_of_change)
        change = f"{figure_name(worst)} {worst['ratio'] - 1:+.1%}" if worst["ratio"] else "it fails"
        named = words.one_line(f"{words.case_name(worst)}: {change}", _LONGEST)
        yield f"{against}, {len(worse)} of {figures} got worse. The worst: {named}."
    elif known:
        yield f"{against}, none of {figures} got worse."
    else:
        yield f"{against}, no case could be compared."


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


def failure(case: Row) -> str:
    name, reason = words.one_line(words.case_name(case)), words.one_line(case["reason"] or "")
    return f"{name}: {words.failure(case)}: {reason}"


def _failures(study: Results) -> Iterator[_Line]:
    if study.failed:
        yield _Need.ALWAYS, f"{counted(len(study.failed), 'case')} had failures; {words.RETRY}"
    for number, case in enumerate(study.failed[:MOST_LINES]):
        yield _Need.MORE_FAILURES if number else _Need.ALWAYS, f"  {failure(case)}"
