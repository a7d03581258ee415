"""All checks of one kind of node: a first study, and one of the knobs that it finds."""

import math
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from joulefront.energy.sampler import Sampler
from joulefront.errors import BadInput, JoulefrontError
from joulefront.schedulers import user_work
from joulefront.units import counted
from joulefront.verify import kernels, knobs, placement, sensors, waiting
from joulefront.verify.checks import REPORT_IT, Check, failed, skipped
from joulefront.verify.evidence import Evidence
from joulefront.verify.nodes import Nodes, Programs
from joulefront.verify.setting import Setting
from joulefront.verify.study import ProbeStudy

_INTERRUPTED = skipped("job", "it was interrupted before its first launch")


class Section:
    def __init__(self, nodes: Nodes, setting: Setting, folder: Path) -> None:
        """Plans the first study. If two nodes are refused, one is asked for."""
        self.nodes, self._setting, self._folder = nodes, setting, folder
        self.checks: list[Check] = []
        self.evidence: list[Evidence] = []
        self.log: list[str] = []  # the last lines of runs that failed
        self.is_interrupted = False
        self._first: ProbeStudy | None = None
        refusals = []
        for count in range(nodes.count, 0, -1):
            self.nodes = replace(nodes, count=count)
            try:
                self._first = ProbeStudy(
                    folder / "first", setting, nodes.scheduler, self._programs()
                )
                break
            except BadInput as refusal:
                refusals.append(str(refusal))
        if not self._first:
            cure = nodes.cure("refused", REPORT_IT)
            self.checks.append(failed("job", refusals[-1], cure))
        elif self.nodes.count == 1 and not nodes.are_checked_as_cpus:
            self.checks.append(self._on_one_node(refusals))

    def _on_one_node(self, refusals: list[str]) -> Check:
        name, nodes = "two nodes", self.nodes
        if refusals:
            return skipped(name, f"they are refused: {refusals[0]}")
        if nodes.pool.nodes > 1:
            return skipped(name, "there is no launcher")
        cure = f"On a cluster, add `--profile {user_work.SCHEDULER}`" * nodes.scheduler.is_local
        return skipped(name, f"{nodes.pool.title} has only one", cure)

    def _programs(self) -> Programs:
        nodes = self.nodes
        found = placement.programs(nodes) | waiting.programs(nodes) | kernels.programs(nodes)
        return found | knobs.survey(nodes) | (sensors.programs(nodes) if self._may_sense() else {})

    def _may_sense(self) -> bool:
        """On a cluster, only a job can tell."""
        if not self.nodes.scheduler.is_local:
            return True
        with Sampler(self._setting.sensors()) as sampler:
            return bool(sampler.channels)

    def cost(self) -> str:
        if not self._first:
            return f"{self.nodes.title}: refused."
        nodes, first = self.nodes, self._first.cost
        start_s, knobs_s = nodes.scheduler.job_start_s, knobs.longest_s(nodes)

        def spelled(seconds: float) -> str:
            minutes = math.ceil(seconds / 60)
            hours = f" ({nodes.count * minutes / 60:.2f} node-hours)"
            return f"{minutes} min" + hours * (not nodes.scheduler.is_local)

        job = "a job of " * nodes.scheduler.submits
        text = f"{nodes.title}: {job}{counted(first.launches[1], 'launch')}, "
        text += f"about {spelled(first.time_s[1] + start_s)}."
        if knobs_s:
            text += f" If knobs are permitted, {job}up to {spelled(knobs_s + start_s)} more."
        return text

    def studies(self) -> Iterator[ProbeStudy]:
        """The caller runs each study to its end before it asks for the next."""
        if not self._first:
            return
        if self.is_interrupted:
            self.checks.append(_INTERRUPTED)
            return
        yield self._first
        nodes, first = self.nodes, self._ended(self._first)
        if not first.launches and self.checks and self.checks[-1].name == "job":
            return
        for part in (placement, waiting, kernels, sensors):
            with self._by_itself(part.__name__):
                self.checks += part.judge(nodes, first)
        with self._by_itself(knobs.__name__):
            yield from self._knobs(first, may_launch=not self._first.has_hung)

    @contextmanager
    def _by_itself(self, module: str) -> Iterator[None]:
        """A machine may show what no judge expects. The others must still speak."""
        try:
            yield
        except Exception as error:
            self.log += traceback.format_exc().splitlines()
            text = f"it could not be judged: {type(error).__name__}: {error}"
            self.checks.append(failed(module.rpartition(".")[2], text, REPORT_IT))

    def _knobs(self, first: Evidence, may_launch: bool) -> Iterator[ProbeStudy]:
        nodes, second = self.nodes, Evidence()
        settings, verdicts = knobs.choose(nodes, first)
        if settings and may_launch and not self.is_interrupted:
            try:
                programs = knobs.programs(nodes, settings, first)
                study = ProbeStudy(self._folder / "knobs", self._setting, nodes.scheduler, programs)
            except JoulefrontError as refusal:
                self.checks.append(failed("job", str(refusal), nodes.cure("refused", REPORT_IT)))
            else:
                yield study
                second = self._ended(study)
        verdicts += knobs.judge(nodes, settings, second)
        self.checks += sorted(verdicts, key=lambda check: check.name)

    def _ended(self, study: ProbeStudy) -> Evidence:
        self.evidence.append(evidence := study.evidence())
        if self.is_interrupted and not evidence.launches:
            self.checks.append(_INTERRUPTED)
        elif (study.status or study.has_hung) and not self.is_interrupted:
            self.log += study.last_lines()
            cure = (
                "The nodes must share this folder and this Python, and have a C compiler. If they "
                f"do: {REPORT_IT.lower()}"
            )
            self.checks.append(failed("job", study.failure(), cure))
        return evidence
