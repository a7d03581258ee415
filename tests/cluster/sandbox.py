"""A private cluster of two nodes: real Slurm daemons on this computer. It needs root.

It cannot show CPU binding, device limits, real clocks, real GPUs or a real network.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import missing, run, tool

# Both nodes are this computer, and have nothing but the loopback interface.
_MPI = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "PMIX_MCA_gds": "hash",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
}
_RUN = [sys.executable, "-m", "joulefront", "run"]


class Sandbox:
    def __init__(self, first_pid):
        self._enter = ["nsenter", f"--target={first_pid}", "--net", "--mount", "--uts", "--pid"]

    def prefix(self, folder="/"):
        """The start of a command that runs on the login node."""
        variables = [f"{name}={value}" for name, value in _MPI.items()]
        return [*self._enter, "--", "env", "-u", "SLURM_CONF", "-C", str(folder), *variables]

    def ask(self, *command):
        done = run(*self.prefix(), *command)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def lend_commands(self, folder):
        """Fill a folder with scripts by which this process can ask the cluster."""
        for name in ("sinfo", "scontrol", "sacctmgr", "sbatch", "squeue", "srun"):
            (folder / name).write_text(
                f'#!/bin/sh\nexec {shlex.join([*self.prefix(), tool(name)])} "$@"\n'
            )
            (folder / name).chmod(0o755)

    def submitting(self, study, *arguments):
        """The command that runs a study through the Slurm profile."""
        path = [str(Path(__file__).with_name("quick")), os.environ.get("PYTHONPATH")]
        quickly = f"PYTHONPATH={os.pathsep.join(filter(None, path))}"
        return [*self.prefix(study.folder), quickly, *_RUN, *arguments, "--profile=slurm"]

    def run(self, study, *arguments):
        return run(*self.submitting(study, *arguments), timeout=600)

    def run_inside(self, study, allocation, *arguments):
        return run(*self.prefix(study.folder), *allocation.split(), *_RUN, *arguments, timeout=600)

    def jobs(self, study, states="all"):
        """What scontrol says of each of the study's jobs."""
        lines = self.ask("squeue", "-h", f"--states={states}", "-o", "%i %Z").splitlines()
        ids = [line.split()[0] for line in lines if line.endswith(f" {study.folder}")]
        return [
            dict(
                field.partition("=")[::2]
                for field in self.ask("scontrol", "show", "job", job).split()
            )
            for job in sorted(ids, key=int)
        ]

    def await_empty_queue(self):
        deadline = time.monotonic() + 60
        while self.ask("squeue", "-h"):
            assert time.monotonic() < deadline, "jobs are left behind"
            time.sleep(0.3)


def running(kind):
    if os.geteuid():
        missing("the test cluster needs root")
    for name in ("slurmctld", "slurmd", "srun", "munged", "slurmdbd", "mariadbd", "ip", "unshare"):
        tool(name)
    private = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
    script = Path(__file__).with_name("boot.sh")
    with (
        tempfile.TemporaryDirectory(prefix="slurm") as folder,  # short, for the sockets in it
        subprocess.Popen(
            ["env", "-u", "SLURM_CONF", "unshare", *private, script, folder, sys.executable, kind],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as outer,
    ):
        if (said := outer.stdout.readline()) != "ready\n":
            logs = [path.read_text()[-800:] for path in Path(folder).glob("log/*")]
            missing("\n".join(["the test cluster did not start:", said, *logs]))
        yield Sandbox(int(run("pgrep", "--parent", outer.pid).stdout))
