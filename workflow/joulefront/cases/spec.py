"""A study and its site, resolved once and handed from the Snakefile to each rule's command."""

import json
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from joulefront.config.settling import for_use
from joulefront.config.site import Site
from joulefront.config.study import Study
from joulefront.errors import BadInput
from joulefront.inputs.text import read_bytes
from joulefront.schedulers import restore
from joulefront.schedulers.base import Scheduler


@dataclass
class Spec:
    config: dict[str, Any]
    site_config: dict[str, Any] = field(default_factory=dict)
    cluster_facts: dict[str, Any] | None = None  # see Scheduler.saved
    system: dict[str, str] = field(default_factory=dict)  # see Fingerprints
    allowances: dict[str, float] = field(default_factory=dict)  # of node-hours, by allocation
    skipped: list[str] = field(default_factory=list)  # parts of the default study, with reasons
    lists_corners: bool = True  # whether layouts that were left out are worth a note
    generations: dict[str, int] = field(default_factory=dict)  # of cases to be measured again
    state: str = ""  # digests all fingerprints, so that the tables follow them

    @cached_property
    def study(self) -> Study:
        return Study.model_validate(for_use(self.config))

    @cached_property
    def site(self) -> Site:
        return Site.model_validate(self.site_config)

    @cached_property
    def scheduler(self) -> Scheduler:
        return restore(self.cluster_facts, self.site, self.study.energy.sysfs)

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Spec":
        """The file RESULTS/state/study.json is a study of RESULTS, wherever that lies now."""
        try:
            spec = cls(**json.loads(read_bytes(path)))
        except (ValueError, TypeError):
            raise BadInput(f"{path}: not a study that `joulefront run` has resolved") from None
        if path.absolute().parent.name == "state":
            spec._move_to(Path(os.path.normpath(path.parent / "..")))
        return spec

    def _move_to(self, results: Path) -> None:
        """The folder may have been copied or renamed, or be read from outside the study's own."""
        stored = Path(self.config.get("results") or Study.model_fields["results"].default)
        if stored.absolute() == results.absolute():
            return
        self.config["results"] = str(results)
        if (claims := self.config.get("claims")) and not stored.is_absolute():
            home = Path(os.path.normpath(results.joinpath(*[".."] * len(stored.parts))))
            names = claims if isinstance(claims, list) else [claims]
            self.config["claims"] = [str(home / n) if (home / n).exists() else n for n in names]
