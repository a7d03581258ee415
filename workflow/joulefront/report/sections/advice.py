"""Why a program is slow: the ranked advice, and every check behind it."""

from collections.abc import Iterator

from joulefront.decision.confirmation import UNCONFIRMED
from joulefront.diagnosis.findings import (
    FAULT,
    NOT_ASSESSED,
    OK,
    PROFILE_FAILED,
    UNEXAMINED,
    WARNING,
)
from joulefront.report import words
from joulefront.report.blocks import (
    MOST_PLOTS,
    Block,
    Code,
    Ranking,
    RankingEntry,
    Subheading,
    at_most,
    first_rows,
)
from joulefront.report.results import Results
from joulefront.store.parquet import Row
from joulefront.store.rows import figure_of, grouped
from joulefront.units import counted


def _prediction(item: Row) -> str:
    if item["gain"] is None:
        return "Its gain cannot be told beforehand."
    ends = words.span([item["gain_least"], item["gain_most"]], "{:.0%}".format)
    launches = counted(item["n"], "profiled launch")
    return f"A cure can save {words.gain(item)} ({ends} in {launches})."


def _trial(item: Row) -> Iterator[str | Code]:
    if not item["command"]:
        return
    if item["confirmation"] == UNCONFIRMED:
        yield "The target `confirm` tries this change, and measures its gain:"
    elif item["confirmation"] == "failed":
        yield f"This change was tried, and a launch failed ({item['reason']}):"
    else:
        measured = words.with_interval(figure_of(item, "measured_gain"), "{:.1%}".format)
        yield f"Predicted: {words.gain(item)}. Measured: {measured}, with this change:"
    yield Code(item["command"])


def _entry(item: Row) -> RankingEntry:
    body = [f"With {item['label']}. {item['evidence']}", f"{item['action']} {_prediction(item)}"]
    badges = list(filter(None, [item["level"], item["confirmation"]]))
    return RankingEntry(item["title"], [*body, *_trial(item)], badges)


def _checks_table(checks: list[Row]) -> list[Block]:
    rows = ([c["label"] or "", c["level"], c["name"], c["status"], c["text"]] for c in checks)
    headings = ("Case", "Level", "Check", "Status", "What was found")
    return first_rows(headings, rows, "checks", "checks", note_last=True)


def _verdict(checks: list[Row], is_brief: bool) -> str:
    def named(status: str) -> str:
        return ", ".join(dict.fromkeys(c["name"] for c in checks if c["status"] == status))

    unseen = {c["case_id"]: c["text"] for c in checks if c["name"] == UNEXAMINED}
    if unseen.keys() == {c["case_id"] for c in checks}:
        why = " ".join(dict.fromkeys(unseen.values()))
        parts = [f"The program could not be examined. {why}"]
    elif named(FAULT):
        parts = []
    else:
        where = ", in the cases that could be examined" * bool(unseen)
        parts = [f"No fault was found that costs a tenth of its time{where}."]
    leads = {WARNING: "Warnings"}
    if not is_brief:
        leads[NOT_ASSESSED] = "Not assessed in some or all cases"
    parts += [f"{lead}: {named(status)}." for status, lead in leads.items() if named(status)]
    return " ".join([*parts, f"The table has every check{' that was made' * is_brief}."])


def _worth_showing(results: Results, profiled: set[str]) -> list[Row]:
    """A user's study has only failures, faults, warnings, and what a profiled case has passed."""
    return [
        check
        for check in results.rows("checks")
        if not results.is_own_work
        or check["status"] in (FAULT, WARNING)
        or check["text"].startswith(PROFILE_FAILED)
        or (check["status"] == OK and check["case_id"] in profiled)
    ]


def blocks(results: Results) -> Iterator[Block]:
    every = results.rows("checks")
    unseen = {check["case_id"] for check in every if check["name"] == UNEXAMINED}
    profiled = {check["case_id"] for check in every if check["group"]} - unseen
    checks = grouped(_worth_showing(results, profiled), lambda row: row["group"])
    advice = grouped(results.rows("advice"), lambda row: row["group"])
    of_machine = checks.pop(None, [])
    with_advice_first = sorted(checks, key=lambda group: group not in advice)
    groups, left_out = at_most(MOST_PLOTS, with_advice_first, "groups", "advice")
    if groups and (profiled or not results.is_own_work):
        yield (
            "From the top down: the system, then MPI and threads, then the core. The evidence "
            "comes from profiled launches, which are not among the ranked ones. Gains overlap, "
            "so cure one fault and run again."
        )
    yield from left_out
    for group in groups:
        yield Subheading(group)
        if group in advice:
            yield Ranking([_entry(item) for item in advice[group]])
        if not results.is_own_work or any(
            c["case_id"] in profiled or c["name"] == UNEXAMINED for c in checks[group]
        ):
            yield _verdict([c for c in every if c["group"] == group], results.is_own_work)
        yield from _checks_table(checks[group])
    if of_machine:
        yield Subheading("The system's settings")
        yield from _checks_table(of_machine)
