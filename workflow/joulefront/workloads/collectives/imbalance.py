"""Fixed work: a set number of calls, to each of which one rank comes late."""

import random
from collections.abc import Mapping
from dataclasses import dataclass

from joulefront.errors import BadInput
from joulefront.units import parse_duration
from joulefront.workloads.collectives.cases import Collective, parse_cases
from joulefront.workloads.collectives.timing import Timer
from joulefront.workloads.command_line import parse_count
from joulefront.workloads.ranks import World
from joulefront.workloads.result import Result

DEFAULT_OPERATION, DEFAULT_SIZE = "allreduce", "8"
LONGEST_DELAY_S = 10
MOST_CALLS = 10**7
# The default calls take about so long on a machine with these figures. They must not depend on
# the real one, or else the launches of a study would do different work.
_AIM_S, _CALL_S, _BYTES_PER_S, _FEWEST_CALLS = 1.0, 2e-6, 5e9, 10


def _delay_range(text: str) -> tuple[float, float]:
    try:
        ends = [parse_duration(end) for end in text.split("..", 1)]
    except BadInput:
        ends = []
    if not ends or not ends[0] <= ends[-1] <= LONGEST_DELAY_S:
        raise BadInput(
            f"imbalance: '{text}' is not a time of at most {LONGEST_DELAY_S}s, such as 0, 100us "
            "or 10ms, or a range such as 0..2ms"
        )
    return ends[0], ends[-1]


def _nominal_s(cases: list[Collective], delay_range_s: tuple[float, float]) -> float:
    """Of one call of each case."""
    return sum(sum(delay_range_s) / 2 + _CALL_S + case.size_bytes / _BYTES_PER_S for case in cases)


@dataclass(frozen=True)
class Imbalanced:
    cases: list[Collective]
    delay_range_s: tuple[float, float]
    calls: int  # of each case

    @classmethod
    def parse(cls, texts: Mapping[str, str], ranks: int) -> "Imbalanced":
        delays = _delay_range(texts["imbalance"])
        operations = texts.get("operations", DEFAULT_OPERATION)
        cases = parse_cases(operations, texts.get("sizes", DEFAULT_SIZE), ranks)
        default = max(_FEWEST_CALLS, round(_AIM_S / _nominal_s(cases, delays)))
        calls = parse_count("calls", texts.get("calls", str(default)))
        if calls > MOST_CALLS:
            raise BadInput(f"calls: {calls:,} are more than the limit of {MOST_CALLS:,}")
        return cls(cases, delays, calls)

    def guess_s(self) -> float:
        return self.calls * _nominal_s(self.cases, self.delay_range_s)

    def run(self, ranks: World) -> Result:
        timer = Timer(ranks, self.cases)
        same_in_every_launch = random.Random(1)
        delays_s = [same_in_every_launch.uniform(*self.delay_range_s) for _ in range(self.calls)]
        busy_s = sum(delays_s)
        for case in self.cases:
            timer.times_us(case, seconds=0, seed=0)
        seconds = {case: timer.late_calls_s(case, delays_s) for case in self.cases}
        metrics = {
            f"excess.{case}": (1e6 * (taken - busy_s) / self.calls, "us")
            for case, taken in seconds.items()
        }
        metrics["kernel_s"] = (sum(seconds.values()), "s")
        details = {"calls": self.calls, "mean_delay_us": round(1e6 * busy_s / self.calls, 3)}
        return timer.result(metrics, details)
