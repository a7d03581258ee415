"""Long runs on an imagined cluster. Their probes are worked out, and so take no time."""

import contextlib
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

from joulefront.bags.schedules import build_schedules
from joulefront.cases.plan import Plan
from joulefront.decision.patterns import read_output
from joulefront.energy.account import Energy
from joulefront.launch.progress_curve import Curve
from joulefront.pipeline.pending import pending_confirmation
from joulefront.pipeline.waves import wave_requests
from joulefront.runner import budget
from joulefront.search import strategies
from joulefront.search.loop import search
from joulefront.search.replay import RecordedSweep
from joulefront.search.strategy import OutOfTime, SearchState
from joulefront.store.journal import Writer
from joulefront.store.records import Ended, Launch, Progressed
from joulefront.tables.build import build_tables


@dataclass
class Run:
    """How one case behaves."""

    step_s: float
    power_w: float = 300.0
    start_s: float = 4.0  # at half the power
    factor: Callable[[int], float] = lambda step: 1.0  # on the time of the steps up to there
    every: int = 100  # steps for each progress line
    ends_at: float = math.inf  # it gives up there, with status 0
    crashes_at: float = math.inf
    line: Callable[[int], str] = lambda step: f"step {step}\n"
    boundary: str = "node"
    shared_in: tuple[int, ...] = ()  # the tuning's launches, from 0, that other work disturbs

    def points(self, steps, rng=None, noise=0.0):
        time_s, last = self.start_s, 0
        yield 0, time_s
        end = int(min(steps, self.ends_at, self.crashes_at))
        for step in [*range(self.every, end, self.every), end]:
            jitter = rng.lognormvariate(0, noise) if noise else 1
            time_s += (step - last) * self.step_s * self.factor(step) * jitter
            yield (last := step), time_s

    def time_s(self, steps):
        return list(self.points(steps))[-1][1]

    def energy_j(self, time_s):
        return self.power_w * (time_s - self.start_s / 2)


@dataclass
class Tuning:
    launches: list = field(default_factory=list)
    waves: list = field(default_factory=list)  # the allocations of each that had any
    most_launches: float = math.inf

    @property
    def node_s(self):
        return sum(launch.time_s * len(launch.hosts) for launch in self.launches)


class Killed(Exception):
    pass


class _Nodes(RecordedSweep):
    def __init__(self, plan, allocation, writer, run_of, tuning, noise, minutes):
        super().__init__(plan, allocation, writer, None)
        self._run_of, self._tuning, self._noise = run_of, tuning, noise
        self._rng, self.clock_s = random.Random(len(tuning.launches)), 0.0
        self._paid_s = self._ends_s = budget.left_node_s(plan) / allocation.nodes
        if minutes and plan.spec.scheduler.submits:
            self.clock_s, self.may_be_longer = 20.0, self._paid_s > 60 * minutes + 60
            self._ends_s = min(self._paid_s, 60 * minutes) - min(max(3 * minutes, 10), 120)

    @property
    def left_s(self):
        return self._ends_s - self.clock_s

    @property
    def paid_s(self):
        return self._paid_s - self.clock_s

    def _course(self, request, run):
        steps, times_s, look_at_s = [], [], 0.0
        asked = request.steps or request.case.settings.steps
        for step, time_s in run.points(asked, self._rng, self._noise):
            steps.append(step)
            times_s.append(time_s)
            if request.following and time_s > request.following.most_s and len(steps) > 2:
                return Curve(steps[:-1], times_s[:-1]), "stopped", "the time was up"
            live = SimpleNamespace(elapsed_s=time_s)
            if reason := next(filter(None, (each(live) for each in request.observers)), None):
                return Curve(steps, times_s), "stopped", reason
            if time_s > self.left_s:
                self.clock_s = self._ends_s
                raise OutOfTime
            if request.following and time_s >= look_at_s:
                look_at_s = 1.03 * time_s
                if reason := request.following.reason_to_stop(Curve(steps, times_s)):
                    return Curve(steps, times_s), "stopped", reason
        verdict = ("failed", "signal 11") if steps[-1] >= run.crashes_at else ("ok", "")
        return Curve(steps, times_s), *verdict

    def launch(self, request):
        if len(self._tuning.launches) >= self._tuning.most_launches:
            raise Killed
        case, run = request.case, self._run_of(request.case)
        curve, outcome, reason = self._course(request, run)
        time_s, hosts = curve.times_s[-1], [f"n{n}" for n in range(case.layout.nodes)]
        spans = {"launch": (time_s, run.energy_j(time_s))}
        progressed = Progressed([request.steps], [time_s], 0, case.settings.steps)
        if request.following:
            first = request.following.steady_from(curve)
            progressed, steady_s = (
                Progressed(*curve, first, case.settings.steps),
                time_s - curve.times_s[first],
            )
            spans["steady"] = steady_s, steady_s * run.power_w
        flags = ("shared",) * (len(self._tuning.launches) in run.shared_in)
        output = "".join(map(run.line, curve.steps))
        output += "DONE\n" * (outcome == "ok" and curve.steps[-1] < run.ends_at)
        launch = Launch(
            f"{self._writer.name}-{next(self._numbers)}",
            case.case_id,
            self._entries[case.case_id].fingerprint,
            request.phase,
            request.round,
            self._job.session.started + self.clock_s,
            time_s,
            0,
            outcome,
            reason,
            case.layout.ranks,
            hosts,
            "",
            {**case.knobs},
            [(host, name, s, s) for host in hosts for name, (s, _) in spans.items()],
            [
                Energy(host, "meter", "", run.boundary, "counter", name, s, j / len(hosts), flags)
                for host in hosts
                for name, (s, j) in spans.items()
            ],
            [],
            read_output(output, case),
            progressed=progressed,
        )
        self.clock_s += time_s
        self._tuning.launches.append(launch)
        self._writer.append_launch(launch, {"output": output, "traces": [], "regions": {}})
        return self._evaluator.evaluated(self._job, self._entries[case.case_id], launch)


def tune(study, run_of, noise=0.01, confirm=False, most_launches=math.inf, **overrides):
    """Run the waves as the pipeline does, and build the tables."""
    spec, tuning = study.plan(**overrides).spec, Tuning(most_launches=most_launches)

    def job(name, wave, pending=None, minutes=None):
        plan = Plan(spec)
        allocation = plan.allocations()[name]
        with Writer(plan.journal) as writer:
            nodes = _Nodes(plan, allocation, writer, run_of, tuning, noise, minutes)
            state = SearchState(plan, allocation, nodes)
            with contextlib.suppress(OutOfTime):
                search(strategies.for_job(state, pending, wave), nodes.launch)
            writer.append(Ended(nodes._job.session.started + nodes.clock_s, {}))

    with contextlib.chdir(study.folder):
        with contextlib.suppress(Killed):
            for wave in (1, 2, 3):
                if requests := wave_requests(Plan(spec), wave):
                    tuning.waves.append(list(requests))
                for name, request in requests.items():
                    job(name, wave, minutes=request.minutes)
            Plan(spec).end_searches()
            for name in Plan(spec).allocations() if confirm else ():
                job(name, 0, pending_confirmation(Plan(spec)))
        build_tables(Plan(spec))
        build_schedules(spec.study)
    return tuning
