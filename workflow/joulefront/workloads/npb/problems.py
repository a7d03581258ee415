"""The sizes, answers and operation counts of the kernels, as NPB 3.4.1 defines them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from joulefront.errors import BadInput
from joulefront.workloads.npb.checksums import CHECKSUMS
from joulefront.workloads.npb.partition import CubeGrid

CLASSES = "SWABC"
SEED = 314159265

Weights = tuple[float, float, float, float]  # of the centre, a face, an edge and a corner
SMOOTHER_A: Weights = (-3 / 8, 1 / 32, -1 / 64, 0)
SMOOTHER_B: Weights = (-3 / 17, 1 / 33, -1 / 61, 0)
MG_OPERATIONS_PER_POINT = 58  # in one cycle
CG_STEPS = 25
IS_ITERATIONS = 10


class NasProblem(Protocol):
    @property
    def operations(self) -> float:
        """The official count behind Mop/s."""

    def check_ranks(self, ranks: int) -> None:
        """Raises BadInput if the problem cannot be shared among so many."""

    def rank_bytes(self, ranks: int) -> int:
        """The memory that a rank needs, on average."""


def _at_most(most: int, ranks: int, kernel: str, part: str) -> None:
    if ranks > most:
        raise BadInput(
            f"{kernel} gives each rank a {part} at least, so this class runs on at most "
            f"{most:,} ranks, not {ranks:,}"
        )


@dataclass(frozen=True)
class Mg:
    side: int
    cycles: int
    smoother: Weights
    norm: float

    @property
    def operations(self) -> float:
        return MG_OPERATIONS_PER_POINT * self.cycles * self.side**3

    def check_ranks(self, ranks: int) -> None:
        CubeGrid.of(self.side, ranks)

    def rank_bytes(self, ranks: int) -> int:
        return CubeGrid.of(self.side, ranks).rank_bytes(ranks - 1)


@dataclass(frozen=True)
class Cg:
    rows: int
    nonzeros: int  # the random entries of each vector that the matrix is made from
    iterations: int
    shift: float
    zeta: float

    @property
    def operations(self) -> float:
        entries = self.nonzeros * (self.nonzeros + 1)
        return 2 * self.iterations * self.rows * (6 + entries + CG_STEPS * (5 + entries))

    def check_ranks(self, ranks: int) -> None:
        _at_most(self.rows, ranks, "CG", "row")

    def rank_bytes(self, ranks: int) -> int:
        generators = self.rows * (self.nonzeros + 1)
        return 30 * generators + 24 * generators * (self.nonzeros + 1) // ranks


@dataclass(frozen=True)
class Ep:
    pairs: int
    sums: tuple[float, float]

    BATCH = 1024  # pairs, as in ep.c

    @property
    def operations(self) -> float:
        return 2 * self.pairs

    def check_ranks(self, ranks: int) -> None:
        _at_most(self.pairs // self.BATCH, ranks, "EP", "batch of numbers")

    def rank_bytes(self, ranks: int) -> int:
        return 0


@dataclass(frozen=True)
class Ft:
    nx: int
    ny: int
    nz: int
    checksums: tuple[complex, ...]

    @property
    def points(self) -> int:
        return self.nx * self.ny * self.nz

    @property
    def operations(self) -> float:
        log, steps = math.log(self.points), len(self.checksums)
        return self.points * (14.8157 + 7.19641 * log + (5.23518 + 7.21113 * log) * steps)

    def check_ranks(self, ranks: int) -> None:
        _at_most(min(self.ny, self.nz), ranks, "FT", "plane")

    def rank_bytes(self, ranks: int) -> int:
        return 16 * self.points * (2 if ranks == 1 else 3) // ranks


@dataclass(frozen=True)
class Is:
    keys: int
    values: int  # every key is below it
    buckets: int
    probes: tuple[int, ...]  # the places of the keys whose ranks are known
    probe_ranks: tuple[int, ...]
    drifts: str  # whether each of those ranks rises or falls by one in each iteration
    lags: tuple[int, int] = (0, 0)  # the iterations in which rising and falling ranks are as given

    def ranks_at(self, iteration: int) -> list[int]:
        offsets = {"+": iteration - self.lags[0], "-": self.lags[1] - iteration}
        return [r + offsets[way] for r, way in zip(self.probe_ranks, self.drifts, strict=True)]

    @property
    def operations(self) -> float:
        return IS_ITERATIONS * self.keys

    def check_ranks(self, ranks: int) -> None:
        _at_most(self.buckets, ranks, "IS", "bucket")

    def most_received(self, ranks: int) -> int:
        """A fair share and one bucket more. The fullest holds about 8/3 of the mean."""
        return self.keys // ranks + 4 * self.keys // self.buckets

    def rank_bytes(self, ranks: int) -> int:
        received = self.most_received(ranks) if ranks > 1 else 0
        return 4 * received + (8 * self.keys + 24 * self.values) // ranks


# fmt: off
PROBLEMS: Mapping[str, Mapping[str, NasProblem]] = {
    "mg": {
        "S": Mg(32, 4, SMOOTHER_A, 0.5307707005734e-4),
        "W": Mg(128, 4, SMOOTHER_A, 0.6467329375339e-5),
        "A": Mg(256, 4, SMOOTHER_A, 0.2433365309069e-5),
        "B": Mg(256, 20, SMOOTHER_B, 0.1800564401355e-5),
        "C": Mg(512, 20, SMOOTHER_B, 0.5706732285740e-6),
    },
    "cg": {
        "S": Cg(1400, 7, 15, 10, 8.5971775078648),
        "W": Cg(7000, 8, 15, 12, 10.362595087124),
        "A": Cg(14000, 11, 15, 20, 17.130235054029),
        "B": Cg(75000, 13, 75, 60, 22.712745482631),
        "C": Cg(150000, 15, 75, 110, 28.973605592845),
    },
    "ep": {
        "S": Ep(2**24, (-3.247834652034740e3, -6.958407078382297e3)),
        "W": Ep(2**25, (-2.863319731645753e3, -6.320053679109499e3)),
        "A": Ep(2**28, (-4.295875165629892e3, -1.580732573678431e4)),
        "B": Ep(2**30, (4.033815542441498e4, -2.660669192809235e4)),
        "C": Ep(2**32, (4.764367927995374e4, -8.084072988043731e4)),
    },
    "ft": {
        "S": Ft(64, 64, 64, CHECKSUMS["S"]),
        "W": Ft(128, 128, 32, CHECKSUMS["W"]),
        "A": Ft(256, 256, 128, CHECKSUMS["A"]),
        "B": Ft(512, 256, 256, CHECKSUMS["B"]),
        "C": Ft(512, 512, 512, CHECKSUMS["C"]),
    },
    "is": {
        "S": Is(2**16, 2**11, 2**9, (48427, 17148, 23627, 62548, 4431),
                (0, 18, 346, 64917, 65463), "+++--"),
        "W": Is(2**20, 2**16, 2**10, (357773, 934767, 875723, 898999, 404505),
                (1249, 11698, 1039987, 1043896, 1048018), "++---", (2, 0)),
        "A": Is(2**23, 2**19, 2**10, (2112377, 662041, 5336171, 3642833, 4250760),
                (104, 17523, 123928, 8288932, 8388264), "+++--", (1, 1)),
        "B": Is(2**25, 2**21, 2**10, (41869, 812306, 5102857, 18232239, 26860214),
                (33422937, 10244, 59149, 33135281, 99), "-++-+"),
        "C": Is(2**27, 2**23, 2**10, (44172927, 72999161, 74326391, 129606274, 21736814),
                (61147, 882988, 266290, 133997595, 133525895), "+++--"),
    },
}
# fmt: on
