"""The profile that a study of `tune` starts from, and the nodes that it offers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joulefront import schedulers
from joulefront.config.reading import YamlDocument
from joulefront.config.site import Site
from joulefront.errors import BadInput, suggestion
from joulefront.files import workflow_home
from joulefront.inputs.text import read_text
from joulefront.machine import modules
from joulefront.pipeline.resolve import located
from joulefront.schedulers import user_work
from joulefront.schedulers.base import Scheduler
from joulefront.tune.job import UserJob

DEFAULT = "default"


@dataclass
class Profile:
    name: str
    settings: str  # Snakemake's, as text
    executor: str | None
    site: YamlDocument
    scheduler: Scheduler


def folder_of(name: str) -> Path:
    """As for `joulefront run`: the user's own profile of that name, or else the packaged one."""
    parents = (Path(), Path("profiles"), workflow_home() / "profiles")
    for folder in (parent / name for parent in parents):
        if (folder / "config.yaml").is_file():
            return folder
    known = sorted(
        {path.parent.name for each in parents[1:] for path in each.glob("*/config.yaml")}
    )
    raise BadInput(f"--profile: there is no profile '{name}'; {suggestion(name, known)}")


def profile_name(job: UserJob, asked: str | None) -> str:
    """Work that is written for a scheduler goes through it, where this computer has that."""
    if asked := asked or os.environ.get("SNAKEMAKE_PROFILE"):
        return asked
    is_held = not job.script and not schedulers.detect(Site()).is_local
    submits = job.needs_scheduler and not is_held and user_work.can_submit()
    return user_work.SCHEDULER if submits else DEFAULT


def profile_for(job: UserJob, name: str, device: str) -> Profile:
    """What the job says of its account and partition overrules the profile's site.yaml."""
    folder = folder_of(name)
    executor = YamlDocument.read([folder / "config.yaml"]).data.get("executor")
    site = YamlDocument.read([path for path in [folder / "site.yaml"] if path.exists()])
    if executor == user_work.SCHEDULER:
        for key, value in _site_keys(job, device).items():
            site.places = {at: place for at, place in site.places.items() if at[:1] != (key,)}
            site.data[key], site.places[(key,)] = (
                value,
                str(job.script.path) if job.script else job.place,
            )
    parsed = site.parse(Site)
    modules.load(parsed.modules)
    with located(site):
        scheduler = schedulers.detect(parsed, executor=executor)
        scheduler.saved()  # asks the cluster, which knows the accounts and partitions
    script = job.script
    if (
        scheduler.submits
        and script
        and (script.memory_mb, script.memory_per_cpu_mb) != (None, None)
    ):
        # The site's default may be too little, and fewer nodes need more than today's each.
        partition, needed_mb = scheduler.pool(device).partition, script.memory_mb or 0
        if memory_mb := user_work.node_memory_mb(partition, script.constraint, needed_mb):
            site.data["partitions"][device]["memory_mb"] = memory_mb
    return Profile(name, read_text(folder / "config.yaml"), executor, site, scheduler)


def _site_keys(job: UserJob, device: str) -> dict[str, Any]:
    keys = {key: value for key, value in job.site.items() if key != "partition"}
    if job.script or job.site.get("partition"):
        keys["partitions"] = {device: dict(job.site.get("partition", {}))}
    return keys
