"""What each kernel costs: nominal flops, and the bytes that no cache can spare it."""

from dataclasses import dataclass

REAL_BYTES = {"double": 8, "single": 4}
QUARK_REALS = 6  # three complex colours
LINK_REALS = 8 * 12  # two rows of the eight links that end at a site


@dataclass(frozen=True)
class Cost:
    """For one site of one parity. Links are read once, however many right-hand sides there are."""

    flops: int
    quarks_moved: int
    link_sets_read: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.flops + other.flops,
            self.quarks_moved + other.quarks_moved,
            self.link_sets_read + other.link_sets_read,
        )

    def bytes(self, precision: str, rhs: int) -> int:
        reals = self.quarks_moved * QUARK_REALS * rhs + self.link_sets_read * LINK_REALS
        return reals * REAL_BYTES[precision]


# Eight products of a matrix and a vector, and seven sums. Rebuilding third rows is not counted.
HOP = Cost(flops=8 * 66 + 7 * 6, quarks_moved=2, link_sets_read=1)
DOT = Cost(flops=12, quarks_moved=2)
AXPY = Cost(flops=12, quarks_moved=3)

# The customary count, 606 flops for each site of the lattice, has six vector operations. Fused,
# they move p and r in the second hop, then x, p and r in `advance`.
CG_ITERATION = HOP + HOP + Cost(flops=4 * AXPY.flops + 2 * DOT.flops, quarks_moved=2 + 5)
