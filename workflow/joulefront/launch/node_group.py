"""The stations of all the nodes that a launch runs on."""

import os
import select
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from joulefront.energy.account import Energy
from joulefront.energy.sampler import SensorSettings
from joulefront.energy.trace import Trace
from joulefront.errors import JoulefrontError
from joulefront.launch.command import Command
from joulefront.launch.node_monitor import Description, NodeMonitor, Order, Report
from joulefront.schedulers.slurm import agent
from joulefront.schedulers.slurm import commands as slurm
from joulefront.store.profile import Ceiling

_PATIENCE_S = 300  # Python may start slowly from a busy shared file system
_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTER_NAME", "SLURM_JWT", "SLURM_MPI_TYPE")


class NodeGroup(ABC):
    job: slurm.Job | None = None

    @abstractmethod
    def _call(self, method: str, *arguments: object) -> list[Any]:
        """The answer of every station."""

    @cached_property
    def nodes(self) -> list[Description]:
        return self._call("describe")

    def idle(self, seconds: float) -> list[Energy]:
        return [row for rows in self._call("idle", seconds) for row in rows]

    def begin(self, order: Order) -> dict[str, float]:
        """How far each host's clock is ahead of ours, beyond what the delay could explain."""
        sent = time.time()
        times = self._call("begin", order)
        received = time.time()
        return {
            node.host: max(now - received, 0) + min(now - sent, 0)
            for node, now in zip(self.nodes, times, strict=True)
        }

    def traces_so_far(self) -> list[Trace]:
        return self._call("trace_so_far")

    def end(self) -> list[Report]:
        return self._call("end")

    def ceilings(self, threads: int) -> list[Ceiling]:
        return list(filter(None, self._call("ceiling", threads)))

    def placed(self, command: Command) -> tuple[list[str], dict[str, str]]:
        """The launcher and the environment that start the command on these nodes."""
        return list(command.launcher), command.environment()

    def require_running(self) -> None:  # noqa: B027
        """Raises if the nodes are being taken away, which is no failure of the program."""


class LocalNode(NodeGroup):
    def __init__(self, monitor: NodeMonitor) -> None:
        self._monitor = monitor

    def _call(self, method: str, *arguments: object) -> list[Any]:
        return [getattr(self._monitor, method)(*arguments)]


class SlurmNodes(NodeGroup):
    """One step for the whole job, beside which the launches overlap."""

    def __init__(self, job: slurm.Job, nodes: int, settings: SensorSettings) -> None:
        self.job, self._names = job, job.nodes[:nodes]
        self._variables = _job_variables(job, self._names)
        self._step = ["--quiet", "--overlap", f"--nodelist={','.join(self._names)}"]
        tasks = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", "--mem=0"]
        plainly = ["--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=1", "--input=all"]
        self._srun = subprocess.Popen(
            ["srun", *self._step, *tasks, *plainly, sys.executable, "-m", agent.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=self._in_job(dict(os.environ)),
            start_new_session=True,  # at Ctrl-C we end it ourselves, after the launch
        )
        self._unread = b""
        self._send(settings)

    def _in_job(self, environment: dict[str, str]) -> dict[str, str]:
        """What was inherited describes another step, or the whole job, and would overrule ours."""
        return {
            name: value
            for name, value in environment.items()
            if name in _KEPT_VARIABLES
            or not name.startswith(("SLURM_", "SRUN_", "PMI_", "PMIX_RANK"))
        } | self._variables

    def placed(self, command: Command) -> tuple[list[str], dict[str, str]]:
        environment = self._in_job(command.environment()) | command.variables
        return [*command.launcher, *(self._step if command.is_step else [])], environment

    def require_running(self) -> None:
        if not slurm.current_job().running:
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
            prefix, *fields = line.split() or [b""]
            if prefix != agent.PREFIX:  # a site's prolog may print too
                continue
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


def _job_variables(job: slurm.Job, names: list[str]) -> dict[str, str]:
    """By these an MPI's own launcher finds the nodes; without them it stays on one."""
    slots = f"{job.cpus // len(job.nodes)}(x{len(names)})"
    facts = {
        ("JOB_ID", "JOBID"): job.job_id,
        ("JOB_NODELIST", "NODELIST"): ",".join(names),
        ("JOB_NUM_NODES", "NNODES"): str(len(names)),
        ("JOB_CPUS_PER_NODE", "TASKS_PER_NODE"): slots,
        ("OVERLAP",): "1",
    }
    return {f"SLURM_{name}": value for spellings, value in facts.items() for name in spellings}


@contextmanager
def gathered(settings: SensorSettings, job_nodes: int | None = None) -> Iterator[NodeGroup]:
    """The crew of so many nodes of the present Slurm job, or else of this computer."""
    if job_nodes is None:
        with NodeMonitor(settings) as monitor:
            yield LocalNode(monitor)
        return
    job = slurm.current_job()
    if len(job.nodes) < job_nodes:
        raise JoulefrontError(f"job {job.job_id} holds {len(job.nodes)} of {job_nodes} nodes")
    agents = SlurmNodes(job, job_nodes, settings)
    try:
        yield agents
    finally:
        agents.close()
