"""The key `rate`: which metric is a program's work over time, and in what unit."""

import re
from typing import NamedTuple, Self

from pydantic import model_validator

from joulefront.config.fields import Model, Name, Positive
from joulefront.units import SECONDS

_TIMES = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "min"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "h"),
    **dict.fromkeys(("d", "day", "days"), "day"),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "usec", "µs", "microsecond", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nsec", "nanosecond", "nanoseconds"), "ns"),
}
_SECONDS = SECONDS | {"day": SECONDS["d"]}
_HARDWARE = re.compile(r"(node|core|cpu|gpu|rank|thread|socket|task|proc|process|device)e?s?")
# Rates with a name of their own, as the work and the time that they stand for.
_CUSTOMARY = {
    **{f"{p}{w}s": (f"{p}{w}".upper(), "s") for p in ("", *"kmgtp") for w in ("flop", "lup")},
    **{f"{p}ops": (f"{p.upper()}op", "s") for p in "mgt"},
    "fps": ("frames", "s"),
    "iops": ("operations", "s"),
    "nsday": ("ns", "day"),
    "sypd": ("simulated years", "day"),
}


class RateUnit(NamedTuple):
    """Such as ns/day."""

    work: str
    time: str

    def __str__(self) -> str:
        return f"{self.work}/{self.time}"

    @property
    def seconds(self) -> float:
        return _SECONDS[self.time]

    @property
    def piece(self) -> str:
        """One unit of the work: `step` for steps/s."""
        if len(self.work) <= 3:
            return self.work
        return re.sub(r"(?<=ch|sh|ss)es$|(?<![su])s$", "", re.sub("ies$", "y", self.work))


def parse_unit(text: str) -> RateUnit | None:
    """The unit in a text such as `ns/day`, `steps_per_s` or `gflops`; None if it names none.

    Raises ValueError if the text shows a figure that would rank cases wrongly.
    """
    spaced = re.sub(r"(?<=[a-z])Per(?=[A-Z])", " per ", text).replace("_", " ")
    above, *below = (part.strip() for part in re.split(r"(?i)/|-?\bper\b-?", spaced))
    if any(_HARDWARE.fullmatch(part.lower()) for part in below):
        raise ValueError(f"'{text}' is for a part of the hardware; it must be the whole launch's")
    words = above.lower().split()
    if not below:
        names = [*words, "".join(words)]
        return next((RateUnit(*_CUSTOMARY[name]) for name in names if name in _CUSTOMARY), None)
    time = _TIMES.get(below[-1].lower())
    # Of two times, the one below is the clock's only if it is a second or more: ns/day, not h/ns.
    if words and (words[-1] in _TIMES or words[-1] == "time") and _SECONDS.get(time or "", 0) < 1:
        if len(below) == 1 and _TIMES.get(below[0].lower().partition(" ")[0]) in (None, time):
            raise ValueError(f"'{text}' is time over work; a rate is work over time, as ns/day is")
        return None
    return RateUnit(above or "units", time) if time and len(below) == 1 else None


class Rate(Model):
    """A program's work over time. The metric's name alone is short for `{metric: NAME}`."""

    metric: Name
    """One of `metrics`; or, for a program without them, a figure of its JSON line."""
    unit: Name | None = None
    """Such as `ns/day`. Default: what the metric's name says. Without one, energy is relative."""
    at_least: Positive | None = None
    """The lowest acceptable rate, in that unit. It is a limit, as `deadline` is."""

    @model_validator(mode="after")
    def _is_work_over_time(self) -> Self:
        if not parse_unit(self.unit or self.metric) and self.unit:
            raise ValueError(
                f"the unit '{self.unit}' is not work over s, min, h or day, as `steps/s` is"
            )
        return self

    def unit_of(self, printed: str) -> RateUnit | None:
        """The unit of the metric's values, where `printed` is the one that was read with them."""
        named = parse_unit(self.unit or self.metric)
        if printed == "B":  # a size such as `2 MB` was converted to bytes
            return named and named._replace(work="B")
        if printed == "Hz":
            return RateUnit("cycles", "s")
        if self.unit or not printed:
            return named
        try:
            return parse_unit(printed)
        except ValueError:
            return None
