"""The nodes of a Slurm job, each with an agent that monitors it."""

import os
import re
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from joulefront.energy.sampler import SensorSettings
from joulefront.errors import JoulefrontError
from joulefront.launch.command import Command
from joulefront.launch.node_group import Job, NodeGroup
from joulefront.schedulers.slurm import agent
from joulefront.schedulers.slurm.job import SlurmJob, current_job

_PATIENCE_S = 300  # Python may start slowly from a busy shared file system
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTER_NAME", "SLURM_JWT", "SLURM_MPI_TYPE")
_COUNTS_GPUS = re.compile(r"-G|--gpus|--ntasks-per-gpu|--(gres|tres-per-task)=.*\bgpu")


class SlurmNodes(NodeGroup):
    """The agents are one job step that lasts for the whole job. Each launch overlaps with it."""

    def __init__(self, job: SlurmJob, names: Sequence[str], settings: SensorSettings) -> None:
        self.job, self._names, nodes = job, names, len(names)
        self._variables = _job_variables(job, self._names)
        self._step = ["--quiet", "--overlap", f"--nodelist={','.join(self._names)}"]
        # Agents and launches hold the same cards, of which each node's agent then chooses.
        self._gpus, self._asked_for_gpus = job.gpu_option(names), job.asked_for_gpus
        tasks = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--mem=0"]
        plainly = ["--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=1", "--input=all"]
        self._srun = subprocess.Popen(
            ["srun", *self._step, *tasks, *plainly, sys.executable, "-m", agent.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=self._in_job(dict(os.environ)) | self._gpu_variable(),
            start_new_session=True,  # at Ctrl-C we end it ourselves, after the launch
        )
        self._unread = b""
        self._send(settings)

    def _in_job(self, environment: dict[str, str]) -> dict[str, str]:
        """Drop the inherited variables of another step, which would overrule our options."""
        return {
            name: value
            for name, value in environment.items()
            if name in _KEPT_VARIABLES
            or not name.startswith(("SLURM_", "SRUN_", "PMI_", "PMIX_RANK"))
        } | self._variables

    def _gpu_variable(self) -> dict[str, str]:
        """As a variable, the option also reaches the srun that an MPI's own launcher calls."""
        return {f"SLURM_{self._gpus[0].upper()}": self._gpus[1]} if self._gpus else {}

    def placed(self, command: Command) -> tuple[list[str], dict[str, str]]:
        environment = self._in_job(command.environment())
        # A case without GPUs must not find cards here that its own job would not give it.
        has_gpus = self._asked_for_gpus or not command.layout or command.layout.gpus
        if has_gpus and not any(map(_COUNTS_GPUS.match, command.launcher)):
            environment |= self._gpu_variable()
        environment |= command.variables
        return [*command.launcher, *(self._step if command.is_step else [])], environment

    def require_running(self) -> None:
        if not current_job().running:
            raise self._lost("the job was cancelled or ran out of time")

    def _lost(self, cause: str) -> JoulefrontError:
        return JoulefrontError(f"{cause}. Finished launches are kept; run again for the rest")

    def _send(self, value: object) -> None:
        assert self._srun.stdin
        with suppress(BrokenPipeError):  # the missing answer will say so
            self._srun.stdin.write(agent.packed(value) + b"\n")

    def _call(self, method: str, *arguments: object) -> list[Any]:
        self._send((method, arguments))
        pieces: list[list[bytes]] = [[] for _ in self._names]
        waiting = set(range(len(self._names)))
        for line in self._lines():
            # A site's prolog may print too, and need not end its line.
            _, prefix, rest = line.rpartition(agent.PREFIX)
            if not prefix:
                continue
            fields = rest.split()
            task, piece = int(fields[0]), fields[1]
            if piece != b".":
                pieces[task].append(piece)
                continue
            waiting.discard(task)
            if not waiting:
                return [self._opened(b"".join(each), task) for task, each in enumerate(pieces)]
        self.require_running()
        silent = ", ".join(self._names[task] for task in sorted(waiting))
        raise self._lost(f"the sampler on {silent} did not answer")

    def _opened(self, data: bytes, task: int) -> Any:
        if isinstance(answer := agent.unpacked(data), JoulefrontError):
            raise JoulefrontError(f"{self._names[task]}: {answer}")
        return answer

    def _lines(self) -> Iterator[bytes]:
        assert self._srun.stdout
        while select.select([self._srun.stdout], [], [], _PATIENCE_S)[0]:
            if not (chunk := self._srun.stdout.read(2**16)):
                return
            *lines, self._unread = (self._unread + chunk).split(b"\n")
            yield from lines

    def close(self) -> None:
        """At the end of their input the agents restore their knobs and leave."""
        try:
            self._srun.communicate(timeout=30)
        except subprocess.TimeoutExpired:
            self._srun.terminate()
            self._srun.wait()


def _job_variables(job: Job, names: Sequence[str]) -> dict[str, str]:
    """An MPI's own launcher finds the nodes by these variables. Without them it uses one node."""
    slots = f"{job.cpus // len(job.nodes)}(x{len(names)})"
    facts = {
        ("JOB_ID", "JOBID"): job.job_id,
        ("JOB_NODELIST", "NODELIST"): ",".join(names),
        ("JOB_NUM_NODES", "NNODES"): str(len(names)),
        ("JOB_CPUS_PER_NODE", "TASKS_PER_NODE"): slots,
        ("OVERLAP",): "1",
    }
    return {f"SLURM_{name}": value for spellings, value in facts.items() for name in spellings}
