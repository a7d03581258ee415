"""Verdicts as phrases, for the page and the terminal alike."""

from collections.abc import Iterator, Sequence

from joulefront.store.claims import VERDICTS
from joulefront.store.parquet import Row
from joulefront.units import counted


def tally(rows: Sequence[Row]) -> dict[str, int]:
    return {verdict: sum(row["verdict"] == verdict for row in rows) for verdict in VERDICTS}


def summary(rows: Sequence[Row]) -> str:
    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally(rows).items() if count)
    return f"{counted(len(rows), 'claim')}: {counts}."


def _number(value: float, row: Row) -> str:
    """Format a value with enough digits to tell it from the threshold."""
    ends = {row["threshold_low"], row["threshold_high"]} - {value}
    digits = next((n for n in range(3, 17) if float(f"{value:.{n}g}") not in ends), 17)
    return f"{float(f'{value:.{digits}g}'):,.{max(digits, 9)}g}"


def value(row: Row) -> str:
    unit = "\N{MULTIPLICATION SIGN}" if row["compare"] == "ratio" else f" {row['unit'] or ''}"
    mark = ", simulated" if row["basis"] == "simulated" else ""
    return f"{_number(row['value'], row)}{unit}".strip() + mark


def interval(row: Row) -> str:
    if row["low"] is None or row["high"] is None:
        return "no interval"
    return f"95%: {_number(row['low'], row)} to {_number(row['high'], row)}"


def verdict(row: Row) -> str:
    if row["same_hardware"] is False:
        return f"{row['verdict']}, on other hardware"
    return f"{row['verdict']}, with a caveat" if row["qualified"] else str(row["verdict"])


def lines(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        yield f"{row['claim']}: {verdict(row)}"
        if row["matches"]:
            yield f"  {value(row)} ({interval(row)}), from {row['evidence']}"
        yield f"  {row['reason']}"
        yield from (f"  {note}" for note in row["notes"])
        if row["to_test"]:
            yield f"  To test it: {row['to_test']}"
    yield summary(rows)
