"""The work that a user brings, whether it came as a command or as a batch script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from joulefront.schedulers.batch_script import BatchScript, LaunchLine, StatedLayout
from joulefront.tune.codes.base import ProgramCall


@dataclass(frozen=True)
class UserJob:
    name: str  # of the program in the study
    identity: Sequence[object]  # what tells its study from that of other work in the same folder
    launch: LaunchLine
    call: ProgramCall
    stated: StatedLayout  # today's layout. What nothing states is None.
    script: BatchScript | None = None
    env: Mapping[str, str] = field(default_factory=dict)  # templates
    site: Mapping[str, Any] = field(default_factory=dict)  # its account and partition, and the like
    needs_scheduler: bool = False
    notes: Sequence[str] = ()

    @property
    def place(self) -> str:
        """For messages."""
        return f"{self.script.path}, line {self.launch.lines[0]}" if self.script else "the command"

    @property
    def before(self) -> str:
        return self.script.before if self.script else ""

    @property
    def time_limit_s(self) -> int | None:
        return self.script.wall_s if self.script else None
