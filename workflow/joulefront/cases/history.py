"""What planning needs from the journal."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from joulefront.machine.topology import Core
from joulefront.store.dependencies import Depended, Inputs
from joulefront.store.journal import Journal
from joulefront.store.records import (
    PROFILE,
    STOPPED,
    TRIAL,
    CaseEntry,
    Closed,
    DeadKnob,
    Ended,
    LaunchOutline,
    Profiled,
    Searched,
    Session,
)


@dataclass
class History:
    generation: Counter[str] = field(default_factory=Counter)  # by case id
    launch_s: dict[str, float] = field(default_factory=dict)  # by case id, under any fingerprint
    counted: Counter[tuple[str, str]] = field(default_factory=Counter)  # by fingerprint and phase
    launched: Counter[str] = field(default_factory=Counter)  # by fingerprint, however they ended
    searched: list[Searched] = field(default_factory=list)
    job_times: list[tuple[float, float]] = field(default_factory=list)  # when each began and ended
    held_per_launched: dict[str, float] = field(default_factory=dict)  # each job's time, by session
    closed: dict[str, list[Closed]] = field(default_factory=lambda: defaultdict(list))
    failed: set[str] = field(default_factory=set)  # fingerprints with a failed launch
    profiled: Counter[str] = field(default_factory=Counter)  # the launches asked, by fingerprint
    node_type: dict[tuple[str, str], str] = field(default_factory=dict)  # by place and allocation
    cores: dict[str, list[Core]] = field(default_factory=dict)  # of a node, by place
    dead_knobs: list[DeadKnob] = field(default_factory=list)
    node_seconds: dict[str, float] = field(default_factory=dict)  # by allocation
    fruitless_s: dict[str, float] = field(default_factory=dict)  # of each allocation's last job
    entries: dict[str, CaseEntry] = field(default_factory=dict)  # by fingerprint
    last_entry: dict[str, CaseEntry] = field(default_factory=dict)  # that was launched, by case
    inputs: dict[str, Inputs] = field(default_factory=dict)
    depended: dict[str, list[Depended]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def read(cls, journal: Journal) -> "History":
        history = cls()
        sessions: dict[str, Session] = {}
        last_seen: dict[str, float] = {}
        launched_s: dict[str, float] = defaultdict(float)
        entries = history.entries
        for name, record in journal.records(outline=True):
            match record:
                case LaunchOutline() if record.phase in (PROFILE, TRIAL):
                    last_seen[name] = record.started + record.time_s
                case Closed() | Profiled() if name in journal.damaged_files:
                    pass  # it may rest on a launch that is lost, so the next job decides again
                case Profiled():
                    history.profiled |= Counter(record.launches)
                case LaunchOutline():
                    last_seen[name] = record.started + record.time_s
                    if record.fingerprint in entries:
                        history.last_entry[record.case_id] = entries[record.fingerprint]
                    launched_s[name] += record.time_s
                    history.launched[record.fingerprint] += record.phase != "build"
                    if record.phase == "build" or record.outcome == STOPPED:
                        continue
                    if record.outcome == "ok" and not record.reading.objection:
                        history.launch_s[record.case_id] = record.time_s
                        history.counted[record.fingerprint, record.phase] += 1
                    else:
                        history.failed.add(record.fingerprint)
                        for closings in history.closed.values():  # its losers are open again
                            closings[:] = [c for c in closings if c.detail != record.fingerprint]
                case CaseEntry():
                    entries[record.fingerprint] = record
                    latest = history.generation[record.case_id]
                    history.generation[record.case_id] = max(latest, record.generation)
                case Closed():
                    history.closed[record.fingerprint].append(record)
                    if record.why == "failed":
                        history.failed.add(record.fingerprint)
                case Searched():
                    history.searched.append(record)
                case Session():
                    sessions[name] = record
                    history.node_type[record.place, record.allocation] = record.node_type
                    history.cores[record.place] = [Core(*core) for core in record.cores]
                case Inputs():
                    history.inputs[record.inputs_id] = record
                case Depended():
                    history.depended[record.subject].append(record)
                case DeadKnob():
                    history.dead_knobs.append(record)
                case Ended():
                    last_seen[name] = record.time
                    if name in sessions:
                        history.fruitless_s[sessions[name].allocation] = record.fruitless_s
                    for case_id, seconds in record.cut.items():  # it takes longer than that
                        known = history.launch_s.get(case_id, 0)
                        history.launch_s[case_id] = known if known > seconds else 2 * seconds
        for name, session in sessions.items():
            held_s = max(last_seen.get(name, 0) - session.started, 0)
            history.held_per_launched[name] = max(held_s / (launched_s[name] or math.inf), 1)
            history.job_times.append((session.started, session.started + held_s))
            before = history.node_seconds.get(session.allocation, 0)
            history.node_seconds[session.allocation] = before + session.nodes * held_s
        return history
