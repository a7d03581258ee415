"""Snakemake, as `joulefront run` starts it.

Snakemake opens its log in the current folder before it reads the workflow, and its command line has
no option against that. Here it opens none, and session.smk opens one in the results folder.

Unless VERBOSE is set, a run that executes jobs has its lines sent to a log by `pipeline/quiet.py`.
"""

import io
import sys
from contextlib import redirect_stderr, suppress
from pathlib import Path

from snakemake.cli import args_to_api, parse_args
from snakemake.exceptions import print_exception
from snakemake.logging import LoggerManager, logger

from joulefront.pipeline.quiet import QuietRun

# Snakemake's options that run no job, or that ask for its own output.
_KEEP_ITS_OUTPUT = """
    dryrun touch lint list_rules list_target_rules print_compilation containerize report reporter
    generate_unit_tests dag rulegraph filegraph d3dag unlock cleanup_metadata conda_cleanup_envs
    conda_create_envs_only list_conda_envs cleanup_shadow cleanup_containers list_changes
    list_input_changes list_params_changes list_untracked summary detailed_summary archive
    delete_all_output delete_temp_output verbose debug debug_dag printshellcmds show_failed_logs
    logger
"""

_open_log = LoggerManager.setup_logfile
_usual = Path(".snakemake").absolute()
_is_new = not _usual.exists()


def _open_no_log(manager: LoggerManager, workdir: object = None) -> None:
    LoggerManager.setup_logfile = _open_log


def _run_snakemake(is_verbose: bool) -> bool:
    first_lines, is_quiet = io.StringIO(), False
    try:
        with redirect_stderr(first_lines):
            parser, options = parse_args(None)
        is_quiet = not (is_verbose or any(map(vars(options).get, _KEEP_ITS_OUTPUT.split())))
    finally:
        if not is_quiet:
            sys.stderr.write(first_lines.getvalue())
    if is_quiet:
        options.nocolor = True
        logger.addFilter(QuietRun(logger, first_lines.getvalue()))
    return bool(args_to_api(options, parser))


LoggerManager.setup_logfile = _open_no_log
try:
    sys.exit(0 if _run_snakemake(globals()["VERBOSE"]) else 1)
except Exception as error:
    print_exception(error)
    sys.exit(1)
finally:
    if _is_new:
        with suppress(OSError):
            _usual.rmdir()  # a very long command passes through it
        if (_usual / "log").exists() and LoggerManager.setup_logfile is _open_no_log:
            sys.exit(
                "error: joulefront cannot keep the log of this version of Snakemake out of "
                f"{_usual}. Install the one in envs/requirements.txt"
            )
