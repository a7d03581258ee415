"""Put together the study that tunes a user's job."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joulefront import secrets
from joulefront.cases.expansion.parallelism import parallelism
from joulefront.config.programs import Program
from joulefront.config.reading import Keys, YamlDocument
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.pipeline.jobs import Invocation, PlannedPipeline
from joulefront.schedulers.base import Pool
from joulefront.tune import layouts, mpi_choice, profiles, study_text
from joulefront.tune.codes import recognise
from joulefront.tune.codes.base import RunFacts
from joulefront.tune.folder import StudyFolder
from joulefront.tune.job import UserJob
from joulefront.tune.length import Length, Question, length
from joulefront.tune.options import TuneOptions
from joulefront.tune.run_line import RunLine


@dataclass
class Understanding:
    """What was made of a job. It holds no config if something stands in the way of tuning."""

    job: UserJob
    facts: RunFacts
    line: RunLine
    today: Layout
    profile: profiles.Profile
    folder: StudyFolder
    notes: list[str]
    is_off_cluster: bool = False  # it is written for a scheduler that this computer lacks
    length: Length | None = None
    varied: str = ""
    obstacle: BadInput | None = None
    config: dict[str, Any] | None = None

    @property
    def results(self) -> Path:
        assert self.config
        return Path(self.config["results"])

    def texts(self) -> dict[Path, str]:
        assert self.config
        heading = [
            "`joulefront tune` wrote this study. Edit it as you like, and tune will not write over",
            "it. To run it, in the folder where you ran tune:",
            f"  {self.folder.rerun_command}",
        ]
        return {
            self.folder.config: study_text.config_text(self.config, heading),
            self.folder.site: study_text.site_text(self.profile.site.data),
            self.folder.profile / "config.yaml": self.profile.settings,
        }

    def has_other_command(self) -> bool:
        """Whether the user has edited the study's command, and not only what is varied."""
        assert self.config
        ours = self.config["programs"][self.job.name]
        theirs = YamlDocument.read([self.folder.config]).data["programs"].get(self.job.name) or {}
        return any(ours.get(key) != theirs.get(key) for key in ("run", "before"))

    def planned(self, config: YamlDocument | None = None) -> PlannedPipeline:
        """The study as a run would see it now, with the user's edits. Nothing is written."""
        edited, folder = self.folder.edited(self.texts()), self.folder
        places: dict[Keys, str] = {(): self.job.place, ("results",): "--results"}
        places |= {("budget",): "--budget", ("programs", self.job.name, "nodes"): "--nodes"}
        if not config and folder.config in edited:
            config = YamlDocument.read([folder.config])
        config = config or YamlDocument(dict(self.config or {}), places)
        site = YamlDocument.read([folder.site]) if folder.site in edited else self.profile.site
        return PlannedPipeline(Invocation(config, site, executor=self.profile.executor))


def understand(job: UserJob, options: TuneOptions) -> Understanding:
    facts = layouts.with_parallelism(job, recognise(job.call))
    device = "gpu" if layouts.uses_gpus(job, facts, options) else "cpu"
    profile = profiles.profile_for(job, profiles.profile_name(job, options.profile), device)
    pool, is_local = profile.scheduler.pool(device), profile.scheduler.is_local
    now = layouts.today(job, facts, options, pool, not (is_local or profile.scheduler.submits))
    folder = StudyFolder.of(job, profile.name, options.study)
    found = Understanding(
        job, facts, RunLine(job), now, profile, folder, [*job.notes, *facts.notes]
    )
    found.is_off_cluster = bool(job.needs_scheduler and is_local)
    try:
        try:
            found.length = length(job, facts, options, found.line)
        except Question:
            _check_place(found, pool)  # no answer would help with that
            raise
        _check_place(found, pool)
        found.config = _config(found, options, pool)
    except BadInput as obstacle:
        found.obstacle = obstacle
    return found


def _check_place(found: Understanding, pool: Pool) -> None:
    now, place = found.today, found.job.place
    if not found.is_off_cluster:
        if found.job.script and 2 * now.cpus_per_node <= pool.cores and not now.gpus:
            found.notes.append(
                f"The job uses {now.cpus_per_node} of a node's {pool.cores} cores. Tuning holds "
                "whole nodes, and its energies and node-hours are those of whole nodes."
            )
        return
    if now.nodes > 1 or now.cpus_per_node > pool.cpus or (now.gpus and not pool.gpus):
        raise BadInput(
            f"{place}: no job is submitted from here, and {now} do not fit on this computer. "
            "Run tune on the cluster's login node, where sbatch works"
        )
    found.notes.append(
        "No job is submitted from here, so it is measured on this computer. The advice holds "
        "only for nodes like this one; for a cluster, run tune on its login node."
    )


def _config(found: Understanding, options: TuneOptions, pool: Pool) -> dict[str, Any]:
    job, profile, span = found.job, found.profile, found.length
    assert span
    tried = layouts.layouts(job, found.facts, options, pool, found.today, found.line)
    found.varied = tried.varied
    if tried.has_launcher and (own := mpi_choice.launcher_of(job, profile.scheduler, found.notes)):
        profile.site.data["launcher"] = own
    program: dict[str, Any] = found.line.keys() | ({"env": dict(job.env)} if job.env else {})
    program |= tried.keys | span.keys
    program |= {"paste": {"script": str(job.script.path)}} if job.script else {}
    program |= {"metrics": found.facts.metrics} if found.facts.metrics else {}
    by_itself = (
        None if job.script else parallelism(Program.model_construct(run=program["run"]), [{}])
    )
    if by_itself and program.get("layout") == by_itself:
        program["layout"] = "auto"
    if secrets.masked(text := f"{job.before}\n{program['run']}") != text:
        found.notes.append(f"{found.folder.config} holds a secret, so only you can read it.")
    # A run that stops by the clock meets its deadline by its rate.
    deadline = None if span.method == "rate" else options.deadline
    energy = {"price_per_kwh": options.price, "currency": options.currency}
    energy |= {"price_per_node_hour": options.node_hour_price, "rest_w": options.rest_w}
    rest = {
        "deadline": deadline and (int(deadline) if deadline.is_integer() else deadline),
        "budget": options.budget,
        "energy": {key: value for key, value in energy.items() if value is not None},
        "results": os.fspath(options.results or found.folder.path / "results"),
    }
    return {"programs": {job.name: program}, **{key: value for key, value in rest.items() if value}}
