"""The jobs of a study's bags of commands: one that plans, and one that runs the rest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from joulefront.bags import wording
from joulefront.cases.plan import FAILED
from joulefront.cases.spec import Spec
from joulefront.config.reading import Mistake
from joulefront.errors import BadInput
from joulefront.files import write_text
from joulefront.machine.layout import Layout
from joulefront.pipeline.files import Files
from joulefront.schedulers.base import JobRequest
from joulefront.store import bag_usage
from joulefront.units import counted, three_digits

if TYPE_CHECKING:  # they load SciPy, which a study without such bags does without
    from joulefront.bags.plan import BagPlan, Schedule
    from joulefront.bags.runner import BagRunner

PLAN, EXECUTE = "plan", "run"
_SLACK, _START_S = 1.2, 300
_UNPLANNED_S = 12 * 3600  # asked for a sample where no deadline gives a hint


class BagJobs:
    def __init__(self, spec: Spec, files: Files) -> None:
        self._spec, self._files = spec, files
        names = (name for name, bag in spec.study.bags.items() if bag.has_commands)
        self._runners = dict(map(self._runner, names))
        self._due = {name: self._stages_due(each) for name, each in self._runners.items()}

    def _runner(self, name: str) -> tuple[str, BagRunner]:
        from joulefront.bags.runner import BagRunner, slug

        spec = self._spec
        try:
            runner = BagRunner.of_study(spec.study, name, spec.site, spec.scheduler.submits)
            if runner.bag.gpus and not spec.scheduler.pool("gpu").nodes:
                raise BadInput("its tasks need GPUs, and no node has any")
        except BadInput as error:
            raise Mistake(("bags", name), str(error)) from None
        return slug(name), runner

    def _plan(self, runner: BagRunner) -> BagPlan | None:
        found, left = runner.stored_survey(), len(runner.to_do())
        return runner.plan(found, left) if found and left else None

    def _choice(self, runner: BagRunner) -> Schedule | None:
        return planned.choice if (planned := self._plan(runner)) else None

    def _stages_due(self, runner: BagRunner) -> list[str]:
        """A task that failed in the run is tried again only when `remeasure` asks for it."""
        from joulefront.bags import journal

        asked, latest = self._spec.study.remeasure, runner.folder.latest()
        retries = asked is True or FAILED in (asked or ())
        tried = (latest.get(task.key, {}) for task in runner.to_do())
        if not any(
            retries or each.get("phase") != journal.RUN or each["status"] == "ok" for each in tried
        ):
            return []
        if not runner.stored_survey():
            return [PLAN, EXECUTE] if runner.bag.execute else [PLAN]
        return [EXECUTE] if runner.bag.execute and self._choice(runner) else []

    def stamps(self) -> list[Path]:
        return [
            stamp
            for name, due in self._due.items()
            for stage in (PLAN, EXECUTE)
            if (stamp := self._files.bag_stamp(stage, name)).exists() or stage in due
        ]

    def due_stamps(self) -> list[Path]:
        return [self._files.bag_stamp(s, name) for name, due in self._due.items() for s in due]

    def node_hours(self) -> tuple[float, float]:
        """What the due jobs need at least and at most. Without a plan, the most is unknown."""
        from joulefront.bags.runner import LEAST_JOB_S

        least_s = most_s = 0.0
        job_s = LEAST_JOB_S if self._spec.scheduler.submits else 1
        for name, due in self._due.items():
            if PLAN in due:
                least_s, most_s = least_s + job_s * len(due), math.inf
            elif due and (choice := self._choice(self._runners[name])):
                least_s += choice.nodes * max(choice.forecast.makespan_s, job_s)
                most_s += choice.nodes * (choice.forecast.makespan_upper_s + job_s)
        return least_s / 3600, most_s / 3600

    def waits_for(self, stage: str, name: str, launching: list[Path]) -> list[Path]:
        """Under a budget, a job learns what is left from the end of all the jobs before it."""
        if not (self._spec.study.budget and stage in self._due[name]):
            return []
        earlier = takewhile(name.__ne__, self._due)
        return launching + [self._files.bag_stamp(s, n) for n in earlier for s in self._due[n]]

    def journals(self) -> list[Path]:
        """The files that the bags' table must be newer than.

        A change to a task's input touches no journal, so it is noted in a file of its own.
        """
        paths = []
        for name, runner in self._runners.items():
            note = self._files.bag_stamp("changes", name)
            text = "\n".join(wording.change_sentences(runner.changes(), runner.redo))
            if text != (note.read_text(encoding="utf-8") if note.exists() else ""):
                write_text(note, text)
            usage = bag_usage.path(runner.folder.path)
            paths += [*runner.folder.files()[-1:], *filter(Path.exists, [note, usage])]
        return paths

    def sentences(self) -> Iterator[str]:
        for name, due in self._due.items():
            runner = self._runners[name]
            left = len(runner.to_do())
            if done := len(runner.tasks) - left:
                yield f"The bag {name} skips {counted(done, 'task')} as already done."
            if due:
                tasks = counted(left, "task")
                planned = self._plan(runner)
                choice = planned.choice if planned else None
                hours = choice and three_digits(choice.nodes * choice.forecast.makespan_s / 3600)
                cost = f"about {hours} node-hours" if choice else "its plan will tell the cost"
                yield f"The bag {name} has {tasks} to {' and '.join(due)}: {cost}."
                if planned and planned.remedy:
                    yield f"Take care: {planned.remedy}."

    def requests(self) -> list[JobRequest]:
        return [self.request(due[0], name) for name, due in self._due.items() if due]

    def request(self, stage: str, name: str) -> JobRequest:
        """Whole nodes: one to plan on, and as many as the plan chose to run on."""
        runner = self._runners[name]
        pool = self._spec.scheduler.pool("gpu" if runner.bag.gpus else "cpu")
        nodes, seconds = 1, runner.bag.deadline or _UNPLANNED_S
        if stage == EXECUTE and (choice := self._choice(runner)):
            nodes, seconds = min(choice.nodes, pool.nodes), choice.forecast.makespan_upper_s
            seconds *= choice.nodes / nodes
        paid_s = (runner.budget_s - runner.spent().node_s) / nodes
        seconds = min(_SLACK * seconds + _START_S, pool.longest_s or math.inf, paid_s)
        minutes = max(math.floor(seconds / 60), 1)
        whole = Layout(nodes, nodes, pool.cpus, pool.gpus if runner.bag.gpus else 0)
        return JobRequest([whole], minutes)
