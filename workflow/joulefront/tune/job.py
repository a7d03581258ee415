"""The work that a user brings, whether it came as a command or as a batch script."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from joulefront.tune.codes.base import ProgramCall


@dataclass(frozen=True)
class Counts:
    """Today's layout, as far as it is stated."""

    nodes: int | None = None
    ranks: int | None = None
    ranks_per_node: int | None = None
    threads: int | None = None
    gpus_per_rank: int | None = None
    gpus_per_node: int | None = None
    bind: str | None = None


@dataclass(frozen=True)
class UserJob:
    place: str  # for messages: `job.sh, line 12`, or `the command`
    name: str  # of the program in the study
    identity: Sequence[str]  # what tells its study from that of other work in the same folder
    written: Sequence[str]  # the program and its arguments, each in the shell's syntax
    call: ProgramCall
    # For each word of `call`, the written one that it came from. None if that gave several.
    origins: Sequence[int | None]
    counts: Counts
    launcher: Sequence[str] = ()  # with those of its options that say nothing about the layout
    stdin: str = ""  # as written
    env: Mapping[str, str] = field(default_factory=dict)
    before: str = ""
    time_limit_s: float | None = None
    site: Mapping[str, Any] = field(default_factory=dict)  # keys of site.yaml
    scheduler: str = ""  # the one that it is written for
    line: int | None = None  # of the launch, in a script
    notes: Sequence[str] = ()

    @property
    def is_script(self) -> bool:
        return self.line is not None


def plain_name(text: str) -> str:
    """A name that needs no quoting in a path, a shell or YAML."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] or "program"
