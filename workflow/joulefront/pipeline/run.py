"""One call of Snakemake: which jobs are due, what they ask of Slurm, and what to say."""

import atexit
import json
import shlex
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joulefront
from joulefront.cases import staleness
from joulefront.cases.case import Allocation
from joulefront.cases.plan import Plan
from joulefront.cases.spec import Spec
from joulefront.config.reading import Document
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.errors import JoulefrontError
from joulefront.files import cache_folder, digest, write_text
from joulefront.machine.disks import lack_of_room, require_room, writes_to
from joulefront.pipeline import tether
from joulefront.pipeline.bags import BagJobs
from joulefront.pipeline.files import Files
from joulefront.pipeline.outcome import shortfalls
from joulefront.pipeline.pending import pending_confirmation
from joulefront.pipeline.resolve import literature_files, located, resolve
from joulefront.runner import budget
from joulefront.runner.cost import cost
from joulefront.schedulers import detect
from joulefront.schedulers.base import JobRequest
from joulefront.search.confirming import PendingConfirmation
from joulefront.store import findings
from joulefront.units import three_digits

MEASURE, CONFIRM = "measure", "confirm"
# A measuring job takes all of this resource and every other job a little, so none runs beside it.
WHOLE_MACHINE = 100


@dataclass(frozen=True)
class Call:
    """What Snakemake was asked."""

    config: Document
    site: Document
    targets: Collection[str]
    executor: str | None
    uses_conda: bool  # rules run in the environment of envs/
    plans: bool  # it decides what to measure, if only for a dry run
    executes: bool
    job_name: Callable[[], str | None] = lambda: None  # of all its Slurm jobs, once it has one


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


def _is_stale(product: Path, sources: list[Path]) -> bool:
    made_ns = product.stat().st_mtime_ns if product.exists() else 0
    return any(path.stat().st_mtime_ns > made_ns for path in sources)


def _update(path: Path, text: str) -> None:
    """Write it only if it differs, since its time tells Snakemake what to build again."""
    if not path.exists() or path.read_bytes() != text.encode():
        write_text(path, text)


class JobsView:
    """All that Snakemake needs inside a Slurm job, where it reads the workflow again."""

    submits = True
    executes = False  # the run that submitted the job does

    def __init__(self, config: Document, conda: bool) -> None:
        self.command = command_line(conda)
        self.files = Files(
            Path(config.data.get("results") or Study.model_fields["results"].default)
        )
        self.stamps: dict[str, list[Path]] = {MEASURE: [], CONFIRM: []}
        self.literature: list[Path] = []
        self.claims: list[Path] = []
        self.bag_files: list[Path] = []
        self.bag_stamps: list[Path] = []
        self.before_bags: list[Path] = []
        self.meter_logs: list[Path] = []
        self.baselines: list[Path] = []
        self.findings: list[Path] = []  # the tables that only some studies have

    def unstamped(self, stage: str) -> str:
        """A pattern for the allocations with work left. The others' stamps are no rule's."""
        missing = (path.stem for path in self.stamps[stage] if not path.exists())
        return "|".join(stem.removeprefix(f"{stage}-") for stem in missing) or "none"

    def spec_text(self) -> str:
        return Spec.read(self.files.spec).dumps()

    def resources(self, stage: str) -> dict[str, Any]:
        return dict(detect(Site()).fixed_resources)

    def bag_resources(self, stage: str) -> dict[str, Any]:
        return JobsView.resources(self, stage)


class Run(JobsView):
    def __init__(self, call: Call) -> None:
        self._plan = plan = resolve(call.config, call.site, call.executor, call.uses_conda)
        super().__init__(call.config, call.uses_conda)
        study = plan.study
        writes_to(study.results)
        self.submits, self.executes, self._job_name = (
            plan.spec.scheduler.submits,
            call.executes,
            call.job_name,
        )
        self.literature = literature_files(study)
        self.claims = study.claims
        sources = (bag.runtimes or bag.tasks or bag.parameters for bag in study.bags.values())
        self.bag_files = list(filter(None, sources))
        with located(call.config):
            self._bags = BagJobs(plan.spec, self.files)
        self.meter_logs = [path for path in [study.energy.meter_trace] if path and path.exists()]
        self.baselines = [folder / "tables/cases.parquet" for folder in study.baseline]
        self.findings = self.files.table(
            *["tuning"] * any(case.tuning for case in plan.cases.values()),
            *["changes", "differences"] * bool(study.baseline),
        )
        self._latest: tuple[object, Plan, PendingConfirmation | None] = (
            self._journal_state(),
            plan,
            None,
        )
        self.files.require_own(
            *["build"] * any(case.build for case in plan.cases.values()),
            *["tuning"] * any(case.tuning for case in plan.cases.values()),
            *["bags"] * any(bag.has_commands for bag in study.bags.values()),
        )
        if call.executes:
            self._lock = self.files.claim()
            self.files.remove_scratch()
            require_room(self.files.results)
            self._remove_old_findings()
        measures = not any(target.endswith("so_far") for target in call.targets)
        costs = [*staleness.sentences(plan), cost(plan)]
        outlook = [*plan.skipped, *costs, *self._bags.sentences(), *self._spending()]
        print(*outlook, sep="\n", file=sys.stderr)
        with located(call.config):
            plan.spec.allowances = budget.allowances(plan, enforce=call.plans and measures)
        self._due = [name for name in plan.allocations() if measures and self._is_open(name)]
        stages = [MEASURE, *[CONFIRM] * any(each.endswith(CONFIRM) for each in call.targets)]
        for stage in stages if measures else ():
            self.stamps[stage] = [self.files.stamp(stage, name) for name in plan.allocations()]
        if not self.submits:  # so that no sampled task pays for building a benchmark's kernels
            self.before_bags = self.stamps[MEASURE]
        self.bag_stamps = self._bags.stamps() if measures else []
        if call.plans and self.submits:
            self._try_requests()
        self._has_jobs = call.executes and self.submits and measures
        if self._has_jobs:
            self._refuse_to_double_jobs()
            atexit.register(self._leave_no_job)
        if call.executes:
            self._save_changes()
        if call.executes or not self.files.is_claimed():  # a look must not disturb a live run
            self._expire_stamps()
            self._expire_tables()
            if self.files.figures.lacks_files():
                self.files.reported.unlink(missing_ok=True)
        if call.executes:
            atexit.register(self._say_what_was_found)
        elif call.plans:  # a dry run is made for these lines, which Snakemake's many would bury
            atexit.register(print, "", *costs, sep="\n", file=sys.stderr)

    def spec_text(self) -> str:
        return self._plan.spec.dumps()

    def _save_changes(self) -> None:
        """Snakemake misses a change if it has no record of a file, as after a move."""
        if self.files.spec.exists():
            _update(self.files.spec, f"{self.spec_text()}\n")
        _update(self.files.literature_list, json.dumps(list(map(str, self.literature))))

    def _remove_old_findings(self) -> None:
        """They would pass for those of a study that no longer asks for them."""
        stale = set(self.files.table(*findings.TABLES)) - set(self.findings)
        if not stale.isdisjoint(self.files.table("tuning")):
            self.files.mpi_settings.keep_only([])
        for path in stale:
            path.unlink(missing_ok=True)

    def _spending(self) -> Iterator[str]:
        if most := self._plan.study.budget:
            spent = three_digits(budget.spent_hours(self._plan))
            yield f"Of the budget of {most:g} node-hours, {spent} are spent."

    def _allocation(self, name: str) -> Allocation:
        return self._plan.allocations()[name]

    def _is_open(self, name: str) -> bool:
        plan, allocation = self._plan, self._allocation(name)
        return plan.has_work(allocation) and budget.is_affordable(plan, allocation)

    def _expire_stamps(self) -> None:
        """The journal, not Snakemake's metadata, says what is left: a stamp that it belies goes."""
        if self.bag_stamps:
            self._bags.expire()
        for name in self._due:
            self.files.expire(MEASURE, name)
        for name in self._plan.allocations() if self.stamps[CONFIRM] else ():
            if self._due or self._owes(name):
                self.files.expire(CONFIRM, name)

    def _refuse_to_double_jobs(self) -> None:
        if self.files.submitting.exists():
            self._plan.spec.scheduler.refuse_leftover_jobs(self.files.submitting.read_text())
        write_text(self.files.submitting, "")

    def note_job_name(self) -> None:
        """Before the first job is submitted, so that a rerun can find those of a killed run."""
        if self._has_jobs and (name := self._job_name()):
            write_text(self.files.submitting, name)

    def _leave_no_job(self) -> None:
        """At Ctrl-C, Snakemake misses the jobs that it is just submitting or asking about."""
        if name := self._job_name():
            try:
                self._plan.spec.scheduler.cancel(name)
            except JoulefrontError as error:
                print(error, file=sys.stderr)
                return
        self.files.submitting.unlink(missing_ok=True)

    def _expire_tables(self) -> None:
        tabulated, journal = self.files.tabulated, self._plan.journal
        if tabulated.exists():
            paths = [*journal.files(), *filter(Path.exists, [journal.folder])]
            (bags,) = self.files.table("bags")
            of_bags = self._bags.journals() if self.executes else []
            if _is_stale(tabulated, paths) or _is_stale(bags, of_bags):
                tabulated.unlink()

    def _journal_state(self) -> object:
        return [(path, path.stat().st_size) for path in self._plan.journal.files()]

    def _now(self, stage: str) -> tuple[Plan, PendingConfirmation | None]:
        """The plan as the journal stands now, and for confirming what is owed."""
        state, plan, owed = self._latest
        if (now := self._journal_state()) != state:
            plan, owed = Plan(self._plan.spec), None
        if stage == CONFIRM and owed is None:
            owed = pending_confirmation(plan)
        self._latest = now, plan, owed
        return plan, owed if stage == CONFIRM else None

    def _owes(self, name: str) -> bool:
        (plan, owed), allocation = self._now(CONFIRM), self._allocation(name)
        return bool(cost(plan, allocation, owed).cases) and budget.is_affordable(plan, allocation)

    def jobs(self, stage: str, name: str, await_job: Callable[[str, str, str], Any]) -> list[Path]:
        """The outcomes of an allocation's jobs: one follows another for as long as it says so.

        `await_job` raises, in the way of Snakemake's checkpoints, for a job that has not run.
        """
        outcomes: list[Path] = []
        if stage == CONFIRM:
            outcomes = [path for due in self._due for path in self.jobs(MEASURE, due, await_job)]
            if not (self.files.outcome(stage, name, "1").exists() or self._owes(name)):
                return outcomes
        elif name not in self._due:
            return []
        for part in map(str, range(1, sys.maxsize)):
            await_job(stage, name, part)
            outcomes.append(self.files.outcome(stage, name, part))
            if not outcomes[-1].read_text():
                break
        return outcomes

    def _request(self, stage: str, name: str) -> JobRequest:
        (plan, owed), allocation = self._now(stage), self._allocation(name)
        layouts = [case.layout for case in plan.cases_of(allocation)]
        minutes = budget.job_minutes(plan, allocation, owed)
        return JobRequest(layouts, minutes)

    def resources(self, stage: str) -> dict[str, Any]:
        return self._resources(lambda wildcards: self._request(stage, wildcards.allocation))

    def bag_resources(self, stage: str) -> dict[str, Any]:
        return self._resources(lambda wildcards: self._bags.request(stage, wildcards.bag))

    def _resources(self, request: Callable[[Any], JobRequest]) -> dict[str, Any]:
        if not (scheduler := self._plan.spec.scheduler).submits:
            return {"machine": WHOLE_MACHINE}

        def resource(name: str) -> Callable[[Any, Any], Any]:
            # A function that takes `input` is asked again once the job's inputs exist.
            return lambda wildcards, input: scheduler.resources(request(wildcards))[name]

        return {**scheduler.fixed_resources, **{n: resource(n) for n in scheduler.resource_names}}

    def _try_requests(self) -> None:
        """Let Slurm refuse now what it would refuse later, when other jobs are queued."""
        requests = [self._request(MEASURE, name) for name in self._due] + self._bags.requests()
        for request in requests:
            self._plan.spec.scheduler.try_request(request)

    def _is_finished(self) -> bool:
        """Whether the report is that of this study, and of all that the journal holds."""
        files, page = self.files, self.files.page
        if not all(path.exists() for path in (page, files.tabulated, files.spec)):
            return False
        newest = max(path.stat().st_mtime for path in [files.spec, *self._plan.journal.files()])
        stamps = self.stamps[MEASURE] + self.stamps[CONFIRM] + self.bag_stamps
        is_measured = all(map(Path.exists, stamps))
        is_current = Spec.read(files.spec).state == self._plan.spec.state
        return is_measured and is_current and page.stat().st_mtime >= newest

    def has_failed(self) -> bool:
        """Whether the study is reported, with a program or a bag that did not work."""
        return self._is_finished() and any(shortfalls(self._plan.study))

    def _say_what_was_found(self) -> None:
        """At exit, so that these are the run's last lines even when nothing had to be done."""
        if self._is_finished():
            from joulefront.report.summary import summarise

            print(f"\n{summarise(self.files.results)}", flush=True)
            for shortfall in shortfalls(self._plan.study):
                print(f"error: {shortfall}", file=sys.stderr)
        elif remedy := lack_of_room(self.files.results):
            print(f"\nerror: {remedy}. Finished launches are kept.", file=sys.stderr)
        elif self._plan.journal.files():
            print(
                "\nThe study is not finished. Its launches are kept: run it again for the rest, or "
                "report what exists with the target `so_far`.",
                file=sys.stderr,
            )
