"""Does each permitted knob change the speed?

A first study finds the knobs' ranges and what the load draws. A second one sets each knob low,
and never above what the site has set.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from joulefront.energy.knobs.base import KnobStatus
from joulefront.energy.knobs.control import KNOBS
from joulefront.energy.sensors.base import ABSENT, DENIED, OK
from joulefront.units import counted, three_digits
from joulefront.verify import readings, sensors
from joulefront.verify.checks import Check, denied, failed, passed, skipped
from joulefront.verify.evidence import Evidence, ProbeLaunch, not_reached
from joulefront.verify.nodes import Nodes, Program, Programs, has_cupy, lacks_cupy, program

LEAST_SLOWING = 0.1
REPEATS = 3
_SURVEY = "survey"
_LEFT_ALONE = "left alone"  # as a knob says whose earlier state cannot be known
_LONGEST_LOAD_S = 12.0
_MOST_SHARE = 0.8  # of the highest clock; nearer to it, the lowest may not slow the load enough
_CAP_SHARE, _MOST_CAP_SHARE = 0.6, 0.7  # of the power that the load draws without a cap
_CURES = {
    "MHz": (
        "Leave this knob out of studies here. Ask an administrator whether the firmware or a "
        "daemon owns the clock, or holds it this low already"
    ),
    "W": (
        "Leave this knob out of studies here. Ask an administrator whether the firmware overrules "
        "the limit, or averages it over more than a few seconds"
    ),
}


@dataclass(frozen=True)
class KnobValue:
    status: KnobStatus
    value: float

    def __str__(self) -> str:
        return f"{self.value:g} {KNOBS[self.status.name].unit}"


def names(nodes: Nodes) -> list[str]:
    devices = ("cpu",) * (not nodes.are_checked_as_cpus) + ("gpu",) * bool(nodes.gpus)
    return [name for name in KNOBS if name.startswith(devices)]


def survey(nodes: Nodes) -> Programs:
    return {_SURVEY: program("survey", f"--sysfs={nodes.sysfs}") | nodes.whole_node()}


def choose(nodes: Nodes, evidence: Evidence) -> tuple[list[KnobValue], list[Check]]:
    """The settings to try, and the verdicts of the knobs that are not tried."""
    if obstacle := evidence.obstacle("knobs", nodes, [_SURVEY]):
        return [], [obstacle]
    records = evidence.of(_SURVEY)[0].records
    chosen = [
        _choice(
            [
                KnobStatus(**{key: value for key, value in record.items() if key != "host"})
                for record in records
                if record["name"] == name
            ],
            nodes,
            evidence,
        )
        for name in names(nodes)
    ]
    settings = [each for each in chosen if isinstance(each, KnobValue)]
    return settings, [each for each in chosen if isinstance(each, Check)]


def _is_the_launchers(name: str, nodes: Nodes) -> bool:
    return bool(nodes.launcher and name in nodes.launcher.clocks)


def _choice(statuses: list[KnobStatus], nodes: Nodes, evidence: Evidence) -> KnobValue | Check:
    status = max(statuses, key=lambda each: (OK, DENIED, ABSENT).index(each.state))
    name, low, high = status.name, status.low or 0, status.high or 0
    if status.state == ABSENT:
        return skipped(name, f"it is absent ({status.reason})")
    if status.state == DENIED and not _is_the_launchers(name, nodes):
        return denied(name, status.reason, status.fix)
    if name.startswith("gpu") and not has_cupy():
        return lacks_cupy(name)
    if KNOBS[name].unit == "MHz":
        if not 0 < low <= _MOST_SHARE * high:
            return skipped(name, f"its range, {low:g} to {high:g} MHz, is too narrow to tell")
        return KnobValue(status, low)
    if not (drawn_w := _drawn_w(name, evidence)):
        if not high:
            return skipped(name, "neither its range nor the power of the load is known")
        return KnobValue(status, max(low, round(_CAP_SHARE**2 * high)))
    if low > _MOST_CAP_SHARE * drawn_w:
        text = f"the load draws {three_digits(drawn_w)} W, which the lowest cap, {low:g} W, "
        return skipped(name, text + "would hardly slow")
    return KnobValue(status, max(low, round(_CAP_SHARE * drawn_w), 1))


def _drawn_w(name: str, evidence: Evidence) -> float | None:
    """What one package, or one card, drew under load."""
    is_gpu = name.startswith("gpu")
    boundary, load = ("gpu", sensors.GPU_LOAD) if is_gpu else ("package", sensors.CPU_LOAD)
    for probe in (each for each in evidence.of(load) if not each.failure):
        parts = probe.layout.ranks_per_node if is_gpu else evidence.sessions[-1].node["sockets"]
        # A channel may be one die of a package, or all packages. The lower cap is the surer one.
        shares = [(each, 1) for each in readings.of_channels(probe)]
        shares += [(each, parts) for each in readings.of_boundaries(probe)]
        own = (each.watts / n for each, n in shares if each.watts and each.boundary == boundary)
        return min(own, default=None)
    return None


def _load(name: str, nodes: Nodes, cores: int) -> Program:
    """A cap bounds a mean over some time, and so needs longer than a clock."""
    settle, share = (0.4, 0.25) if KNOBS[name].unit == "W" else (0.05, 0.15)
    load_s = min(nodes.load_s, _LONGEST_LOAD_S)
    load = program(name[:3], seconds=share * load_s, settle=settle * load_s)
    load["repeats"] = {"min": REPEATS, "max": REPEATS}
    if name.startswith("gpu"):
        return load | nodes.rank_for_each_card()
    return load | nodes.whole_node() | {"threads": cores, "bind": "compact"}


def longest_s(nodes: Nodes) -> float:
    """What the second study takes if every knob is permitted that may be."""
    known = {name: nodes.scheduler.knob_status(name) for name in names(nodes)}
    possible = (name for name, status in known.items() if not status or status.state == OK)
    loadable = (name for name in possible if name.startswith("cpu") or has_cupy())
    return sum(2 * REPEATS * _load(name, nodes, 1)["estimate"] for name in loadable)


def programs(nodes: Nodes, settings: list[KnobValue], first: Evidence) -> Programs:
    found = {}
    for setting in settings:
        name = setting.status.name
        found[f"{name}-unset"] = load = _load(name, nodes, min(nodes.pool.cores, len(first.cores)))
        found[name] = load | {"knobs": {name: setting.value}}
    return found


def judge(nodes: Nodes, settings: list[KnobValue], evidence: Evidence) -> Iterator[Check]:
    for setting in settings:
        name = setting.status.name
        cure = _CURES[KNOBS[name].unit]
        if _is_the_launchers(name, nodes):
            cure = nodes.cure(name, cure)
        low, unset = evidence.of(name), evidence.of(f"{name}-unset")
        dead = next((each.reason for each in evidence.dead_knobs if each.name == name), "")
        if dead and setting.status.state != OK:  # nothing had said that it is permitted
            yield skipped(name, f"the launcher may not set it, so studies drop it ({dead})", cure)
        elif _LEFT_ALONE in dead:
            yield skipped(name, f"studies drop it: {dead}")
        elif dead:
            yield failed(name, f"{setting} did not take: {dead}", cure)
        elif any(each.failure for each in unset) or not (low or unset):
            yield evidence.obstacle(name, nodes, [f"{name}-unset"]) or not_reached(name)
        elif failure := next(filter(None, (each.failure for each in low)), ""):
            yield failed(name, f"the launch at {setting} failed: {failure}", cure)
        elif min(len(low), len(unset)) < REPEATS:
            yield not_reached(name)
        else:
            yield _compared(setting, _speeds(low), _speeds(unset), cure)


def _speeds(launches: list[ProbeLaunch]) -> dict[str, list[float]]:
    """By node, or by card."""
    speeds: dict[str, list[float]] = {}
    for record in (record for each in launches for record in each.records):
        where = " on ".join(filter(None, [record.get("card"), record["host"]]))
        speeds.setdefault(where, []).append(record["speed"])
    return speeds


def _compared(
    setting: KnobValue, low: dict[str, list[float]], unset: dict[str, list[float]], cure: str
) -> Check:
    """Disturbances only slow a launch, so the fastest of each side are compared."""
    name = setting.status.name
    shares = {where: max(low[where]) / max(unset[where]) for where in low if where in unset}
    if len(shares) < len(low):
        return skipped(name, "its launches did not all run on the same nodes and cards")
    where = max(shares, key=lambda each: shares[each])
    if shares[where] > 1 - LEAST_SLOWING:
        text = f"{setting} read back as set, but {where} ran at {shares[where]:.0%} of its speed"
        return failed(name, text, cure)
    if any(max(low[each]) > (1 - LEAST_SLOWING) * min(unset[each]) for each in shares):
        launches = counted(REPEATS, "launch")
        because = f"the speed without it varied too much in {launches}"
        return skipped(name, because, "Run it again while nothing else runs there")
    return passed(name, f"at {setting} the load ran at {median(shares.values()):.0%} of its speed")
