"""The period that is asked about."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import pandas as pd

from joulefront.errors import BadInput
from joulefront.schedulers.history import History
from joulefront.units import parse_duration

_EPOCH = datetime(1970, 1, 1)
_DAYS = {"w": 7, "mo": 30, "y": 365}


def parse_since(text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        if re.match(r"\d{4}-\d\d-\d\d", text):
            since = datetime.fromisoformat(text).replace(tzinfo=None)
        elif long := re.fullmatch(r"(\d+) ?(w|mo|y)[a-z]*", text):
            since = datetime.now() - timedelta(days=int(long[1]) * _DAYS[long[2]])
        elif re.search(r"[\dm]$", text):  # 90 and 3m could each mean two things
            raise ValueError
        else:
            since = datetime.now() - timedelta(seconds=parse_duration(text))
        return max(since, _EPOCH + timedelta(days=2))
    raise BadInput(f"--since: {text[:60]!r} is not a time such as 90d, 12h, 6mo or 2025-01-31")


def last_seen(attempts: pd.DataFrame) -> pd.Series:
    started = attempts["start"].fillna(attempts["submit"])
    return attempts["end"].fillna(started + attempts["elapsed_s"].fillna(0))


def day(seconds: float) -> str | None:
    return None if pd.isna(seconds) else f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%d}"


def keep_since(history: History, since: datetime) -> None:
    """Drop the jobs that ended earlier."""
    seen = last_seen(history.attempts)
    if seen.isna().all():
        raise BadInput(f"{history.source}: --since needs End, Start or Submit, with the year first")
    history.attempts = history.attempts[~(seen < (since - _EPOCH).total_seconds())]
    if history.attempts.empty:
        raise BadInput(
            f"{history.source}: no job is from {since:%Y-%m-%d} or later; "
            f"the last is from {day(seen.max())}"
        )
