"""What holds a core back: its place under the roofline, and its counters."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from joulefront.diagnosis.findings import NOT_ASSESSED, OK, Advice, Check, fault
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.search.profiling import NOTABLE_BYTES_PER_S
from joulefront.store.profile import Ceiling
from joulefront.units import counted, three_digits

DECLARED, PAGES = "declared", "pages"
_NEAR_ROOF = 0.5
_SOURCES = {DECLARED: "By its own metrics it", PAGES: "By the pages that it touches, it"}
_UNSEEN = {DECLARED: 1, PAGES: 2}  # a page that is read and written back counts once
_ABOVE_ROOF = 2  # no memory is that fast
_STALLED_IPC, _MANY_MISSES = 0.5, 10  # the misses are for 1,000 instructions


@dataclass(frozen=True)
class RooflinePoint:
    """Where one node of a case stands under the roofline."""

    ceiling: Ceiling | None
    memory_gbs: float | None
    memory_source: str | None
    gflops: float | None


def _declared(subject: ProfiledCase, name: str) -> float | None:
    values = [run.metrics[name] for run in subject.runs if run.metrics.get(name, 0) > 0]
    return median(values) if values else None


def _touched_gbs(subject: ProfiledCase, ceiling: Ceiling | None) -> list[float]:
    """At each sample, the sampled rank's rate times the ranks of a node."""
    layout = subject.case.layout
    marking = ceiling.marking_s_per_byte / layout.threads if ceiling else 0
    samples = (s for run in subject.runs for node in run.profile.nodes for s in node.pages)
    return [sample.bytes_per_s(marking) * layout.ranks_per_node / 1e9 for sample in samples]


def position(subject: ProfiledCase) -> RooflinePoint:
    layout = subject.case.layout
    if layout.gpus:
        return RooflinePoint(None, None, None, None)
    ceilings = [each for each in subject.ceilings if each.threads == layout.cpus_per_node]
    ceiling = max(ceilings, key=lambda each: each.bandwidth_gbs, default=None)
    gflops, gbs, intensity = (_declared(subject, n) for n in ("gflops", "gbs", "flop_per_byte"))
    rate = gflops and gflops / layout.nodes
    if gbs := gbs or (gflops and intensity and gflops / intensity):
        return RooflinePoint(ceiling, gbs / layout.nodes, DECLARED, rate)
    rates = _touched_gbs(subject, ceiling)
    # Without a ceiling, only a small rate is believed. A rate far above the ceiling means that
    # little of each page is used.
    trifle = NOTABLE_BYTES_PER_S * layout.ranks_per_node / 1e9
    most = _ABOVE_ROOF * ceiling.bandwidth_gbs if ceiling else trifle
    if not rates or median(rates) > most:
        return RooflinePoint(ceiling, None, None, rate)
    capped = [min(each, ceiling.bandwidth_gbs if ceiling else most) for each in rates]
    return RooflinePoint(ceiling, median(capped), PAGES, rate)


def counter_figures(subject: ProfiledCase) -> dict[str, float]:
    def per(above: str, below: str) -> list[float]:
        return [
            sum(rank.counters[above] for rank in ranks) / total
            for ranks in (run.profile.ranks for run in subject.runs)
            if all({above, below} <= rank.counters.keys() for rank in ranks)
            and (total := sum(rank.counters[below] for rank in ranks))
        ]

    found = {
        "ipc": per("instructions", "cycles"),
        "cache_misses_per_1000": [1000 * each for each in per("cache_misses", "instructions")],
    }
    return {name: median(values) for name, values in found.items() if values}


def _roofline(subject: ProfiledCase) -> Check:
    at = position(subject)
    if not (at.ceiling and at.memory_gbs is not None and at.memory_source):
        why = "Its memory traffic could not be told from the pages that it touches"
        if at.memory_gbs is not None and at.memory_source == PAGES and not at.ceiling:
            return Check("roofline", OK, "The pages that it touches show little memory traffic.")
        if not any(node.pages for run in subject.runs for node in run.profile.nodes):
            why = "Its data fits the cache, or it ended before its memory traffic was sampled"
        if at.ceiling and at.gflops:
            why += f". It reaches {at.gflops / at.ceiling.peak_gflops:.0%} of the peak Gflop/s"
        hint = "Give it the metrics `gflops` and `gbs` to place it."
        return Check("roofline", NOT_ASSESSED, f"{why}. {hint}")
    share = at.memory_gbs / at.ceiling.bandwidth_gbs
    text = (
        f"{_SOURCES[at.memory_source]} moves about {three_digits(at.memory_gbs)} GB/s on a node, "
        f"{share:.0%} of the {three_digits(at.ceiling.bandwidth_gbs)} GB/s that memory gives "
        f"{counted(at.ceiling.threads, 'thread')}."
    )
    if at.gflops:
        text += f" It reaches {at.gflops / at.ceiling.peak_gflops:.0%} of the peak Gflop/s."
    if share > _ABOVE_ROOF:
        return Check("roofline", OK, f"{text} So its data comes from the cache.")
    most = min(share * _UNSEEN[at.memory_source], 1)
    gain = subject.gain(lambda run: most * run.useful_s / run.cores)
    if most < _NEAR_ROOF or not gain:
        return Check("roofline", OK, text)
    action = (
        "Move fewer bytes: fuse loops, block for the cache, or store in lower precision. As it is, "
        "fewer cores on a node or a lower clock may save energy at little cost in time."
    )
    if at.memory_source == PAGES:
        samples = counted(len(_touched_gbs(subject, at.ceiling)), "sample")
        text += f" That is the median of {samples}."
        text += " If it takes only a few bytes from each page, the limit is latency instead."
    title = "It is bound by memory bandwidth"
    return fault("roofline", text, Advice("memory_bandwidth", title, action, gain))


def _counters(subject: ProfiledCase, is_explained: bool) -> Check:
    figures = counter_figures(subject)
    if "ipc" not in figures:
        why = subject.typical.profile.lacks.get("counters", "they counted nothing")
        return Check("counters", NOT_ASSESSED, f"There is no IPC or count of cache misses: {why}.")
    text = f"It completes {figures['ipc']:.2f} instructions a cycle"
    if (misses := figures.get("cache_misses_per_1000")) is not None:
        text += f", with {three_digits(misses)} cache misses for 1,000"
    text += ". Spinning counts too."
    if is_explained or figures["ipc"] >= _STALLED_IPC or (misses or 0) < _MANY_MISSES:
        return Check("counters", OK, text)
    action = "Order the data so that it is read in sequence, prefetch, or try SMT and huge pages."
    advice = Advice("memory_latency", "Its cores stall on cache misses", action, None)
    return fault("counters", text, advice)


def checks(subject: ProfiledCase) -> Iterator[Check]:
    if subject.case.layout.gpus:
        yield Check("roofline", NOT_ASSESSED, "joulefront does not look into GPU kernels.")
        return
    yield (roofline := _roofline(subject))
    yield _counters(subject, is_explained=bool(roofline.advice))
