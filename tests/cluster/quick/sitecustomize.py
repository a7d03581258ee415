"""Shortens the runs on the test cluster."""

import gc
import os
import sys

gc.set_threshold(100_000)  # each job starts Snakemake twice, which is mostly imports

# Snakemake's Slurm plugin waits 10 s longer after each poll, and no option changes that.
if sys.orig_argv[1:4] == ["-m", "joulefront", "run"] and "SLURM_JOB_ID" not in os.environ:
    from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor

    RemoteExecutor.next_seconds_between_status_checks = property(lambda _: 1, lambda *_: None)
