"""One bag of commands, from its survey to its last task."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from joulefront.analysis.decision import describe_limits
from joulefront.bags import ledger, numbering, plan
from joulefront.bags.commands import read_tasks
from joulefront.bags.estimate import Forecast
from joulefront.bags.ledger import Findings, Ledger, Record
from joulefront.bags.nodes import Nodes
from joulefront.bags.slots import Task
from joulefront.bags.space import configurations
from joulefront.bags.survey import NothingFinished, survey, warning
from joulefront.bags.watch import watching
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings, Study
from joulefront.energy.channel import MODELLED
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.units import counted, format_duration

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
        self.bag, self.ledger = bag, Ledger(folder)
        self.warnings: list[str] = []
        self._listed = read_tasks(bag, self.warnings.append)
        self.tasks = numbering.numbered(self._listed, self.ledger)
        self._energy, self._site = energy, site
        # Limits and node counts are no part of it: a new deadline must cost no task.
        settings = bag.model_dump(mode="json", include=_SURVEYED | {"timeout"})
        self._key = digest([settings, [task.key for task in self.tasks]])

    @classmethod
    def of_study(cls, study: Study, name: str, site: Site) -> "Campaign":
        return cls(study.bags[name], study.results / "bags" / slug(name), study.energy, site)

    def findings(self) -> Findings | None:
        return self.ledger.findings(self._key)

    def unfinished(self) -> list[Task]:
        return self.ledger.unfinished(self.tasks)

    def plan(self, found: Findings, tasks: int) -> plan.Plan:
        """For as many nodes as the bag allows, held or not."""
        return plan.plan(found.survey, self.bag, plan.node_counts(self.bag, found.held), tasks)

    def no_choice(self, remedy: str) -> NoChoice:
        return NoChoice(f"no schedule is within {describe_limits(self.bag)}: {remedy}")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the bag's folder, and fix the numbers of new tasks before anything uses them."""
        with self.ledger.claimed():
            self.tasks = numbering.numbered(self._listed, self.ledger, save=True)
            yield

    @contextmanager
    def _nodes(self) -> Iterator[Nodes]:
        with self.claimed():
            nodes = Nodes(self.bag, self.tasks, self.ledger, self._site)
            with nodes.held(self._energy):
                yield nodes

    def survey(self) -> None:
        """Unless it has been done, or no task is left."""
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
            raise NothingFinished(f"{error}. The tasks' logs are in {self.ledger.logs}") from None
        meter = nodes.meter
        warnings = [meter.model.assumptions] if meter.method == MODELLED else []
        warnings += [f"Energy is flagged: {', '.join(sorted(nodes.flags))}."] if nodes.flags else []
        kind = meter.method, meter.boundary
        findings = Findings(self._key, found, held, len(self.unfinished()), *kind, warnings)
        self.ledger.save(findings)
        return findings

    def run(self) -> None:
        """On the nodes that are held: they draw power whether they are used or not."""
        if not self.unfinished():
            return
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
