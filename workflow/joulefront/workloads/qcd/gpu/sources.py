"""The CUDA sources, and the sizes that they share with Python."""

from pathlib import Path

from joulefront.native.gpu.source import Source

HERE = Path(__file__).parent
MOST_SCALARS = 64  # of one array: right-hand sides, or shifts
PROGRAM_LINES = 24

COMMON = Source(
    HERE / "common.cu",
    ("add_up", "calculate", "gather<float2>", "gather<double2>", "scatter"),
    {"LINES": PROGRAM_LINES},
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
        (
            *("hop<false>", "hop<true>", "dot", "axpy", "advance", "advance_shifted"),
            *("convert", "draw", "pack_links", "add_outer"),
        ),
        {"REAL": real, "PAIR": f"{real}2", "OTHER_PAIR": f"{other}2"}
        | {"MOST_THREADS": 512, "MOST_SHIFTS": MOST_SCALARS},  # a warp for each of 16 rows
    )
    for precision, real, other in (("double", "double", "float"), ("single", "float", "double"))
}
