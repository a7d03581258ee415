"""Needleman-Wunsch alignment of two sequences, in wavefronts of tiles."""

import numpy as np

from joulefront.workloads.offload.algorithm import (
    COALESCING,
    SHAPE,
    TILING,
    Algorithm,
    Arrays,
    Numbers,
    Optimisations,
    blank,
)
from joulefront.workloads.offload.port import Port

TILE, LETTERS, GAP = 32, 20, 4


def inputs(numbers: Numbers, random: np.random.Generator) -> Arrays:
    n = numbers["length"]
    scores = blank((n + 1, n + 1), np.int32)
    scores[0] = scores[:, 0] = -GAP * np.arange(n + 1)
    matches = random.integers(-4, 4, (LETTERS, LETTERS)) + 8 * np.eye(LETTERS)
    return {
        "letters": random.integers(0, LETTERS, (2, n), np.int32),
        "matches": matches.astype(np.int32),
        "scores": scores,
    }


def oracle(numbers: Numbers, arrays: Arrays) -> Arrays:
    """With the gaps' cost added back, the best way along a row is a running maximum."""
    (first, second), scores = arrays["letters"], arrays["scores"].copy()
    gaps = GAP * np.arange(len(scores))
    for letter, above, row in zip(first, scores[:-1], scores[1:], strict=True):
        row[1:] = np.maximum(above[:-1] + arrays["matches"][letter, second], above[1:] - GAP)
        row[:] = np.maximum.accumulate(row + gaps) - gaps
    return {"scores": scores}


def cuda(port: Port) -> None:
    n, arrays = port.numbers["length"], port.arrays("letters", "matches", "scores")
    tiles = n // TILE
    port.upload("letters", "matches", "scores")
    for wave in range(tiles):
        port.launch("upper", TILE * (wave + 1), TILE, n, wave, *arrays)
    for wave in range(tiles, 2 * tiles - 1):
        port.launch("lower", TILE * (2 * tiles - 1 - wave), TILE, n, wave, *arrays)
    port.download("scores")


ALGORITHM = Algorithm(
    sizes=[{"length": n} for n in (96, 256, 1024, 2048)],
    kernels=dict.fromkeys(
        ("upper", "lower"), Optimisations(cuda=(TILING, COALESCING), openacc=(SHAPE,))
    ),
    inputs=inputs,
    oracle=oracle,
    cuda=cuda,
)
