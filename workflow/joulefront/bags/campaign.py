"""One bag of commands, from its survey to its last task."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from joulefront import secrets
from joulefront.bags import changes, ledger, masking, numbering, plan, wording
from joulefront.bags.commands import read_tasks
from joulefront.bags.estimate import Forecast
from joulefront.bags.ledger import Findings, Ledger, Record
from joulefront.bags.nodes import Nodes
from joulefront.bags.output import NO_ROOM, DiskFull, full_folder
from joulefront.bags.slots import Task
from joulefront.bags.space import configurations
from joulefront.bags.survey import NothingFinished, survey, warning
from joulefront.bags.watch import watching
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings, Study
from joulefront.decision.choice import describe_limits
from joulefront.energy.channel import MODELLED
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.units import counted, format_duration

CHANGED = "changed"  # as a value of a study's `remeasure`
_SURVEYED = {
    "at_once",
    "threads",
    "gpus",
    "knobs",
    "alternatives",
    "repeatable",
    "search",
    "sample",
}


class NoChoice(BadInput):
    """No schedule is within the limits."""


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Campaign:
    def __init__(self, bag: Bag, folder: Path, energy: EnergySettings, site: Site) -> None:
        if bag.alternatives:  # their values are in labels, and in the stored survey
            bag = bag.model_copy(update=masking.hidden({"alternatives": bag.alternatives}))
        self.bag, self.ledger = bag, Ledger(folder)
        self.warnings: list[str] = []
        self.redo = f"`joulefront run --config remeasure={CHANGED}`"  # runs the changed tasks again
        self.redoes_changed = False
        try:
            self._listed = read_tasks(bag, self.warnings.append)
        except BadInput as error:
            raise BadInput(secrets.masked(str(error))) from None
        self.tasks = numbering.numbered(self._listed, self.ledger)
        self._energy, self._site = energy, site
        # Limits and node counts are no part of it: a new deadline must cost no task.
        settings = bag.model_dump(mode="json", include=_SURVEYED | {"timeout"})
        self._key = digest([settings, [task.key for task in self.tasks]])

    @classmethod
    def of_study(cls, study: Study, name: str, site: Site) -> "Campaign":
        campaign = cls(study.bags[name], study.results / "bags" / slug(name), study.energy, site)
        campaign.redoes_changed = study.remeasure is True or CHANGED in (study.remeasure or ())
        return campaign

    def findings(self) -> Findings | None:
        return self.ledger.findings(self._key)

    def unfinished(self) -> list[Task]:
        return self.ledger.unfinished(self.tasks)

    def failures(self) -> list[str]:
        """For each task whose last attempt failed, the cause and the path of its log."""
        latest = self.ledger.latest()
        return [
            f"{task}: {wording.cause(latest[task.key])}; see {task.log(self.ledger.logs)}"
            for task in self.tasks
            if task.key in latest and latest[task.key]["status"] != "ok"
        ]

    def changes(self) -> changes.Changes:
        return changes.find(self.ledger, self.tasks, Path.cwd())

    def to_do(self) -> list[Task]:
        """The unfinished tasks, and those whose inputs have changed if they are to be redone."""
        return self.unfinished() + (self.changes().tasks if self.redoes_changed else [])

    def _reopen_changed(self) -> None:
        if self.redoes_changed and (tasks := self.changes().tasks):
            with self.claimed():
                self.ledger.reopen(tasks)
            say(f"Redoing {wording.numbered(tasks)}, whose inputs have changed.")

    def plan(self, found: Findings, tasks: int) -> plan.Plan:
        """For as many nodes as the bag allows, held or not."""
        return plan.plan(found.survey, self.bag, plan.node_counts(self.bag, found.held), tasks)

    def no_choice(self, remedy: str) -> NoChoice:
        return NoChoice(f"no schedule is within {describe_limits(self.bag)}: {remedy}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the bag's folder, and fix the numbers of new tasks before anything uses them."""
        try:
            with self.ledger.claimed():
                self.tasks = numbering.numbered(self._listed, self.ledger, save=True)
                yield
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            folders = (self.ledger.folder, self.ledger.folder.parent, tempfile.gettempdir())
            raise DiskFull(full_folder(map(str, folders)) or str(self.ledger.folder)) from None

    @contextmanager
    def _nodes(self) -> Iterator[Nodes]:
        with self.claimed():
            nodes = Nodes(self.bag, self.tasks, self.ledger, self._site)
            with nodes.held(self._energy):
                yield nodes

    def survey(self) -> None:
        """Unless it has been done, or no task is left."""
        self._reopen_changed()
        if not self.findings() and self.unfinished():
            with self._nodes() as nodes:
                self._survey(nodes)

    def _survey(self, nodes: Nodes) -> Findings:
        space, held = configurations(self.bag, nodes.kinds), {k.name: k.count for k in nodes.kinds}
        left = [nodes.places[task.key] for task in self.unfinished()]
        most = max(*(self.bag.nodes or [self.bag.max_nodes]), sum(held.values()))
        say(f"Planning {counted(len(left), 'task')}; {counted(len(space), 'configuration')} fit.")
        if doubt := warning(self.bag, space, len(left)):
            say(doubt)
        try:
            found = survey(nodes, self.bag, space, left, most)
        except NothingFinished as error:
            raise NothingFinished("; ".join([str(error), *self.failures()[:1]])) from None
        meter = nodes.meter
        warnings = [meter.model.assumptions] if meter.method == MODELLED else []
        warnings += [f"Energy is flagged: {', '.join(sorted(nodes.flags))}."] if nodes.flags else []
        kind = meter.method, meter.boundary
        findings = Findings(self._key, found, held, len(self.unfinished()), *kind, warnings)
        self.ledger.save(findings)
        return findings

    def run(self) -> None:
        """On the nodes that are held: they draw power whether they are used or not."""
        self._reopen_changed()
        open_keys = {task.key for task in self.unfinished()}
        if done := [task for task in self.tasks if task.key not in open_keys]:
            say(f"Skipping what is already done: {wording.numbered(done)}.")
        if not open_keys:
            return
        for sentence in wording.change_sentences(self.changes(), self.redo) if done else ():
            say(sentence)  # before the rest is run, which may take hours or end in an error
        with self._nodes() as nodes:
            found = self.findings()
            kind = nodes.meter.method, nodes.meter.boundary
            if not (
                found
                and nodes.hosts.keys() <= found.held.keys()
                and kind == (found.energy_method, found.energy_boundary)
            ):
                found = self._survey(nodes)
            if left := self.unfinished():
                self._run(nodes, found, left)

    def _run(self, nodes: Nodes, found: Findings, left: Sequence[Task]) -> None:
        bag, counts = self.bag, {name: [len(hosts)] for name, hosts in nodes.hosts.items()}
        if len(counts) == 1 and bag.model_fields_set & {"nodes", "max_nodes"}:
            counts = {
                name: [min(n, max(bag.nodes or [bag.max_nodes]))] for name, (n,) in counts.items()
            }
        planned = plan.plan(found.survey, bag, counts, len(left))
        if not (choice := planned.choice):
            raise self.no_choice(
                f"{planned.remedy}. More nodes may help: see `bag plan --max-nodes`"
            )
        outlook = choice.outlook
        say(
            f"Running {counted(len(left), 'task')} on {choice.label}: about "
            f"{format_duration(outlook.makespan_s)}, at most "
            f"{format_duration(outlook.makespan_upper_s)}."
            + f" Take care: {planned.remedy}."
            * bool(planned.remedy)
        )
        placed = {
            host: each for each, n in choice.parts for host in nodes.hosts[each.node_type][:n]
        }
        readings = {each.configuration: each for each in found.survey.readings}
        parts = [(readings[each], count) for each, count in choice.parts]

        def again(attempts: list[Record], tasks: int) -> Forecast:
            scale = {
                h: found.survey.readings[0].task_s / readings[c].task_s for h, c in placed.items()
            }
            seen = found.survey.sampled_s + [a["slot_s"] * scale[a["host"]] for a in attempts]
            return plan.schedule(replace(found.survey, sampled_s=seen), bag, parts, tasks).outlook

        # In random order, the tasks that have finished stay a fair sample of the rest.
        shuffled = [left[index] for index in np.random.default_rng(0).permutation(len(left))]
        facts = {"label": choice.label, "tasks": len(left), "predicted": asdict(outlook)}
        journal = self.ledger.begin(ledger.RUN, **facts)
        with watching(journal, len(left), bag.deadline, again):
            nodes.work(journal, placed, shuffled, bag.timeout, bag.retries)


def slug(name: str) -> str:
    """A bag's name, as that of a file."""
    is_plain = name.isascii() and name.replace("_", "a").replace("-", "a").isalnum()
    return name if is_plain else digest(name)
