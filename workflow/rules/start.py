"""Snakemake, as `joulefront run` starts it.

Snakemake opens its log in the current folder before it reads the workflow, and its command line has
no option against that. Here it opens none, and session.smk opens one in the results folder.
"""

import sys
from contextlib import suppress
from pathlib import Path

from snakemake.cli import main
from snakemake.logging import LoggerManager

_open_log = LoggerManager.setup_logfile
_usual = Path(".snakemake").absolute()
_is_new = not _usual.exists()


def _open_no_log(manager: LoggerManager, workdir: object = None) -> None:
    LoggerManager.setup_logfile = _open_log


LoggerManager.setup_logfile = _open_no_log
try:
    main()
finally:
    if _is_new:
        with suppress(OSError):
            _usual.rmdir()  # a very long command passes through it
        if (_usual / "log").exists() and LoggerManager.setup_logfile is _open_no_log:
            sys.exit(
                "error: joulefront cannot keep the log of this version of Snakemake out of "
                f"{_usual}. Install the one in envs/requirements.txt"
            )
