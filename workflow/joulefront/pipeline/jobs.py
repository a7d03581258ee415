"""What the Snakefile's rules need to know: their files, the jobs that are due, and their resources.

Nothing here changes the results folder. That is left to `execution.py`.
"""

import shlex
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import joulefront
from joulefront import schedulers
from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.config.reading import YamlDocument
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.files import cache_folder, digest
from joulefront.machine.disks import writes_to
from joulefront.pipeline import tether
from joulefront.pipeline.bags import PLAN, BagJobs
from joulefront.pipeline.files import Files
from joulefront.pipeline.pending import pending_confirmation
from joulefront.pipeline.resolve import literature_files, located, resolve
from joulefront.pipeline.run_progress import ComingWork
from joulefront.pipeline.waves import lengthened, wave_requests, waves_of
from joulefront.runner import budget
from joulefront.runner.cost import StudyCost, cost
from joulefront.schedulers.base import JobRequest, Scheduler
from joulefront.search import guide_space
from joulefront.search.confirming import PendingConfirmation

MEASURE, CONFIRM = "measure", "confirm"
WAVES = {f"wave{n}": n for n in range(1, guide_space.WAVES + 1)}  # the stages of a search
STAGES = (MEASURE, *WAVES, CONFIRM)
# A measuring job takes all of this resource and every other job a little, so none runs beside it.
WHOLE_MACHINE = 100


@dataclass(frozen=True)
class Invocation:
    """What Snakemake was asked to do."""

    config: YamlDocument
    site: YamlDocument
    targets: Collection[str] = ()
    executor: str | None = None
    uses_conda: bool = False  # rules run in the environment of envs/
    surveyed: Scheduler | None = None  # the site's, if it has been asked about its nodes


def command_line(conda: bool) -> str:
    tethered = f"env {tether.VARIABLE}=$PPID "
    if not conda:
        return tethered + shlex.join([sys.executable, "-m", "joulefront"])
    # That environment has the dependencies. It gets our package, but not those that lie beside it.
    package = Path(joulefront.__file__).parent
    link = cache_folder(f"import/{digest(str(package))}") / package.name
    with suppress(FileExistsError):
        link.symlink_to(package)
    return tethered + shlex.join([f"PYTHONPATH={link.parent}", "python", "-m", "joulefront"])


def is_older(product: Path, sources: list[Path]) -> bool:
    made_ns = product.stat().st_mtime_ns if product.exists() else 0
    return any(path.stat().st_mtime_ns > made_ns for path in sources)


class Pipeline:
    """The little that is needed inside a submitted job, where Snakemake reads the rules again."""

    submits = True

    def __init__(self, config: YamlDocument, conda: bool) -> None:
        self.command = command_line(conda)
        self.files = Files(
            Path(config.data.get("results") or Study.model_fields["results"].default)
        )
        self.stamps: dict[str, list[Path]] = {stage: [] for stage in STAGES}
        self.searched: list[Path] = []  # the stamp of the searches, if the study has any
        self.literature: list[Path] = []
        self.claims: list[Path] = []
        self.bag_files: list[Path] = []
        self.bag_stamps: list[Path] = []
        self.meter_logs: list[Path] = []
        self.baselines: list[Path] = []
        self.findings: list[Path] = []  # the tables that only some studies have
        # Outputs that exist although their work is not done. A real run deletes them first.
        self.outdated: set[Path] = set()

    def unstamped(self, stage: str) -> str:
        """A pattern for the allocations with work left. No rule makes the stamps of the others."""
        missing = (path.stem for path in self.stamps[stage] if not self._is_current(path))
        return "|".join(stem.removeprefix(f"{stage}-") for stem in missing) or "none"

    def before_bag(self, stage: str, bag: str) -> list[Path]:
        """The stamps that a bag's job waits for."""
        return []

    def _is_current(self, output: Path) -> bool:
        return output.exists() and output not in self.outdated

    def spec_text(self) -> str:
        return Spec.read(self.files.spec).dumps()

    def resources(self, stage: str) -> dict[str, Any]:
        return dict(schedulers.detect(Site()).fixed_resources)

    bag_resources = resources


class PlannedPipeline(Pipeline):
    """The study as the Snakemake that the user started sees it, checked against the journal."""

    def __init__(self, asked: Invocation) -> None:
        self.plan = plan = resolve(
            asked.config, asked.site, asked.executor, asked.uses_conda, asked.surveyed
        )
        super().__init__(asked.config, asked.uses_conda)
        study = plan.study
        writes_to(study.results)
        self.config, self.submits = asked.config, plan.spec.scheduler.submits
        self.literature = literature_files(study)
        self.claims = study.claims
        sources = (bag.runtimes or bag.tasks or bag.parameters for bag in study.bags.values())
        self.bag_files = list(filter(None, sources))
        with located(asked.config):
            self.bags = BagJobs(plan.spec, self.files)
        self.meter_logs = [path for path in [study.energy.meter_trace] if path and path.exists()]
        self.baselines = [folder / "tables/cases.parquet" for folder in study.baseline]
        tunes = any(case.tuning for case in plan.cases.values())
        self.findings = self.files.table(
            *["tuning"] * tunes, *["changes", "differences"] * bool(study.baseline)
        )
        self.files.require_own(
            *["build"] * any(case.build for case in plan.cases.values()),
            *["tuning"] * tunes,
            *["bags"] * any(bag.has_commands for bag in study.bags.values()),
        )
        self._latest: tuple[object, Plan, PendingConfirmation | None]
        self._latest = self._journal_state(), plan, None
        plan.spec.allowances = budget.allowances(plan, False, self.bags.node_hours())
        self.measures = not any(target.endswith("so_far") for target in asked.targets)
        self._due = [
            name
            for name, each in plan.allocations().items()
            if self.measures and plan.has_work(each) and budget.is_affordable(plan, each)
        ]
        stages = [MEASURE, *[CONFIRM] * any(each.endswith(CONFIRM) for each in asked.targets)]
        for stage in stages if self.measures else ():
            self.stamps[stage] = [self.files.stamp(stage, name) for name in plan.allocations()]
        self._waves: dict[str, dict[str, JobRequest]] = {}  # by stage and allocation, once known
        if self.measures and plan.searches:
            self.searched = [self.files.searched]
        for group in plan.open_searches if self.measures else ():
            for stage in list(WAVES)[: waves_of(plan, group)]:
                stamps = (self.files.stamp(stage, str(each)) for each in group.allocations)
                self.stamps[stage] = sorted({*self.stamps[stage], *stamps})
        self.bag_stamps = self.bags.stamps() if self.measures else []
        self.outdated = set(filter(Path.exists, self.unfinished_outputs()))

    def spec_text(self) -> str:
        return self.plan.spec.dumps()

    def before_bag(self, stage: str, bag: str) -> list[Path]:
        measuring = self.stamps[MEASURE] + self.searched
        stamps = self.bags.waits_for(stage, bag, measuring + self.stamps[CONFIRM])
        # On this computer, no sampled task should pay for building a benchmark's kernels.
        return stamps or ([] if self.submits or stage != PLAN else measuring)

    def unfinished_outputs(self) -> list[Path]:
        """The journal says what is left to do, where Snakemake would go by the times of files."""
        files, journal = self.files, self.plan.journal
        paths = self.bags.due_stamps() if self.measures else []
        for name in self._due:
            paths += files.of_stage(MEASURE, name)
        if self.stamps["wave1"]:
            paths.append(files.searched)
            for stage, name in product(WAVES, self.plan.allocations()):
                paths += files.of_stage(stage, name)
        for name in self.plan.allocations() if self.stamps[CONFIRM] else ():
            if self._due or self.stamps["wave1"] or self._needs_confirming(name):
                paths += files.of_stage(CONFIRM, name)
        if is_older(files.tabulated, [*journal.files(), *filter(Path.exists, [journal.folder])]):
            paths.append(files.tabulated)
        if files.figures.lacks_files() or files.scripts.lacks_files():
            paths.append(files.reported)
        return paths

    def _journal_state(self) -> object:
        return [(path, path.stat().st_size) for path in self.plan.journal.files()]

    def _now(self, stage: str) -> tuple[Plan, PendingConfirmation | None]:
        """The plan as the journal stands now and, for confirming, what is still to be launched."""
        state, plan, pending = self._latest
        if (now := self._journal_state()) != state:
            plan, pending = Plan(self.plan.spec), None
        if stage == CONFIRM and pending is None:
            pending = pending_confirmation(plan)
        self._latest = now, plan, pending
        return plan, pending if stage == CONFIRM else None

    def _needs_confirming(self, name: str) -> bool:
        (plan, pending), nodes = self._now(CONFIRM), self.plan.allocations()[name]
        return bool(cost(plan, nodes, pending).cases) and budget.is_affordable(plan, nodes)

    def confirming_cost(self) -> StudyCost | None:
        """None while cases are to be measured, since that decides which of them are confirmed."""
        if self._due or self.stamps["wave1"]:
            return None
        plan, pending = self._now(CONFIRM)
        return cost(plan, pending=pending)

    def jobs(self, stage: str, name: str, await_job: Callable[[str, str, str], Any]) -> list[Path]:
        """The outcomes of an allocation's jobs. Each outcome says whether another job follows.

        `await_job` raises, in the way of Snakemake's checkpoints, for a job that has not run.
        """
        outcomes = [
            outcome
            for earlier in STAGES[: STAGES.index(stage)]
            for other in self._due_in(earlier)
            for outcome in self._chain(earlier, other, await_job)
        ]
        if stage == CONFIRM:
            has_begun = self._is_current(self.files.outcome(stage, name, "1"))
            is_due = has_begun or self._needs_confirming(name)
        else:
            is_due = name in self._due_in(stage)
        return outcomes + (self._chain(stage, name, await_job) if is_due else [])

    def _chain(
        self, stage: str, name: str, await_job: Callable[[str, str, str], Any]
    ) -> list[Path]:
        outcomes: list[Path] = []
        while not outcomes or outcomes[-1].read_text():
            await_job(stage, name, part := str(len(outcomes) + 1))
            outcomes.append(self.files.outcome(stage, name, part))
        return outcomes

    def _due_in(self, stage: str) -> Collection[str]:
        """A wave is chosen once, when the jobs before it have ended."""
        if stage == MEASURE:
            return self._due
        if stage not in self._waves:
            self._waves[stage] = self._wave(stage)
        return self._waves[stage]

    def _wave(self, stage: str) -> dict[str, JobRequest]:
        return wave_requests(self._now(stage)[0], WAVES[stage]) if self.stamps[stage] else {}

    def coming_work(self) -> dict[str, ComingWork]:
        """For the display, by the start of its jobs' names. Only jobs that run in turn add up."""
        coming = {}
        for name in self._due:
            its = cost(self.plan, self.plan.allocations()[name])
            time_s = None if self.submits or its.untimed_cases else sum(its.time_s) / 2
            coming[f"{MEASURE}-{name}"] = ComingWork(f"the cases on {name}", time_s)
        if self.stamps["wave1"]:
            coming["wave1"] = ComingWork("the search")
        if self.stamps[CONFIRM]:
            coming[CONFIRM] = ComingWork("confirming")
        for stamp in self.bags.due_stamps() if self.measures else ():
            name, _, stage = stamp.name.rpartition(".")
            coming[f"{name}-{stage}"] = ComingWork(f"the bag {name.removeprefix('bag-')}")
        return coming

    def requests(self) -> list[JobRequest]:
        """The first request of each allocation and bag that has work left."""
        measuring = [self._request(MEASURE, name) for name in self._due]
        return [*measuring, *self._wave("wave1").values(), *self.bags.requests()]

    def _request(self, stage: str, name: str) -> JobRequest:
        (plan, pending), allocation = self._now(stage), self.plan.allocations()[name]
        if stage in WAVES:
            return lengthened(plan, allocation, self._waves[stage][name])
        layouts = [case.layout for case in plan.cases_of(allocation)]
        return JobRequest(layouts, budget.job_minutes(plan, allocation, pending))

    def resources(self, stage: str) -> dict[str, Any]:
        return self._resources(lambda wildcards: self._request(stage, wildcards.allocation))

    def bag_resources(self, stage: str) -> dict[str, Any]:
        return self._resources(lambda wildcards: self.bags.request(stage, wildcards.bag))

    def _resources(self, request: Callable[[Any], JobRequest]) -> dict[str, Any]:
        if not (scheduler := self.plan.spec.scheduler).submits:
            return {"machine": WHOLE_MACHINE}

        def resource(name: str) -> Callable[[Any, Any], Any]:
            # A function that takes `input` is asked again once the job's inputs exist.
            return lambda wildcards, input: scheduler.resources(request(wildcards))[name]

        return {**scheduler.fixed_resources, **{n: resource(n) for n in scheduler.resource_names}}
