"""Rows of a log of jobs, such as sacct's, that do not stand for one finished run."""

import re

from joulefront.inputs.cells import name_key
from joulefront.inputs.table import UserTable

_CUT_SHORT = re.compile(
    r"fail|time.?out|timed.?out|cancel|kill|error|crash|abort|out.of.me|\boom|\bmem"
    r"|^(f|to|preempted|deadline|requeued)$",
    re.IGNORECASE,
)
_STEP = re.compile(r"(\d+(?:[_+]\d+)?)\.\w*\+?")  # sacct ends with + what it has cut short


def _column(table: UserTable, *keys: str) -> list[str]:
    return next((table.texts(name) for name in table.columns if name_key(name) in keys), [])


def statuses(table: UserTable) -> list[str]:
    """Empty if the table has no such column."""
    return _column(table, "status", "state")


def is_cut_short(status: str) -> bool:
    return bool(_CUT_SHORT.search(status))


def step_rows(table: UserTable) -> set[int]:
    """The steps of jobs that have a row of their own, which includes them."""
    ids = _column(table, "jobid", "jobidraw")
    jobs = set(ids)
    return {
        row for row, job in enumerate(ids) if (step := _STEP.fullmatch(job)) and step[1] in jobs
    }
