"""Questions about the work that a user brings to `tune`, in terms that belong to no scheduler."""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from joulefront.schedulers.batch_script import BatchScript

SCHEDULER = "slurm"  # the one that users' scripts are written for, and its profile's name


@dataclass(frozen=True)
class EarlierCommand:
    """A command that a script runs ahead of its launch. What cannot be told stays as `${NAME}`."""

    line: int
    words: Sequence[str]
    outputs: Sequence[str]  # the files that its output is sent to
    folder: str | None  # None if it cannot be told
    is_certain: bool  # it runs once whenever the launch does


def _ask(name: str, *arguments: object) -> Any:
    return resolve_name(f"joulefront.schedulers.slurm.for_tuning:{name}")(*arguments)


def can_submit() -> bool:
    """Whether jobs can be submitted from this computer."""
    return bool(_ask("can_submit"))


def is_batch_script(text: str) -> bool:
    return bool(_ask("is_batch_script", text))


def is_own_launcher(name: str) -> bool:
    """Whether the launcher is the scheduler's, which works only where that does."""
    return bool(_ask("is_own_launcher", name))


def node_memory_mb(partition: str, constraint: str | None, needed_mb: int) -> int:
    """What a job can ask for on each of the partition's nodes that have the needed memory."""
    return int(_ask("node_memory_mb", partition, constraint, needed_mb))


def job_options(launcher: Sequence[str]) -> dict[str, str] | None:
    """The `account`, `partition`, `qos` and `constraint` of a launcher that starts a job itself."""
    options: dict[str, str] | None = _ask("job_options", launcher)
    return options


def earlier_commands(script: BatchScript) -> list[EarlierCommand]:
    return list(_ask("earlier_commands", script))
