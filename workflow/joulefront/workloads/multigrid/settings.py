"""What a run of the multigrid does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import ConfigKey
from joulefront.workloads.command_line import parse_count
from joulefront.workloads.npb.partition import CubeGrid
from joulefront.workloads.npb.problems import MG_OPERATIONS_PER_POINT

SIDES = [2**power for power in range(2, 13)]  # mg.c has room for the last


@dataclass(frozen=True)
class Settings:
    side: int = 128
    cycles: int = 100
    imbalance: float = 2

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> "Settings":
        side = parse_count("side", texts.get("side", str(cls.side)))
        if side not in SIDES:
            raise BadInput(f"side: {side} is not a power of two from {SIDES[0]} to {SIDES[-1]}")
        try:
            imbalance = float(texts.get("imbalance", cls.imbalance))
        except ValueError:
            imbalance = math.nan
        if not 1 <= imbalance < SIDES[-1]:
            raise BadInput(
                f"imbalance: '{texts['imbalance']}' is not a number from 1 to {SIDES[-1] - 1}; "
                "it is the largest subdomain over the smallest"
            )
        return cls(side, parse_count("cycles", texts.get("cycles", str(cls.cycles))), imbalance)

    def partition(self, ranks: int) -> CubeGrid:
        return CubeGrid.of(self.side, ranks, self.imbalance)

    @property
    def operations(self) -> float:
        return MG_OPERATIONS_PER_POINT * self.cycles * self.side**3


OPTIONS = {
    "side": ConfigKey(
        f"Points along each edge of the cube: a power of two. Default: {Settings.side}."
    ),
    "cycles": ConfigKey(f"V-cycles. Default: {Settings.cycles}."),
    "imbalance": ConfigKey(
        f"The largest subdomain over the smallest. Default: {Settings.imbalance}."
    ),
}
