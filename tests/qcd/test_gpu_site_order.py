"""The order in which a hop visits the sites, and the forms that the tuner may choose."""

import math
from collections import OrderedDict

import numpy as np
import pytest

from device.emulator import emulated
from joulefront.workloads.qcd.devices import open_stage
from joulefront.workloads.qcd.gpu.site_order import _division, chunk_order
from joulefront.workloads.qcd.gpu.sources import HOP_THREADS, WARP
from joulefront.workloads.qcd.settings import MOST_RHS
from joulefront.workloads.ranks import Alone


def reads_of_a_quark(extents, order, capacity):
    """From memory, in a hop, through a cache that keeps the last `capacity` chunks of quarks."""
    chunks = np.arange(math.prod(extents)).reshape(extents[::-1]) // (2 * WARP)
    near = [np.roll(chunks, step, axis).ravel() for axis in range(4) for step in (1, -1)]
    needs = np.stack(near, axis=1).reshape(len(order), -1)
    cache, misses = OrderedDict(), 0
    for chunk in order:
        for needed in set(needs[chunk].tolist()):
            misses += cache.pop(needed, True)
            cache[needed] = False
            if len(cache) > capacity:
                cache.popitem(last=False)
    return misses / len(order)


def test_columns_keep_the_neighbours_in_a_cache_that_is_too_small_for_a_time_slice():
    extents, capacity = (64, 32, 32, 8), 900  # a time slice is 1,024 chunks
    order = chunk_order(extents, 8)
    assert reads_of_a_quark(extents, np.sort(order), capacity) > 2.9
    assert reads_of_a_quark(extents, order, capacity) <= 1 + 4 / 8  # a column and its four sides


@pytest.mark.parametrize("extents", [(2, 2, 2, 2), (3, 5, 7, 6), (6, 18, 34, 3)])
@pytest.mark.parametrize("side", [2, 8, 32])
def test_every_chunk_is_visited_once(extents, side):
    assert sorted(chunk_order(extents, side)) == [*range(math.ceil(math.prod(extents) / 64))]


def test_division_by_a_multiplier_is_exact():
    for divisor in [*range(2, 600), 65537]:
        multiplier, shift = _division(divisor)
        last = (2**31 - 1) // divisor * divisor
        assert multiplier < 2**32
        for n in (0, divisor - 1, divisor, last - 1, last, 2**31 - 1):
            assert n * multiplier >> 32 >> shift == n // divisor


def test_every_number_of_right_hand_sides_has_forms_that_can_be_launched():
    with emulated():
        hopping = open_stage("gpu", Alone(), (2, 2, 2, 2), 1, 0).operator("double").hopping
        for rhs in range(1, MOST_RHS + 1):
            forms = hopping.candidates(rhs)
            assert {form.rhs for form in forms} == {n for n in HOP_THREADS if rhs % n == 0}
            for each, width, _ in forms:
                assert width % WARP == 0 < width * rhs // each <= HOP_THREADS[each]
