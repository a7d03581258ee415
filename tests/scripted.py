"""Studies on an imagined cluster, whose launches are looked up and so take no time."""

import contextlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from unittest import mock

from joulefront import schedulers
from joulefront.bags.schedules import build_schedules
from joulefront.cases.plan import Plan
from joulefront.decision.patterns import read_output
from joulefront.energy.account import Energy
from joulefront.pipeline.pending import pending_confirmation
from joulefront.schedulers.base import Pool, Scheduler
from joulefront.search import confirming, rounds
from joulefront.search.loop import search
from joulefront.search.replay import RecordedSweep
from joulefront.search.strategy import SearchState
from joulefront.store.journal import Writer
from joulefront.store.records import Idle
from joulefront.tables.build import build_tables

HOST = "recorded"
SIX = {"warmup": 0, "min": 6, "max": 6, "max_time": "10d", "profile": 0}


class Cluster(Scheduler):
    """Eight nodes, each with 16 cores of two hardware threads. Its GPU nodes have four cards."""

    @classmethod
    def is_in_job(cls):
        return True

    def pool(self, device):
        return Pool("the cluster", nodes=8, cpus=32, cores=16, gpus=4 * (device == "gpu"))

    def hold(self, settings, nodes):
        raise AssertionError("nothing is launched here")

    def script(self, command, preparations, wall):
        return " ".join(command.argv)


def on_cluster():
    return mock.patch.dict(schedulers.SCHEDULERS, {"imagined": f"{__name__}:Cluster"})


@dataclass
class Sensor:
    boundary: str
    watts: float | None
    source: str = "powercap"
    channel: str = "0"
    flags: tuple[str, ...] = ()

    def row(self, time_s):
        joules = self.watts and self.watts * time_s
        kind = self.source, self.channel, self.boundary, "counter"
        return Energy(HOST, *kind, "launch", time_s, joules, self.flags)


@dataclass
class Outcome:
    time_s: float
    energy_j: float | None  # None leaves it to the model
    output: str = "done\n"
    crashes: bool = False
    sensors: Sequence[Sensor] = ()  # beside the node's, which gives `energy_j`
    busy_cores: float | None = None


class Script:
    """Stands between a recorded sweep and the journal, and gives each launch its output."""

    def __init__(self, writer, outcome_of, noise):
        self.name, self.launched = writer.name, []
        self._writer, self._outcome_of, self._noise = writer, outcome_of, noise
        self._last = None

    def look_up(self, case):
        self.launched.append(case)
        self._last = self._outcome_of(case)
        # Rounds are shuffled, so each launch of a case has a seed of its own.
        seed = f"{case.case_id} {self.launched.count(case)}"
        share = random.Random(seed).lognormvariate(0, self._noise)
        return self._last.time_s * share, (self._last.energy_j or 1) * share

    def append(self, *records):
        for record in records:
            if not hasattr(record, "reading"):
                self._writer.append(record)
                continue
            last = self._last
            record.reading = read_output(last.output, self.launched[-1])
            record.energy = record.energy if last.energy_j else []
            record.energy += [sensor.row(record.time_s) for sensor in last.sensors]
            if last.busy_cores is not None:
                record.regions = [(HOST, "launch", record.time_s, last.busy_cores * record.time_s)]
            if last.crashes:
                record.outcome, record.reason = "failed", "signal 11"
            self._writer.append_launch(record, {"output": last.output, "traces": [], "regions": {}})


def play(study, outcome_of, confirm=False, noise=0.002, idle=(), **overrides):
    """Measure or confirm what is open, and build the tables. Returns the case of each launch.

    `idle` holds what the sensors read with nothing launched.
    """
    spec, launched = study.plan(**overrides).spec, []
    with contextlib.chdir(study.folder):
        for allocation in Plan(spec).allocations().values():
            plan = Plan(spec)
            pending = confirm and replace(pending_confirmation(plan), trials=[])
            with Writer(plan.journal) as writer:
                script = Script(writer, outcome_of, noise)
                sweep = RecordedSweep(plan, allocation, script, script.look_up)
                if idle:
                    writer.append(Idle([HOST], [sensor.row(10.0) for sensor in idle]))
                state = SearchState(plan, allocation, sweep)
                strategy = confirming.confirm(state, pending) if confirm else rounds.measure(state)
                search(strategy, sweep.launch)
            launched += script.launched
        build_tables(Plan(spec))
        build_schedules(spec.study)
    return launched
