"""From figures and a threshold to a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from joulefront.claims.figures import Figure, mean_of, median_of, widened
from joulefront.claims.matching import Match
from joulefront.config.claims import Bounds, Claim
from joulefront.store.claims import CONSISTENT, CONTRADICTED, INCONCLUSIVE

_ORDER = (CONTRADICTED, INCONCLUSIVE, CONSISTENT)


@dataclass(frozen=True)
class FigureVerdict:
    verdict: str
    figure: Figure
    match: Match | None = None  # None for several matches together


def verdict_on(figure: Figure, threshold: Bounds) -> str:
    if figure.low is None or figure.high is None:
        return INCONCLUSIVE
    if threshold.admits(figure.low) and threshold.admits(figure.high):
        return CONSISTENT
    if threshold.is_too_low(figure.high) or threshold.is_too_high(figure.low):
        return CONTRADICTED
    return INCONCLUSIVE


def _support(finding: FigureVerdict, threshold: Bounds) -> tuple[int, float]:
    """A sort key: the verdict, and then how far inside the threshold the value lies."""
    lower, upper, value = threshold.lower, threshold.upper, finding.figure.value
    room = min(
        math.inf if lower is None else value - lower, math.inf if upper is None else upper - value
    )
    return _ORDER.index(finding.verdict), room


def decide(
    claim: Claim, figures: Sequence[tuple[Match, Figure]], choices: int
) -> tuple[FigureVerdict, list[FigureVerdict]]:
    """The claim's verdict, and that of each match with the most telling first.

    One match can contradict `all` or bear out `any`. Many matches give chance many tries at that,
    so it takes a wider interval. The opposite verdict needs every match, and no correction.
    """
    by_one = {"all": CONTRADICTED, "any": CONSISTENT}.get(claim.combine)
    by_all = CONSISTENT if by_one == CONTRADICTED else CONTRADICTED

    def finding(figure: Figure, comparisons: int, match: Match | None = None) -> FigureVerdict:
        wide = widened(figure, comparisons, claim.is_ratio)
        return FigureVerdict(verdict_on(wide, claim), wide, match)

    findings = []
    for match, figure in figures:
        found = finding(figure, choices, match)
        if by_one and found.verdict != by_all:
            found = finding(figure, max(choices, len(figures)), match)
        findings.append(found)
    findings.sort(key=lambda each: _support(each, claim), reverse=claim.combine == "any")
    if by_one:
        return findings[0], findings

    sides = [side for match, _ in figures for side in match.sides]
    own, independent = [figure for _, figure in figures], len(set(sides)) == len(sides)
    if claim.combine == "mean":
        return finding(mean_of(own, claim.is_ratio, independent), choices), findings
    return finding(median_of(own, claim.exact, independent), choices), findings
