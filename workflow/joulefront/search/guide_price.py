"""When a probe pays: the saving that is asked of it, which rises with what has been spent."""

import math
from collections.abc import Sequence

from joulefront.search.guide_space import WAVES, Observed, Space

HANDFUL = 6  # cases
_RUNS = 100  # a probe pays if this many runs are expected to save what it costs
# The search plans to spend this share of a run, but within these numbers of shortest probes.
_ALLOWANCE, _FEWEST, _MOST = 0.4, 16, 60
# Beyond the allowance, a shortest probe must save this much log energy, or this much if the cases
# are few. At this many times the allowance, the search ends whatever it might gain.
_DEAR, _VERY_DEAR, _OVERRUN = 0.004, 0.015, 2.0
_PROSPECT = (0.4, 0.08, 0.01)  # by wave: a pool less likely to hold the best case gets no probe
_BY_WAVE = (0.15, 0.7)  # the part of the allowance for a pool that surely holds the best case
_LAST_PART = 0.15  # what a pool gets in the last wave, on top of its chance to hold the best case
_FIRST_LOOK = 3  # the most probes in a job of the first wave


def _allowance(space: Space, unit: float) -> float:
    return unit * min(max(_ALLOWANCE / space.least_share, _FEWEST), _MOST)


def _price(space: Space, spent: float) -> float:
    return _DEAR * spent**3 if spent >= 1 else min(max(space.least_share, 0.01), 0.05) / _RUNS


def price(space: Space, short: Sequence[Observed], unit: float, has_answer: bool) -> float:
    """The log energy that a probe must be expected to save, for each `unit` that it costs.

    `short` holds all probes but the winners' longer ones, and `unit` is the cost of the best case's
    shortest probe. `has_answer` says whether any case is safely within the limits yet.
    """
    spent = sum(each.cost for each in short) / _allowance(space, unit)
    spent = max(spent, len(short) / (2 * _MOST))
    # A few cases need few probes, however cheap they are.
    count = len(space.factors)
    lengths = sum(max(each.share / space.least_share, 1) for each in short if not each.failed)
    repeated = lengths / (1.5 * count + 2 * max(count - HANDFUL, 0))
    if max(spent, repeated) >= _OVERRUN * (1 if has_answer else 2):
        return math.inf
    return max(_price(space, spent), _VERY_DEAR * repeated**3 if repeated >= 1 else 0)


def pool_price(
    space: Space, own: Sequence[Observed], unit: float, wave: int, prospect: float
) -> float:
    """The same for one of several pools, which has had the probes `own`.

    The other jobs of a wave spend unseen, so each keeps to a part of the allowance. The part grows
    with `prospect`, the chance that the pool holds the best case.
    """
    spent = sum(each.cost for each in own) / _allowance(space, unit)
    if prospect < _PROSPECT[wave - 1] or (wave == 1 and len(own) >= _FIRST_LOOK):
        return math.inf
    if wave == WAVES:
        return _price(space, spent / (_LAST_PART + prospect))
    return math.inf if spent >= _BY_WAVE[wave - 1] * prospect else 0.0
