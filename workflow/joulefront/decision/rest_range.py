"""Whether the choice holds over the whole range of the modelled rest of the node."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from joulefront.cases.case import Case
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


def _contenders(ranking: RankingGroup, key: str, scales: dict[str, float]) -> list[Case]:
    """The cases worth ranking again. In a large group, the medians rule most of them out.

    Probes are set against each other, and a limit on energy can let a hungrier case win, so then
    all are ranked again.
    """
    limits, is_probed = ranking.limits, ranking.cases[0].settings.full_steps
    if is_probed or len(ranking.kinds) > 1 or limits.energy_budget or limits.power_limit:
        return ranking.cases
    (scale,) = scales.values()

    def energy(case_id: str) -> float:
        measured = ranking.measured_options[case_id].energy.value
        return measured + scale * (ranking.options[case_id].energy.value - measured)

    # Idle cards were measured, and so do not scale. Cases that have any stay in.
    own, own_cards_w = energy(key), ranking.evidence[key].unused_cards_w
    return [
        case
        for case in ranking.rivals
        if energy(case.case_id) <= own
        or ranking.evidence[case.case_id].unused_cards_w
        or own_cards_w
    ]


def reversals(ranking: RankingGroup) -> Iterator[Reversal]:
    """A rival that only ties with the recommended case is no reversal."""
    if not (ranking.decision and ranking.decision.choice):
        return
    key = str(ranking.decision.choice.key)
    for scales in _ends(ranking):
        cases = _contenders(ranking, key, scales)
        options = replace(ranking, cases=cases, scales=scales).options
        own, rivals = options[key], [options[k] for k in options if k in ranking.rival_ids]
        if fits := admits(ranking.limits, own):
            rivals = [each for each in rivals if each.energy.value <= own.energy.value]
        decision = decide(rivals, ranking.limits)
        if not (own in decision.recommended and own.may_replace(decision.least_energy[0])):
            rival = decision.choice
            saving = 1 - rival.energy.value / own.energy.value if rival and fits else None
            if rival is not own:
                yield Reversal(scales, rival, saving)
