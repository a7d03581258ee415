"""The CUDA sources, and the sizes that they share with Python."""

from functools import cache
from pathlib import Path

from joulefront.native.gpu.source import Source

HERE = Path(__file__).parent
WARP = 32
MOST_SCALARS = 64  # of one array: right-hand sides, or shifts
PROGRAM_LINES = 24
SUMMING_THREADS = 1024
# By the right-hand sides of a thread, the largest block that leaves it enough registers.
HOP_THREADS = {1: 512, 3: 384, 4: 384}

# REAL is that of the arithmetic. `convert` reads OTHER_WORD, and the x of CG is in SOLUTION_WORD.
_TYPE_NAMES = "REAL", "QUARK_WORD", "LINK_WORD", "OTHER_WORD", "SOLUTION_WORD", "HALF"
_TYPES = {
    "double": ("double", "double2", "double2", "float2", "double2", 0),
    "single": ("float", "float2", "float4", "double2", "float2", 0),
    "half": ("float", "uint4", "uint4", "double2", "float2", 1),
}
_FOR_CG = "dot", "axpy", "advance", "convert", "pack_faces", "pack_links"


def _types(precision: str) -> dict[str, object]:
    return dict(zip(_TYPE_NAMES, _TYPES[precision], strict=True))


COMMON = Source(
    HERE / "common.cu",
    ("calculate", "gather", "scatter"),
    {"LINES": PROGRAM_LINES, "MOST_THREADS": SUMMING_THREADS},
)
GAUGE = Source(
    HERE / "gauge.cu",
    (
        *("reunitarise", "draw_momenta", "norm2", "loops", "drift", "kick", "gauge_kick"),
        *("stout", "unsmear_first", "unsmear_second"),
    ),
    {"REAL": "double", "MOST_THREADS": 256},  # which leaves each thread all 255 registers
)
QUARKS = {
    precision: Source(
        HERE / "quarks.cu",
        _FOR_CG if precision == "half" else (*_FOR_CG, "advance_shifted", "draw", "add_outer"),
        # A block has a warp for each of 16 rows.
        _types(precision) | {"RHS": 1, "MOST_THREADS": 512, "MOST_SHIFTS": MOST_SCALARS},
    )
    for precision in _TYPES
}


@cache
def hop_source(precision: str, rhs: int, on_surface: bool = False) -> Source:
    """For `rhs` right-hand sides in a thread. Each form is compiled when it is first needed."""
    form = {"RHS": rhs, "SURFACE": int(on_surface), "MOST_THREADS": HOP_THREADS[rhs]}
    # An exact division of floats has a branch, which no load can move across. The fast one is
    # within two units of the last place, and the option changes nothing else here.
    return Source(HERE / "hop.cu", ("hop",), _types(precision) | form, ("--use_fast_math",))
