"""What each kernel costs: nominal flops, the bytes that no cache can spare it, and its messages."""

from dataclasses import astuple, dataclass

REAL_BYTES = {"double": 8, "single": 4, "half": 2}  # as stored
ARITHMETIC_BYTES = REAL_BYTES | {"half": 4}
QUARK_REALS = 6  # three complex colours
QUARK_BYTES = {"double": 48, "single": 24, "half": 16}  # in 16 bits, with a float for their size
TWO_ROWS = 12  # the reals of a link, as most codes store it
FIELD_REALS = 4 * 18  # of a site, in a field of whole links


@dataclass(frozen=True)
class Cost:
    """For one site of one parity. Links are read once, however many right-hand sides there are."""

    flops: int
    quarks_moved: int = 0
    operator_links_read: int = 0  # in as many reals as the back end stores
    field_reals_moved: int = 0
    exchanges: int = 0  # of halos
    face_reals: int = 0  # what they send for such a site on a face
    sums: int = 0  # over all ranks
    solutions_moved: int = 0  # quarks that are never stored in 16 bits

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def bytes(self, precision: str, rhs: int, link_reals: int = TWO_ROWS) -> int:
        reals = self.operator_links_read * link_reals + self.field_reals_moved
        solutions = self.solutions_moved * QUARK_REALS * ARITHMETIC_BYTES[precision]
        quarks = self.quarks_moved * QUARK_BYTES[precision] + solutions
        return quarks * rhs + reals * REAL_BYTES[precision]


@dataclass
class WorkDone:
    """What a run has done, in the units of `Cost`."""

    link_reals: int
    flops: int = 0
    bytes: int = 0
    exchanges: int = 0
    face_bytes: int = 0
    sums: int = 0

    def clear(self) -> None:
        self.flops = self.bytes = self.exchanges = self.face_bytes = self.sums = 0

    def add(
        self, each: Cost, times: int = 1, precision: str = "double", rhs: int = 1
    ) -> "WorkDone":
        self.flops += times * each.flops * rhs
        self.bytes += times * each.bytes(precision, rhs, self.link_reals)
        self.exchanges += times * each.exchanges
        self.face_bytes += times * each.face_reals * rhs * QUARK_BYTES[precision] // QUARK_REALS
        self.sums += times * each.sums
        return self


_HALO = Cost(0, exchanges=1, face_reals=QUARK_REALS)
# Eight products of a matrix and a vector, and seven sums. Unpacking links is not counted.
HOP = Cost(flops=8 * 66 + 7 * 6, quarks_moved=2, operator_links_read=8) + _HALO
DOT = Cost(flops=12, quarks_moved=2)
AXPY = Cost(flops=12, quarks_moved=3)

# The customary count, 606 flops for each site of the lattice, has six vector operations. Fused,
# they move p and r in the second hop, then x, p and r in `advance`.
_CG_VECTORS = Cost(4 * AXPY.flops + 2 * DOT.flops, quarks_moved=2 + 3, solutions_moved=2, sums=2)
CG_ITERATION = HOP + HOP + _CG_VECTORS
SHIFT_UPDATE = Cost(flops=12 + 18, quarks_moved=4)
_OUTER = Cost(flops=4 * (6 + 9 * 8), quarks_moved=2, field_reals_moved=2 * FIELD_REALS) + _HALO
POLE_FORCE = HOP + _OUTER + _OUTER


def _on_links(products: int, fields_moved: int, halo_depth: int = 0) -> Cost:
    """A kernel on the eight links of two sites. Only products of matrices count as flops."""
    site_reals = 2 * FIELD_REALS
    moved, sent = fields_moved * site_reals, halo_depth * site_reals
    return Cost(8 * 198 * products, 0, 0, moved, exchanges=min(halo_depth, 1), face_reals=sent)


DRIFT = _on_links(products=2, fields_moved=3)
WILSON_FORCE = _on_links(products=13, fields_moved=3, halo_depth=1)
SYMANZIK_FORCE = _on_links(products=67, fields_moved=3, halo_depth=2)
STOUT = _on_links(products=15, fields_moved=2, halo_depth=1)
UNSMEAR = _on_links(products=50, fields_moved=8, halo_depth=1)
