"""Takes one bag of commands from its survey to its last task.

Reference: commands, bag run

The exit status is 1 unless every task is done with unchanged inputs, and 2 if no schedule fits the
limits. The limits count all calls until the bag has finished. A resumed bag that can no longer meet
its deadline runs on the fastest schedule, with a warning.

On several nodes, the tasks are handed out through mpi4py.futures, which `srun` or `--launcher`
starts. After a crash or `kill -9`, only the tasks that were running are repeated.

**Tasks.** A task runs in the folder where you started the bag, on its own cores and GPUs. It gets
`OMP_NUM_THREADS`, and its number in `JOULEFRONT_TASK`. It keeps that number when you edit the list.
Task 1234 logs to `logs/001/1234.log` in the bag's folder, which for a study is
`results/bags/NAME`. The logs of earlier attempts end in `.1`, `.2` and so on.

A task's background jobs are waited for, and it fails if it leaves other processes running. On a
full disk the bag stops, the task remains to be done, and its log ends in `.cut`. A bag may have
5,000,000 tasks, and a command 100,000 bytes.

**Inputs.** A variable is an input if the command or its code names it. The bag's own outputs are
not inputs, and nor are secrets, a login's variables, or a missing file that a task only tests for.
Tracing needs Linux 5.14, and cannot follow a set-user-ID program such as `sudo`. A task that starts
one is ended and started again, and tracing stops for the whole bag. Without tracing, as in an
array, only the files that the command names are watched.

**Secrets.** Passwords and tokens are hidden in logs, and are not remembered, so give them again to
resume. An array's list of tasks does hold them, and only you can read it. Its logs hide nothing.

**Arrays.** `bag run` can finish what an array has left. Write the script again before resubmitting
it.

**In a study.** Bags count against the `budget`, and then run last. A meter's log is not used.
"""

import math
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict

import numpy as np
from msgspec.structs import replace

from joulefront import schedulers, secrets
from joulefront.bags import changes, journal, masking, numbering, plan, progress, wording
from joulefront.bags.commands import read_tasks
from joulefront.bags.estimate import Forecast
from joulefront.bags.folder import BagFolder, StoredSurvey
from joulefront.bags.nodes import BagNodes
from joulefront.bags.slots import Task
from joulefront.bags.spending import Meter, Spent, StudyBudget
from joulefront.bags.survey import NothingFinished, survey, warning
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings, Study
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.launch.crash import crash
from joulefront.machine.disks import writes_to
from joulefront.search.bag_space import configurations
from joulefront.search.loop import search
from joulefront.search.prober import BatchRequest, BatchResult
from joulefront.store import bag_usage
from joulefront.units import counted, format_duration

CHANGED = "changed"  # as a value of a study's `remeasure`
# The keys that a survey depends on. Limits are not among them: a new deadline must cost no task.
_SURVEYED = {"at_once", "threads", "gpus", "knobs", "alternatives", "repeatable", "search"}
_SURVEYED |= {"sample", "timeout"}
LEAST_JOB_S = 60  # of a job that is submitted


class NoChoice(BadInput):
    """No schedule is within the limits."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class _SharedNodes(Exception):
    """A probe's energy included other work."""


class BagRunner:
    def __init__(self, bag: Bag, folder: BagFolder, energy: EnergySettings, site: Site) -> None:
        if bag.alternatives:  # their values are in labels, and in the stored survey
            bag = bag.model_copy(update=masking.hidden({"alternatives": bag.alternatives}))
        self.bag, self.folder, self.site, self._energy = bag, folder, site, energy
        self.warnings: list[str] = []
        self.redo = f"`joulefront run --config remeasure={CHANGED}`"  # runs the changed tasks again
        self.redoes_changed = False
        self.budget: StudyBudget | None = None
        self._submits = False  # each stage is a job of its own
        try:
            self._listed = read_tasks(bag, self.warnings.append)
        except BadInput as error:
            raise BadInput(secrets.masked(str(error))) from None
        self.tasks = numbering.numbered(self._listed, self.folder)
        settings = bag.model_dump(mode="json", include=_SURVEYED)
        settings |= energy.model_dump(include={"rest_w"}, exclude_none=True)
        self._key = digest([settings, [task.key for task in self.tasks]])

    @classmethod
    def of_study(cls, study: Study, name: str, site: Site, submits: bool = False) -> "BagRunner":
        folder = BagFolder(study.results / "bags" / slug(name))
        runner = cls(study.bags[name], folder, study.energy, site)
        runner.redoes_changed = study.remeasure is True or CHANGED in (study.remeasure or ())
        runner._submits = submits
        if study.budget:
            names = [key for key, bag in study.bags.items() if bag.has_commands]
            kept_s = 2 * LEAST_JOB_S * len(names[names.index(name) + 1 :]) * submits
            runner.budget = StudyBudget(study.results, max(3600 * study.budget - kept_s, 1e-9))
        return runner

    @property
    def budget_s(self) -> float:
        """The node-seconds that the study may reach by this bag. Later bags need their jobs."""
        return self.budget.node_s if self.budget else math.inf

    def spent(self) -> Spent:
        node_s = self.budget.spent_node_s() if self.budget else 0
        return Spent.of(bag_usage.read(self.folder.path), node_s)

    def stored_survey(self) -> StoredSurvey | None:
        return self.folder.stored_survey(self._key)

    def unfinished(self) -> list[Task]:
        latest = self.folder.latest()
        return [task for task in self.tasks if latest.get(task.key, {}).get("status") != "ok"]

    def failures(self) -> list[str]:
        """For each task whose last attempt failed, the cause and the path of its log."""
        latest = self.folder.latest()
        return [
            f"{task}: {_cause(latest[task.key])}; see {task.log(self.folder.logs)}"
            for task in self.tasks
            if task.key in latest and latest[task.key]["status"] != "ok"
        ]

    def changes(self) -> changes.Changes:
        return changes.find(self.folder, self.tasks)

    def to_do(self) -> list[Task]:
        """The unfinished tasks, and those whose inputs have changed if they are to be redone."""
        return self.unfinished() + (self.changes().tasks if self.redoes_changed else [])

    def _reopen_changed(self) -> None:
        if self.redoes_changed and (tasks := self.changes().tasks):
            with self.locked():
                self.folder.reopen(tasks)
            say(f"Redoing {wording.numbered(tasks)}, whose inputs have changed.")

    def plan(self, found: StoredSurvey, tasks: int, spent: Spent | None = None) -> plan.BagPlan:
        """Plan for as many nodes as the bag allows, whether or not they are held."""
        counts = plan.node_counts(self.bag, found.held)
        spent = spent or self.spent()
        return plan.plan(found.survey, self.bag, counts, tasks, spent, self.budget_s)

    @property
    def limits(self) -> str:
        return plan.describe(self.bag, self.budget_s)

    def no_choice(self, remedy: str) -> NoChoice:
        return NoChoice(f"no schedule is within {self.limits}: {remedy}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the bag's folder, and fix the numbers of new tasks before anything uses them."""
        writes_to(self.folder.path)
        with self.folder.locked():
            self.tasks = numbering.numbered(self._listed, self.folder, save=True)
            yield

    @contextmanager
    def _nodes(self, is_last_job: bool) -> Iterator[tuple[BagNodes, Meter]]:
        """A job of its own counts from its start, and leaves enough for one that follows."""
        with self.locked(), ExitStack() as stack:
            nodes = BagNodes(self.bag, self.tasks, self.folder, self._energy, self.site, stack)
            held = sum(map(len, nodes.hosts.values()))
            job = schedulers.detect(self.site).current_job() if self._submits else None
            kept_s = LEAST_JOB_S if job and not is_last_job else 0
            paid_s = (self.budget_s - self.spent().node_s - kept_s) / held
            if job and paid_s < (length_s := job.ends - job.started) + LEAST_JOB_S:
                paid_s = min(paid_s, length_s)  # the budget set its length, in whole minutes
            meter = Meter(self.folder.path, held, job.started if job else time.time())
            with meter.running(paid_s):
                yield nodes, meter
                if meter.usage.has_run or not self.unfinished():
                    meter.usage.ending = "finished"

    def survey(self) -> None:
        """Search and sample, unless that has been done or no task is left."""
        self._reopen_changed()
        if not self.stored_survey() and self.unfinished():
            with self._nodes(is_last_job=not self.bag.execute) as (nodes, meter):
                self._survey(nodes, meter)

    def _spent_now(self, meter: Meter) -> Spent:
        meter.save()
        return self.spent()

    def _survey(self, nodes: BagNodes, meter: Meter) -> StoredSurvey:
        """Configurations are never compared on an energy that includes other work."""
        while True:
            try:
                return self._survey_once(nodes, meter)
            except _SharedNodes:
                nodes.energy.choose_kind()
                nodes.flags.clear()
                nodes.require_sensors()
                say("Other work shares the nodes, so planning goes on without that sensor.")

    def _survey_once(self, nodes: BagNodes, meter: Meter) -> StoredSurvey:
        space = configurations(self.bag, nodes.types)
        compares = len(space) > 1 and self.bag.search != "none"

        def probe(request: BatchRequest) -> BatchResult:
            meter.add_energy((result := nodes.probe(request)).energy_j)
            if compares and nodes.energy.is_spoiled and self.unfinished():
                raise _SharedNodes
            return result

        held = {name: len(hosts) for name, hosts in nodes.hosts.items()}
        left = [nodes.places[task.key] for task in self.unfinished()]
        most = max(*(self.bag.nodes or [self.bag.max_nodes]), sum(held.values()))
        say(f"Planning {counted(len(left), 'task')}; {counted(len(space), 'configuration')} fit.")
        if doubt := warning(self.bag, space, len(left)):
            say(doubt)
        spent_s = self._spent_now(meter).time_s
        try:
            found = search(survey(self.bag, space, left, most, spent_s=spent_s), probe)
        except NothingFinished as error:
            raise NothingFinished("; ".join([str(error), *self.failures()[:1]])) from None
        energy = nodes.energy
        warnings = energy.assumptions
        warnings += [f"Energy is flagged: {', '.join(sorted(nodes.flags))}."] if nodes.flags else []
        kind = energy.method, energy.boundary
        rest, spent = len(self.unfinished()), self._spent_now(meter)
        stored = StoredSurvey(self._key, found, held, rest, *kind, warnings, spent)
        self.folder.save(stored)
        return stored

    def run(self) -> None:
        """Run the rest on the nodes that are held, since they draw power even when unused."""
        self._reopen_changed()
        open_keys = {task.key for task in self.unfinished()}
        if done := [task for task in self.tasks if task.key not in open_keys]:
            say(f"Skipping what is already done: {wording.numbered(done)}.")
        if not open_keys:
            return
        for sentence in wording.change_sentences(self.changes(), self.redo) if done else ():
            say(sentence)  # before the rest is run, which may take hours or end in an error
        with self._nodes(is_last_job=True) as (nodes, meter):
            found = self.stored_survey()
            kind = nodes.energy.method, nodes.energy.boundary
            if not (
                found
                and nodes.hosts.keys() <= found.held.keys()
                and kind == (found.energy_method, found.energy_boundary)
            ):
                found = self._survey(nodes, meter)
            if left := self.unfinished():
                self._run(nodes, meter, found, left)

    def _run(
        self, nodes: BagNodes, meter: Meter, found: StoredSurvey, left: Sequence[Task]
    ) -> None:
        bag, most = self.bag, sys.maxsize
        if len(nodes.hosts) == 1 and bag.model_fields_set & {"nodes", "max_nodes"}:
            most = max(bag.nodes or [bag.max_nodes])
        counts = {name: [min(len(hosts), most)] for name, hosts in nodes.hosts.items()}
        spent, held = self._spent_now(meter), meter.usage.nodes
        planned = plan.plan(found.survey, bag, counts, len(left), spent, self.budget_s, held)
        if not (choice := planned.choice):
            more = ". More nodes may help: see `bag plan --max-nodes`" * bool(bag.deadline)
            raise self.no_choice(planned.remedy + more)
        forecast = choice.forecast
        about, latest = map(format_duration, (forecast.makespan_s, forecast.makespan_upper_s))
        care = f" Take care: {planned.remedy}." if planned.remedy else ""
        tasks = counted(len(left), "task")
        say(f"Running {tasks} on {choice.label}: about {about}, at most {latest}.{care}")
        placed = {
            host: each for each, n in choice.parts for host in nodes.hosts[each.node_type][:n]
        }
        measured = {each.configuration: each for each in found.survey.performances}
        parts = [(measured[each], count) for each, count in choice.parts]
        sampled_s = found.survey.performances[0].task_s
        scale = {host: sampled_s / measured[each].task_s for host, each in placed.items()}

        def again(attempts: list[journal.BagRecord], tasks: int) -> Forecast:
            seen = [each["slot_s"] * scale[each["host"]] for each in attempts if "host" in each]
            longer = replace(found.survey, sampled_s=found.survey.sampled_s + seen)
            return plan.schedule(longer, bag, parts, tasks).forecast

        # In random order, the tasks that have finished stay a fair sample of the rest.
        shuffled = [left[index] for index in np.random.default_rng(0).permutation(len(left))]
        facts = {"label": choice.label, "tasks": len(left), "predicted": asdict(forecast)}
        path = self.folder.begin(journal.RUN, **facts)
        meter.usage.has_run = True
        meter.assume_power(forecast.energy_j / (forecast.makespan_s or math.inf))
        meter.save()
        with progress.shown(path, len(left), bag.deadline and bag.deadline - spent.time_s, again):
            _, energy_j = nodes.work(path, placed, shuffled, bag.timeout, bag.retries)
        if energy_j is not None:
            meter.add_energy(energy_j)


def _cause(attempt: journal.BagRecord) -> str | None:
    if attempt["status"] == "timeout":
        return "timed out"
    return attempt.get("cause") or crash([attempt["code"]], "")  # the first release stored none


def slug(name: str) -> str:
    """A bag's name, made safe for use as a file name."""
    is_plain = name.isascii() and name.replace("_", "a").replace("-", "a").isalnum()
    return name if is_plain else digest(name)
