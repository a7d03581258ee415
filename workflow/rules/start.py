"""Snakemake, as `joulefront run` starts it.

Snakemake opens its log in the current folder before it reads the workflow. Here it opens none, and
session.smk opens one in the results folder.
"""

from snakemake.cli import main
from snakemake.logging import LoggerManager

_open_log = LoggerManager.setup_logfile


def _open_no_log(manager: LoggerManager, workdir: object = None) -> None:
    LoggerManager.setup_logfile = _open_log


LoggerManager.setup_logfile = _open_no_log
main()
