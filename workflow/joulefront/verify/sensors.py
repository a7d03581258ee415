"""Does each sensor rise under load, and agree with the others?"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from joulefront.energy.account import MOST_DISAGREEMENT
from joulefront.energy.sensors.base import DENIED, OK
from joulefront.energy.totals import covers_gpu
from joulefront.units import counted, three_digits
from joulefront.verify import readings
from joulefront.verify.checks import REPORT_IT, Check, denied, failed, first_of, passed, skipped
from joulefront.verify.evidence import Evidence, ProbeLaunch, not_reached
from joulefront.verify.nodes import Nodes, Programs, has_cupy, lacks_cupy, program
from joulefront.verify.readings import Reading

LEAST_RISE = 0.05
MOST_EXCESS = 0.05  # of a part over its whole, since they are not read at the same moments
REST, CPU_LOAD, GPU_LOAD = "rest", "cpu-load", "gpu-load"

_AGREE = "sensors agree"
_PARTLY_HELD = "only a part of the node is held"
_BUSY = "other work kept the node busy"
_MOST_BUSY_SHARE = 0.25  # of its cores, at rest
_DOUBT_CURES = {
    readings.TOO_BRIEF: "Run it again with `--load 5min`",
    _PARTLY_HELD: "Run it on whole nodes",
    _BUSY: "Run it again while nothing else runs there",
}
_MODULE = {"package", "dram", "gpu", "module"}
_CONTENTS = {"module": _MODULE, "node": _MODULE | {"node"}}
_NOT_RISING = (
    "Do not trust energies from this sensor. Ask an administrator whether the firmware reports "
    "power, and what else runs on the node"
)


class Fault(NamedTuple):
    text: str
    doubt: str  # if there is one, the fault proves nothing


def programs(nodes: Nodes) -> Programs:
    times = {"seconds": nodes.load_s, "settle": min(nodes.load_s / 6, 2)}
    found = {}
    if not nodes.are_checked_as_cpus:
        found[CPU_LOAD] = program("cpu", "--memory", **times) | nodes.whole_node()
    if nodes.gpus and has_cupy():
        found[GPU_LOAD] = program("gpu", **times) | nodes.rank_for_each_card()
    return found and found | {REST: program("rest", **times) | nodes.whole_node()}


def judge(nodes: Nodes, evidence: Evidence) -> Iterator[Check]:
    if not evidence.sessions:
        yield not_reached("sensors")
        return
    statuses = evidence.sessions[-1].sensors
    for status in statuses if not nodes.are_checked_as_cpus else ():
        if status["state"] == DENIED:
            yield denied(f"sensor {status['source']}", status["reason"], status["fix"])
    sources = {status["source"] for status in statuses if status["state"] == OK}
    for each in evidence.launches:
        sources |= {row.source for row in each.launch.energy if row.energy_j}
        sources |= {each.accounted.source} if each.accounted else set()
    if not sources:
        yield skipped("sensors", "none can be read, so energy here is modelled")
        return
    loads = []
    for name in (CPU_LOAD, GPU_LOAD):
        title = f"{name[:3].upper()} load"
        if name == GPU_LOAD and nodes.gpus and not has_cupy():
            yield lacks_cupy(f"sensors, {title}")
        elif name not in programs(nodes):
            continue
        elif obstacle := evidence.obstacle(f"sensors, {title}", nodes, [REST, name]):
            yield obstacle
        else:
            loads.append(load := evidence.of(name)[0])
            yield from _rises(title, evidence.of(REST)[0], load, nodes, sources)
    if loads:
        yield _agreement(loads)


def _verdict(name: str, faults: Sequence[Fault], cure: str, otherwise: str) -> Check:
    if certain := [fault.text for fault in faults if not fault.doubt]:
        return failed(name, first_of(certain), cure)
    if not faults:
        return passed(name, otherwise)
    text, doubt = faults[0]
    return skipped(name, f"{doubt}: {text}", _DOUBT_CURES.get(doubt, ""))


def _channels(probe: ProbeLaunch, is_gpu_load: bool) -> dict[tuple[str, ...], Reading]:
    """Those that cover the device under load."""
    return {
        (each.source, each.host, each.channel, each.method): each
        for each in [*readings.of_channels(probe), *filter(None, [readings.accounted(probe)])]
        if (covers_gpu(each.boundary) if is_gpu_load else each.boundary != "gpu")
    }


def _rises(
    title: str, rest: ProbeLaunch, load: ProbeLaunch, nodes: Nodes, readable: set[str]
) -> Iterator[Check]:
    if set(rest.launch.hosts) != set(load.launch.hosts):
        because = "a second job had to go on, and got other nodes"
        yield skipped(f"sensors, {title}", because, "Run it again")
        return
    is_gpu_load = load.entry.program == GPU_LOAD
    before, after = _channels(rest, is_gpu_load), _channels(load, is_gpu_load)
    doubt = "" if is_gpu_load else _why_cpus_may_not_rise(rest, nodes)
    if not (sources := sorted(readable.intersection(key[0] for key in before | after))):
        yield skipped(f"sensors, {title}", "none that can be read covers that device")
    for source in sources:
        keys = [key for key in before | after if key[0] == source]
        found = (_rise_fault(before.get(key), after.get(key), doubt) for key in keys)
        faults = list(filter(None, found))
        is_accounted = load.accounted and load.accounted.source == source
        for host in [] if is_accounted else load.launch.hosts:
            if all(key[1] != host for key in keys):
                faults.append(Fault(f"{host} has no such sensor that can be read", ""))
        cure = nodes.cure("accounting", _NOT_RISING) if is_accounted else _NOT_RISING
        text = "" if faults else _rise_text([(before[key], after[key]) for key in keys])
        yield _verdict(f"{source}, {title}", faults, cure, text)


def _why_cpus_may_not_rise(rest: ProbeLaunch, nodes: Nodes) -> str:
    if not nodes.are_whole:
        return _PARTLY_HELD
    is_busy = max(rest.busy_cpus.values(), default=0) > _MOST_BUSY_SHARE * nodes.pool.cores
    return _BUSY if is_busy else ""


def _rise_fault(before: Reading | None, after: Reading | None, doubt: str) -> Fault | None:
    any_of = before or after
    assert any_of
    where = " on ".join(filter(None, [any_of.channel, any_of.host]))
    if not (before and after):
        return Fault(f"{where} was read in only one of two launches", "")
    if not (before.watts and after.watts):
        silent = after if before.watts else before
        return Fault(f"{where} gave no energy ({silent.reason})", silent.doubt)
    if after.watts >= (1 + LEAST_RISE) * before.watts:
        return None
    figures = f"{three_digits(before.watts)} W at rest, and {three_digits(after.watts)} W loaded"
    return Fault(f"{where} did not rise: {figures}", before.doubt or after.doubt or doubt)


def _rise_text(pairs: list[tuple[Reading, Reading]]) -> str:
    """For each boundary, the channel that rose least."""
    least: dict[str, tuple[float, float]] = {}
    for before, after in sorted(pairs, key=lambda p: (p[1].watts or 0) / (p[0].watts or 1)):
        least.setdefault(after.boundary, (before.watts or 0, after.watts or 0))
    return "; ".join(
        f"{boundary} rose from {three_digits(before)} to {three_digits(after)} W"
        for boundary, (before, after) in sorted(least.items())
    )


def _contents(reading: Reading) -> set[str]:
    return _CONTENTS.get(reading.boundary) or set(reading.boundary.split("+"))


def _pairs(load: ProbeLaunch) -> Iterator[tuple[Reading, Reading]]:
    """Readings of which the first covers no more than the second."""
    pairs = [(a, b) for a, b in combinations(readings.of_boundaries(load), 2) if a.host == b.host]
    if (theirs := readings.accounted(load)) and theirs.watts:
        pairs += [(theirs, ours) for ours in readings.of_whole_launch(load)]
    for pair in pairs:
        part, whole = sorted(pair, key=lambda each: len(_contents(each)))
        if part.boundary == whole.boundary:
            is_gpu_load = load.entry.program == GPU_LOAD
            is_loaded = covers_gpu(part.boundary) if is_gpu_load else "gpu" not in part.boundary
            yield from [(part, whole)] * is_loaded
        elif _contents(part) < _contents(whole) and ("+" not in whole.boundary or whole is theirs):
            yield part, whole


def _disagreement(part: Reading, whole: Reading) -> str:
    assert part.watts and whole.watts
    if part.boundary != whole.boundary:
        is_above = part.watts > (1 + MOST_EXCESS) * whole.watts / (whole.low or 1e-9)
        return f"on {part.host}, {part} is above its whole, {whole}" if is_above else ""
    lower, higher = sorted((part, whole), key=lambda each: each.watts or 0)
    assert lower.watts and higher.watts
    if lower.watts >= (1 - MOST_DISAGREEMENT) * lower.low * higher.watts:
        return ""
    if part.source == whole.source:
        return f"on {part.host}, {part} ({part.method}) is not {whole} ({whole.method})"
    return f"on {part.host}, {part} is not {whole}"


def _agreement(loads: list[ProbeLaunch]) -> Check:
    """Under load only: at rest, the losses between two sensors are a large share of the power."""
    if not (pairs := [pair for load in loads for pair in _pairs(load)]):
        return skipped(_AGREE, "no two of them cover the same part")
    faults = [
        Fault(text, part.doubt or whole.doubt)
        for part, whole in pairs
        if (text := _disagreement(part, whole))
    ]
    same = sum(part.boundary == whole.boundary for part, whole in pairs)
    texts = [f"{counted(same, 'pair')} of one boundary within {MOST_DISAGREEMENT:.0%}"] * bool(same)
    if parts := len(pairs) - same:
        texts.append(f"no part above its whole in {counted(parts, 'pair')}")
    cure = (
        "One of the two is wrong, or covers another part than joulefront takes it to. If one is "
        f"your own meter, check `meter_boundary`. Otherwise: {REPORT_IT.lower()}"
    )
    return _verdict(_AGREE, faults, cure, "; ".join(texts))
