"""Where the checks run: the user's profile, and the sensors that their config names."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from joulefront import schedulers
from joulefront.config.reading import YamlDocument
from joulefront.config.settling import settled_site
from joulefront.config.site import DEFAULT_MPI, Site
from joulefront.config.study import EnergySettings, Study
from joulefront.energy.sampler import SensorSettings
from joulefront.errors import BadInput
from joulefront.inputs.text import read_text
from joulefront.machine import modules
from joulefront.machine.layout import Layout
from joulefront.machine.mpi import identify
from joulefront.pipeline.resolve import located
from joulefront.schedulers.base import Scheduler
from joulefront.tune import profiles
from joulefront.verify.checks import Check, failed
from joulefront.verify.nodes import Nodes

MOST_NODES = 2
_CONFIG = Path("config/config.yaml")
_SENSOR_KEYS = ("sysfs", "interval", "meter_command", "meter_boundary")
_NO_LAUNCHER = "Load your MPI's module, or give the launcher's path in the profile's site.yaml"


@dataclass
class Setting:
    """The checks run in a folder of their own, so every path here is absolute."""

    snakemake: str  # the profile's config.yaml
    executor: str | None
    site: YamlDocument
    energy: dict[str, Any]  # the keys of a config's `energy`

    @classmethod
    def read(cls, profile: str | None, sysfs: Path | None) -> "Setting":
        name = profile or os.environ.get("SNAKEMAKE_PROFILE")
        folder = profiles.folder_of(name or profiles.DEFAULT)
        site_file = (folder if name else Path("profiles", profiles.DEFAULT)) / "site.yaml"
        site = YamlDocument.read([site_file] if site_file.exists() else [])
        site.parse(Site)
        if launcher := site.data.get("launcher"):
            site.data["launcher"] = _anchored(launcher)
        if mpis := site.data.get("mpis"):
            site.data["mpis"] = {each: _anchored(command) for each, command in mpis.items()}
        executor = YamlDocument.read([folder / "config.yaml"]).data.get("executor")
        return cls(read_text(folder / "config.yaml"), executor, site, _energy(sysfs))

    @property
    def sysfs(self) -> Path:
        return Path(self.energy["sysfs"])

    def sensors(self) -> SensorSettings:
        return EnergySettings.model_validate(self.energy).sensors()

    def scheduler(self) -> Scheduler:
        modules.load(self.site.parse(Site).modules)
        with located(self.site):
            site = Site.model_validate(settled_site(self.site.data))
            scheduler = schedulers.detect(site, self.sysfs, self.executor)
            scheduler.saved()  # asks the cluster
        return scheduler


def _anchored(command: str) -> str:
    """With the current folder in front of each word that is a file's relative path."""

    def whole(word: re.Match[str]) -> str:
        is_file = (word.start() or "/" in word[0]) and os.path.isfile(word[0])  # noqa: PTH113
        return shlex.quote(str(Path(word[0]).absolute())) if is_file else word[0]

    return re.sub(r"(?<!\S)[\w.][\w./+-]*(?!\S)", whole, command)


def _energy(sysfs: Path | None) -> dict[str, Any]:
    config = YamlDocument.read([_CONFIG] if _CONFIG.exists() else [])
    config.data = {"energy": config.data.get("energy") or {}}
    settings = config.parse(Study).energy
    if not (root := sysfs or settings.sysfs).is_dir():
        raise BadInput(f"{'--sysfs' if sysfs else f'{_CONFIG}: sysfs'} {root}: not a folder")
    given = {key: value for key, value in config.data["energy"].items() if key in _SENSOR_KEYS}
    meter = {"meter_command": _anchored(settings.meter_command)} if settings.meter_command else {}
    return given | meter | {"sysfs": str(root.absolute())}


def launcher_faults(scheduler: Scheduler) -> dict[str, Check]:
    """By the MPI's name."""
    faults = {}
    for name in (DEFAULT_MPI, *scheduler.site.mpis):
        try:
            if name == DEFAULT_MPI:
                scheduler.worker_command(Layout())
            else:
                scheduler.site.launcher_of(name)
        except BadInput as error:
            faults[name] = failed("launcher", str(error), _NO_LAUNCHER)
    return faults


def _is_one_partition(scheduler: Scheduler) -> bool:
    cpu, gpu = scheduler.pool("cpu"), scheduler.pool("gpu")
    return (cpu.nodes, scheduler.place("cpu")) == (gpu.nodes, scheduler.place("gpu"))


def node_kinds(scheduler: Scheduler, setting: Setting, load_s: float) -> Iterator[Nodes]:
    """The CPU nodes, and the GPU nodes if there are any."""
    faults = launcher_faults(scheduler)
    launcher = None
    if DEFAULT_MPI not in faults:
        launcher = identify(scheduler.worker_command(Layout()).launcher[0])
    named = [name for name in scheduler.site.mpis if name not in faults]
    for device in ("cpu", "gpu"):
        pool = scheduler.pool(device)
        if device == "cpu" or pool.gpus:
            count = min(pool.nodes, MOST_NODES if launcher else 1)
            is_same = device == "gpu" and (not scheduler.submits or _is_one_partition(scheduler))
            yield Nodes(device, count, scheduler, launcher, named, is_same, load_s, setting.sysfs)
