"""Slurm as a scheduler.

Reference: rules, Slurm jobs

With several `--profile` options, or a `--workflow-profile`, their `site.yaml` files are merged in
order. That of `profiles/default` counts only if you name no profile. Modules are loaded and a
command's variables are expanded on the login node. Secrets reach a job through its environment, and
are in no file of the results. Slurm's `MinJobAge` must be above 180 s, as it is by default.

A job asks for 1.3 times its longest estimate plus 2 minutes, within `max_walltime` and the site's
limits. A case fails if its warm-up and one launch do not fit in the longest job. Job names contain
`joulefront-` and a digest of the results folder's path, after any `--slurm-jobname-prefix`.

Under a `budget`, a job counts from its start to its end. An allocation with less than a minute left
gets no job. The winner's longer probe takes at most a fifth of the budget. Bags run last, and may
use what is left.

Inside your own allocation, every launch is offered all of the job's GPUs on its nodes, and uses the
first ones that it needs. If the nodes hold unequal numbers, the smallest counts.

Slurm's energy for each srun launch appears as the source `sacct`. It covers whole launches, so rank
on it with `region: launch`. It is flagged `short` under 300 s, and `inflated` with the `rapl`
plugin before Slurm 25.05. If joulefront's own sensors cover the same parts, it only checks them,
and a difference above 10% gives a warning.

Under srun, `cpu_mhz` and `gpu_mhz` become `--cpu-freq` and `--gpu-freq`. Slurm rounds these up and
may silently ignore them, so each node checks them during every launch. A setting with no effect is
dropped. From Slurm 26.05, an ignored GPU clock fails the case instead. Power caps, and clocks under
other launchers, need permission on the nodes.
"""

import math
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from joulefront.energy.knobs.control import commands
from joulefront.energy.sampler import SensorSettings
from joulefront.errors import BadInput, JoulefrontError
from joulefront.launch.command import Command
from joulefront.launch.node_group import Job, NodeGroup
from joulefront.machine.launchers import FAMILIES
from joulefront.schedulers.accounting import Accountant
from joulefront.schedulers.base import JobRequest, Pool, Scheduler, WallTime
from joulefront.schedulers.slurm import commands as slurm
from joulefront.schedulers.slurm import plugin, sacct, sbatch
from joulefront.schedulers.slurm.facts import survey
from joulefront.schedulers.slurm.job import SlurmJob, current_job
from joulefront.schedulers.slurm.nodes import SlurmNodes

_LONGEST_PREFIX = 50  # of a job name, in the plugin


class Slurm(Scheduler):
    serial_launcher = ("srun", "--mpi=none")  # the runner itself may not be on the node
    task_number = "$SLURM_PROCID"
    # With the key `mpi` the plugin leaves srun to us; being empty, it allows a job of one rank.
    # Without tasks_per_gpu=0, it would ask for every task once for each GPU.
    fixed_resources: ClassVar = {"mpi": "", "tasks_per_gpu": 0}
    resource_names = sbatch.RESOURCES
    cancel_command = "scancel"

    def survey(self) -> dict[str, Any]:
        return survey(self.site, self.submits)

    def pool(self, device: str) -> Pool:
        empty = {"title": "the cluster" if self.submits else "this allocation"}
        return Pool(**self.facts["pools"].get(device, empty))

    def place(self, device: str) -> str:
        asked, pool = self.site.partition(device), self.pool(device)
        share = f"{pool.cpus} CPUs" * pool.is_shared  # its cores are not those of a whole node
        parts = (self.facts["name"], pool.partition, asked.constraint, asked.gpu_type, share)
        return "/".join(filter(None, parts))

    def default_launcher(self, family: str | None) -> str | None:
        """Use srun where it can start the MPI: only a job step gets its own clock and energy."""
        name = next((each.srun_plugin for each in FAMILIES if each.family == family), None)
        return f"srun --mpi={name}" if name in slurm.mpi_plugins() else None

    @property
    def governor(self) -> str | None:
        return self.facts.get("governor")

    def script(self, command: Command, preparations: Sequence[str], wall: WallTime | None) -> str:
        layout = command.layout
        assert layout
        longest_s = self.pool(layout.device).longest_run_s or math.inf
        # Slurm should refuse a run that cannot fit, and not kill it near its end.
        minutes = wall and max(
            int(min(wall.wanted_s, longest_s) / 60), math.ceil(wall.needed_s / 60)
        )
        on_each_node = f"srun --ntasks={layout.nodes} --ntasks-per-node=1 sh -c"
        knobs = [f"{on_each_node} {shlex.quote(line)}" for line in commands(command.knobs)]
        options = self._options(JobRequest([layout], minutes))
        return sbatch.script(options, [*preparations, *knobs, str(command)])

    def array_script(self, elements: int, gpus: int, minutes: int, lines: Sequence[str]) -> str:
        """It names no account and no partition, which the user gives to sbatch."""
        gres, others = f"gpu:{gpus}" if gpus else None, ["--exclusive", f"--array=1-{elements}"]
        options = sbatch.Options(1, "", None, None, None, gres, None, others, minutes)
        return sbatch.script(options, ["JOULEFRONT_ELEMENT=$SLURM_ARRAY_TASK_ID", *lines])

    @classmethod
    def is_in_job(cls) -> bool:
        return "SLURM_JOB_ID" in os.environ and bool(shutil.which("squeue"))

    def current_job(self) -> SlurmJob:
        return current_job()

    def restore_environment(self) -> None:
        if path := self.facts["slurm_conf"]:
            os.environ.setdefault("SLURM_CONF", path)

    def hold(
        self, settings: SensorSettings, nodes: int | Sequence[str]
    ) -> AbstractContextManager[NodeGroup]:
        job = self.current_job()
        if isinstance(nodes, int):
            if len(job.nodes) < nodes:
                raise JoulefrontError(f"job {job.job_id} holds {len(job.nodes)} of {nodes} nodes")
            nodes = job.nodes[:nodes]
        return closing(SlurmNodes(job, nodes, settings))

    def provenance(self) -> dict[str, str]:
        return {"slurm_energy": self.facts["energy_plugin"] or "none"}

    def accountant(self, job: Job) -> Accountant | None:
        if not (gather_type := self.facts["energy_plugin"]):
            return None
        version = sacct.oldest_version(job.nodes) if "rapl" in gather_type else ""
        return Accountant(partial(sacct.step_energies, job, gather_type, version))

    def _options(self, request: JobRequest) -> sbatch.Options:
        return sbatch.options(self.site, self.pool(request.layouts[0].device), request)

    def resources(self, request: JobRequest) -> Mapping[str, object]:
        return self._options(request).resources(self.facts["has_accounting"])

    def try_request(self, request: JobRequest) -> None:
        arguments = self._options(request).arguments()
        try:
            slurm.ask("sbatch", "--test-only", *arguments, "--wrap=true")
        except slurm.SlurmError as error:
            raise BadInput(
                f"Slurm refuses a job with {shlex.join(arguments)}: {error}. "
                "Check the profile's site.yaml"
            ) from None

    def executor_settings(self, settings: Any, tag: str, folder: Path) -> Any:
        plugin.ignore_banners()
        prefix = "_".join(filter(None, [settings.jobname_prefix, tag]))[-_LONGEST_PREFIX:]
        logs = settings.logdir or folder / "slurm_logs"
        return replace(settings, jobname_prefix=prefix, logdir=logs)

    def unfinished_jobs(self, tag: str) -> list[str]:
        return slurm.own_jobs(tag)

    def cancel(self, ids: Sequence[str]) -> None:
        slurm.ask(self.cancel_command, *ids)
