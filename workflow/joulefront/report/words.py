"""Figures as phrases, for the page and the terminal alike."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from joulefront.energy.channel import COUNTER, MIXED, MODELLED
from joulefront.stats.intervals import MIN_SAMPLES, Estimate
from joulefront.store.parquet import Row
from joulefront.units import counted, format_duration, format_energy, three_digits

Way = Literal["less", "more"]

RETRY = "`joulefront run --config remeasure=failed` tries them again."
_LONGEST_NAME = 80

# These characters would control a terminal or reorder a line, and XML cannot hold some of them.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def printable(text: str) -> str:
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def one_line(text: str, most: int = 200) -> str:
    """Long text loses its middle, since names tend to differ at the end."""
    line = printable(" ".join(text.split()))
    if len(line) <= most:
        return line
    return f"{line[: most // 2]}\N{HORIZONTAL ELLIPSIS}{line[-((most - 1) // 2) :]}"


def file_stem(wanted: str) -> str:
    """A name of plain letters, digits and hyphens."""
    letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", letters.lower()))[:_LONGEST_NAME].rstrip("-")


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?")))


def listed(names: Sequence[str], most: int = 5) -> str:
    rest = [f"and {len(names) - most:,} more"] if len(names) > most else []
    return "; ".join([*names[:most], *rest])


def joined(*parts: str | None) -> str:
    """The parts that are not empty, separated by commas."""
    return ", ".join(filter(None, parts))


def case_name(case: Row) -> str:
    return f"{case['group']}, {case['label']}"


def layout(case: Row) -> str:
    return f"{case['ranks']}\N{MULTIPLICATION SIGN}{case['threads']}"


def tip(title: str, *lines: str) -> str:
    """What a point of a figure says on hover."""
    return "\n".join(map(one_line, [title, *lines]))


def launch(row: Row) -> str:
    """What the launches of a case are called."""
    return "probe" if row["full_steps"] else "launch"


def failure(case: Row) -> str:
    """The status of a case that has a failed launch."""
    if case["status"] != "ok":
        return str(case["status"])
    return f"{counted(case['failures'], launch(case))} failed, {case['n']:,} ok"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def watts(power_w: float) -> str:
    return f"{three_digits(power_w)} W"


def format_bytes(size: float) -> str:
    for power, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 2**power:
            return f"{size / 2**power:.4g} {unit}"
    return f"{size:.4g} B"


def is_modelled(row: Row) -> bool:
    return bool(row["energy_method"] == MODELLED)


def is_mixed(row: Row) -> bool:
    """Whether the energy is a measured part and a modelled rest of the node."""
    return bool(row["energy_method"] == MIXED)


def origin(row: Row) -> str:
    return "modelled" if is_modelled(row) else "partly modelled" if is_mixed(row) else "measured"


def energy_noun(row: Row) -> str:
    return "modelled energy" if is_modelled(row) else "energy"


def marked(text: str, row: Row) -> str:
    """A figure that comes from the row's energy, marked if that is modelled in part or whole."""
    return f"{text}, {origin(row)}" if is_modelled(row) or is_mixed(row) else text


def time_and_energy(row: Row, time: str = "time_s", energy: str = "energy_j") -> str:
    figures = f"{format_duration(row[time])} and {marked(format_energy(row[energy]), row)}"
    return f"{projected(row)}{figures}"


def projected(row: Row) -> str:
    """What stands before the figures of a full run that was never made."""
    return "a projected " if row.get("projected") else ""


def energy_mark(row: Row) -> str:
    """What follows an energy in a table."""
    if is_mixed(row) and row.get("measured_energy_j"):
        return f"{measured_share(row)} measured ({row['measured_boundary']})"
    return origin(row) if is_modelled(row) or is_mixed(row) else f"({row['energy_boundary']})"


def measured_share(row: Row) -> str:
    return f"{min(max(row['measured_energy_j'] / row['energy_j'], 0.01), 0.99):.0%}"


def sensors(row: Row) -> str:
    return str(row["energy_source"].removesuffix("+model"))


def energy_kind(row: Row) -> str:
    boundary = f"boundary: {row['energy_boundary']}"
    if is_modelled(row):
        return f"modelled from CPU time, not measured ({boundary})"
    if is_mixed(row):
        part = f" ({row['measured_boundary']})" if row.get("measured_boundary") else ""
        return f"what {sensors(row)} measured{part}, plus a modelled rest of the node"
    how = "an energy counter" if row["energy_method"] == COUNTER else "integrated power"
    return f"measured by {row['energy_source']}, from {how} ({boundary})"


def interval(figure: Estimate, form: Callable[[float], str]) -> str:
    if figure.low is None or figure.high is None:
        return "no interval"
    return f"95%: {form(figure.low)} to {form(figure.high)}"


def bars(figures: Iterable[Estimate]) -> str:
    """A caption's sentence on the intervals."""
    has_bar = [figure.low is not None for figure in figures]
    if all(has_bar):
        return "Bars are 95% intervals; short ones hide behind their marks."
    few = f"fewer than {MIN_SAMPLES} launches"
    if any(has_bar):
        return f"Bars are 95% intervals; a point of {few} has none."
    return f"There are no intervals, with {few}."


def span(values: Sequence[float], form: Callable[[float], str]) -> str:
    """The least to the greatest value, or one value if they read the same."""
    return " to ".join(dict.fromkeys([form(min(values)), form(max(values))]))


def with_interval(figure: Estimate, form: Callable[[float], str]) -> str:
    return f"{form(figure.value)} ({interval(figure, form)})"


def change(figure: Estimate, noun: str, positive: Way, negative: Way) -> str:
    """`11.0% less energy (95%: 8.0% to 14.0%)`, or a tie if the interval includes zero."""
    found = f"{abs(figure.value):.1%} {positive if figure.value >= 0 else negative} {noun}"
    if figure.low is None or figure.high is None:
        return f"{found} (no interval, so this may be chance)"
    if figure.low <= 0 <= figure.high:
        ends = {negative: abs(figure.low), positive: abs(figure.high)}
        return f"a tie in {noun} (95%: {ends['less']:.1%} less to {ends['more']:.1%} more)"
    least, most = sorted([abs(figure.low), abs(figure.high)])
    return f"{found} (95%: {least:.1%} to {most:.1%})"


def gain(advice: Row) -> str:
    if advice["gain"] is None:
        return "an unknown gain"
    return f"up to {advice['gain']:.0%} of a whole launch's {advice['gain_of']}"


def advice(item: Row) -> str:
    return one_line(f"{item['title']} ({item['label']}): {gain(item)}")
