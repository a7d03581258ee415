"""The checksums of gauge files. Each is made of parts that ranks can find on their own."""

import operator
import zlib
from collections.abc import Iterable
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from joulefront.workloads.qcd.domain import Indices

_PERIODS = (29, 31)

Words = NDArray[np.uint32]  # [site][word], in the file's byte order


def _rotated_sum(words: Words, sites: Indices, period: int) -> int:
    """The XOR of word i of the whole lattice, rotated left by i mod `period`."""
    count = words.shape[1]
    # Sites that are `period` apart have the same rotations, so they are folded first.
    phases = sites % period
    folded = np.array([np.bitwise_xor.reduce(words[phases == k]) for k in range(period)], np.uint64)
    shifted = folded << (np.arange(period * count, dtype=np.uint64) % period).reshape(period, count)
    whole = int(np.bitwise_xor.reduce(shifted, axis=None))
    return whole >> 32 ^ whole % 2**32


def checksum(form: str, words: Words, sites: Indices) -> tuple[int, ...]:
    if form == "NERSC":
        return (int(words.sum(dtype=np.uint32)),)
    if form == "ILDG":  # SciDAC's
        words = np.array([[zlib.crc32(site)] for site in words], np.uint32)
    return tuple(_rotated_sum(words, sites, period) for period in _PERIODS)


def combined(form: str, parts: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    combine = operator.add if form == "NERSC" else operator.xor
    return tuple(reduce(combine, sums) % 2**32 for sums in zip(*parts, strict=True))
