"""What the journal holds. A field, once released, keeps its name and meaning."""

import json
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import msgspec

from joulefront.energy.account import Energy
from joulefront.energy.calibration import RestReading
from joulefront.lowpower.profile import Rank
from joulefront.store.dependencies import Depended, Inputs
from joulefront.store.profile import Ceiling, LaunchProfile

PROFILE, TRIAL = "profile", "trial"  # phases that say nothing for or against the case itself
PROBE, CONFIRM = "probe", "confirm"  # with `steps`: a short probe, and the winner's longer one
STOPPED = "stopped"  # the outcome of a launch that an observer ended on purpose: it is no failure

RegionRow = tuple[str, str, float, float | None]  # host, name, time_s, cpu_s


@dataclass
class Session:
    """One measuring job: the first record of its file."""

    session_id: str
    started: float
    allocation: str
    node_type: str
    node: dict[str, Any]  # the fields of machine.topology.Node
    tdp_w: float | None
    calibration: dict[str, Any] | None  # of the model, from an earlier study with a sensor
    sensors: list[dict[str, str]]  # the fields of energy.sampler.Status
    provenance: dict[str, Any]
    place: str = ""  # the cluster and partition; empty for a computer of its own
    nodes: int = 1  # held since `started`
    cores: list[tuple[int, int, int, list[int]]] = field(default_factory=list)  # of topology.Core
    rest_readings: dict[str, RestReading] = field(default_factory=dict)  # of an earlier study


@dataclass
class CaseEntry:
    """Describes a case, so that its launches can be read without the config."""

    case_id: str
    fingerprint: str
    program: str
    factors: dict[str, Any]
    command: str
    generation: int  # how often it was to be measured again

    @cached_property
    def factors_json(self) -> str:
        return json.dumps(self.factors)


@dataclass(slots=True)
class Reading:
    """What the config's patterns found in a launch's output."""

    patterns: str  # their digest: with other patterns, the output is read again
    objection: str = ""  # why the answer does not count
    metrics: list[tuple[str, float, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Progressed:
    """How far a probe came. One with fewer `{steps}` has one point, which is its end."""

    steps: list[float]
    times_s: list[float]  # from the launch's start
    steady_from: int = 0  # the point at which its warm-up was over, and its region `steady` began
    of_steps: int = 0  # the full run's length, as the config then gave it


@dataclass(slots=True)
class Launch:
    launch_id: str
    case_id: str
    fingerprint: str
    phase: str  # warmup, measure, probe, confirm, profile or trial
    round: int
    started: float
    time_s: float
    max_rss_bytes: int
    outcome: str  # ok, failed, timeout or stopped; the reading may yet make an ok one invalid
    reason: str
    ranks: int
    hosts: list[str]
    binding: str
    knobs: dict[str, float | None]  # as read back
    regions: list[RegionRow]
    energy: list[Energy]
    warnings: list[str]
    reading: Reading
    waits: list[Rank] = field(default_factory=list)  # from the low-power library
    step: str = ""  # of Slurm, where an `Accounted` record is to follow
    raw: tuple[int, int] | None = None  # where its output and sensor readings lie
    profile: LaunchProfile | None = None
    progressed: Progressed | None = None

    def verdict(self, reading: Reading | None = None) -> tuple[str, str]:
        """The status and its reason."""
        objection = (reading or self.reading).objection
        if self.outcome == "ok" and objection:
            return "invalid", objection
        return self.outcome, self.reason


@dataclass
class Idle:
    """The sensors, with nothing launched."""

    hosts: list[str]
    energy: list[Energy]


@dataclass
class Accounted:
    """Slurm's energy of earlier launches of this file, a row for each."""

    launch_ids: list[str]
    energy: list[Energy]


@dataclass
class Ended:
    """The job is over. One that was killed outright has no such record."""

    time: float
    cut: dict[str, float]  # by case id: how long a launch had run when the time was up
    fruitless_s: float = 0.0  # the job's length, if that was too short for any progress


@dataclass
class Closed:
    """A case needs no more launches, for as long as the settings in `rule` stand."""

    fingerprint: str
    why: str  # narrow, max, max_time, failed, dropped or untried
    rule: str
    detail: str = ""  # why it was not built or tried, or the fingerprint of the rival it lost to


@dataclass
class DeadKnob:
    """A setting that had no effect on this kind of node."""

    node_type: str
    name: str
    value: float
    reason: str
    generation: int  # of the study's cases: measuring again tries the knob again


@dataclass
class Probed:
    """The ceilings of the job's nodes."""

    ceilings: list[Ceiling]


@dataclass
class Profiled:
    """Of these cases, those worth it have had their profiled launches."""

    launches: dict[str, int]  # as many as the config asked for, by fingerprint


@dataclass
class Searched:
    """A group's search is over, while its cases, their fingerprints and the `rule` stand."""

    cases: str  # digests their ids
    fingerprints: list[str]  # of those that were launched
    launches: int  # of those
    rule: str


Record = (
    Session
    | CaseEntry
    | Launch
    | Idle
    | Accounted
    | Ended
    | Closed
    | DeadKnob
    | Probed
    | Profiled
    | Searched
    | Inputs
    | Depended
)
KINDS: dict[str, type[Record]] = {
    "session": Session,
    "case": CaseEntry,
    "launch": Launch,
    "idle": Idle,
    "accounted": Accounted,
    "ended": Ended,
    "closed": Closed,
    "dead_knob": DeadKnob,
    "probed": Probed,
    "profiled": Profiled,
    "searched": Searched,
    "inputs": Inputs,
    "depended": Depended,
}
_NAMES = {kind: name for name, kind in KINDS.items()}
_LAUNCH_START = b'{"kind":"launch",'


class _Objection(msgspec.Struct):
    objection: str


class LaunchOutline(msgspec.Struct):
    """As much of a launch as planning needs, which is several times quicker to read."""

    case_id: str
    fingerprint: str
    phase: str
    started: float
    time_s: float
    outcome: str
    reading: _Objection


class _Head(msgspec.Struct):
    kind: str = ""
    format_version: int = 0


_decoder: Any = cache(msgspec.json.Decoder)


def encode(record: Record) -> bytes:
    return b'{"kind":"%s",%s\n' % (_NAMES[type(record)].encode(), msgspec.json.encode(record)[1:])


def decode(line: bytes, outline: bool = False) -> Record | LaunchOutline | int:
    """A record, or the format version of a header. Raises ValueError for a damaged line."""
    kind: type[Record | LaunchOutline] = Launch
    try:
        if not line.startswith(_LAUNCH_START):
            head = _decoder(_Head).decode(line)
            if head.format_version:
                return int(head.format_version)
            kind = KINDS[head.kind]
        decoded: Record | LaunchOutline = _decoder(
            LaunchOutline if outline and kind is Launch else kind
        ).decode(line)
    except (msgspec.DecodeError, KeyError) as error:
        raise ValueError(error) from None
    return decoded
