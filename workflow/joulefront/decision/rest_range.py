"""Whether the choice holds over the whole range of the modelled rest of the node."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from joulefront.decision.choice import admits, decide
from joulefront.decision.front import Option
from joulefront.decision.ranking import RankingGroup
from joulefront.energy.channel import MODELLED


@dataclass(frozen=True)
class Reversal:
    """An end of the range at which the recommended case is no longer the one to use."""

    scales: dict[str, float]  # by device: true / modelled
    rival: Option | None  # the choice there, if any case fits
    saving: float | None  # of the rival; None if the recommended case would break a limit


def _bands(ranking: RankingGroup) -> dict[str, tuple[float, float]]:
    """By device, for those whose energy is modelled in part or whole."""
    bands = {}
    for case in {case.layout.device: case for case in ranking.rivals}.values():
        rest, kind = ranking.basis_of(case).rest, ranking.kind_of(case)
        if band := rest.systematic if rest else kind.method == MODELLED and kind.systematic:
            bands[case.layout.device] = band
    return bands


def _ends(ranking: RankingGroup) -> list[dict[str, float]]:
    """One model errs in one direction. The models of two kinds of node may err in opposite ones."""
    if all(kind.method == MODELLED for kind in ranking.kinds.values()):
        return []  # a factor on every figure changes no order
    bands = _bands(ranking)
    nodes = {str(ranking.evidence[case.case_id].job.session.node) for case in ranking.rivals}
    ends = product(*bands.values()) if len(nodes) > 1 else zip(*bands.values(), strict=True)
    return [dict(zip(bands, each, strict=True)) for each in ends if each]


def reversals(ranking: RankingGroup) -> Iterator[Reversal]:
    """A rival that only ties with the recommended case is no reversal."""
    if not (ranking.decision and ranking.decision.choice):
        return
    key = str(ranking.decision.choice.key)
    for scales in _ends(ranking):
        options = replace(ranking, scales=scales).options
        own, rivals = options[key], [options[case.case_id] for case in ranking.rivals]
        if fits := admits(ranking.limits, own):
            rivals = [each for each in rivals if each.energy.value <= own.energy.value]
        decision = decide(rivals, ranking.limits)
        if not (own in decision.recommended and own.may_replace(decision.least_energy[0])):
            rival = decision.choice
            saving = 1 - rival.energy.value / own.energy.value if rival and fits else None
            if rival is not own:
                yield Reversal(scales, rival, saving)
