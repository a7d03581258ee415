"""What planning needs from the journal."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from joulefront.store.journal import Journal
from joulefront.store.records import CaseEntry, Closed, DeadKnob, Launch, Session


@dataclass
class History:
    generation: Counter[str] = field(default_factory=Counter)  # by case id
    launch_s: dict[str, float] = field(default_factory=dict)  # by case id, under any fingerprint
    counted: Counter[tuple[str, str]] = field(default_factory=Counter)  # by fingerprint and phase
    closed: dict[str, list[Closed]] = field(default_factory=lambda: defaultdict(list))
    failed: set[str] = field(default_factory=set)  # fingerprints with a failed launch
    node_type: dict[str, str] = field(default_factory=dict)  # the latest, by allocation
    dead_knobs: list[DeadKnob] = field(default_factory=list)

    @classmethod
    def read(cls, journal: Journal) -> "History":
        history = cls()
        for _, record in journal.records():
            match record:
                case Launch() if record.verdict()[0] == "ok":
                    history.launch_s[record.case_id] = record.time_s
                    history.counted[record.fingerprint, record.phase] += 1
                case Launch():
                    history.failed.add(record.fingerprint)
                case CaseEntry():
                    latest = history.generation[record.case_id]
                    history.generation[record.case_id] = max(latest, record.generation)
                case Closed():
                    history.closed[record.fingerprint].append(record)
                case Session():
                    history.node_type[record.allocation] = record.node_type
                case DeadKnob():
                    history.dead_knobs.append(record)
        return history
