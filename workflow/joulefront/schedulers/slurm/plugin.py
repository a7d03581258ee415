"""Snakemake's Slurm plugin takes a site's banner for a part of Slurm's answers.

It has no option against that, so four of its functions are wrapped or replaced.

The profile has the plugin poll with squeue, since its default hangs on a cancelled job and on a
cluster without accounting.
"""

import re
import shlex
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module
from typing import Any

from joulefront.schedulers.slurm.commands import without_colours

_JOB_ID = re.compile(r"^ *(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)? *$", re.MULTILINE)
_STATUS_ROWS = r"s/\x1b\[[0-9;]*m//g; /^ *[0-9][^|]*\|[A-Z]/p"


def _job_id(original: Callable[[str, str], str]) -> Callable[[str, str], str]:
    def job_id(guess: str, output: str) -> str:
        """The plugin gives up at a second number, although the job is queued by then."""
        found: list[str] = _JOB_ID.findall(without_colours(output))
        return found[-1] if found else original(guess, output)

    return job_id


def _status(original: Callable[..., Any]) -> Callable[..., Any]:
    def status(command: str, *arguments: object, **options: object) -> Any:
        """The plugin reads CSV, in which a banner's quotation mark swallows the rows below it."""
        script = f"{command} | LC_ALL=C sed -nE {shlex.quote(_STATUS_ROWS)}"
        return original(shlex.join(["bash", "-o", "pipefail", "-c", script]), *arguments, **options)

    return status


def _submission(original: Callable[..., str]) -> Callable[..., str]:
    def submission(
        *arguments: object, failed_nodes: Collection[str] = (), **options: object
    ) -> str:
        """After a node's failure, the plugin puts all that sacct printed into `--exclude`."""
        lines = (without_colours(text).rpartition("\n")[2].strip() for text in failed_nodes or ())
        names = {line for line in lines if re.fullmatch(r"[\w.,\[\]-]+", line)}
        return original(*arguments, failed_nodes=names, **options)

    return submission


def _account(original: Callable[..., str]) -> Callable[..., str]:
    def account(name: str, *_: object) -> str:
        """The plugin's list of accounts includes the banner. sbatch refuses a wrong one anyway."""
        return name

    return account


@cache
def ignore_banners() -> None:
    plugin = import_module("snakemake_executor_plugin_slurm")
    wrappers: dict[str, Callable[..., Any]] = {
        "validate_or_get_slurm_job_id": _job_id,
        "validate_account": _account,
        "query_job_status": _status,
        "get_submit_command": _submission,
    }
    for name, wrapped in wrappers.items():
        if original := getattr(plugin, name, None):  # a later version must still run
            setattr(plugin, name, wrapped(original))
