"""The facts of a cluster that a study depends on, gathered once on the login node."""

import os
import re
import sys
from dataclasses import asdict, replace
from typing import Any

from joulefront.config.reading import Mistake
from joulefront.config.site import Site
from joulefront.errors import suggestion
from joulefront.launch.node_group import Job
from joulefront.schedulers.base import Pool
from joulefront.schedulers.slurm import commands as slurm
from joulefront.schedulers.slurm.job import current_job
from joulefront.schedulers.slurm.sacct import plugins_of

DEVICES = ("cpu", "gpu")
_LONGEST_POLL_S = 180  # of the Slurm plugin


def survey(site: Site, submits: bool) -> dict[str, Any]:
    members, settings = slurm.members(), slurm.settings()
    name = settings.get("ClusterName", "")
    has_accounting = settings.get("AccountingStorageType", "").endswith("slurmdbd")
    accounts = slurm.accounts() if has_accounting and submits else ([], None)
    job = None if submits else current_job()
    pools = {}
    for device in DEVICES:
        if job:
            pool = _held_pool(job, device, members)
        else:
            pool = _pool(name, site, device, members, _account(site, device, *accounts))
        if pool:
            pools[device] = asdict(pool)
    if submits and int(settings.get("MinJobAge", "0").split()[0]) in range(1, _LONGEST_POLL_S):
        print(
            "warning: this cluster forgets a job soon after its end, so Snakemake may wait for one "
            "for ever. If it does, set `slurm-status-command: sacct` in the profile",
            file=sys.stderr,
        )
    plugin = plugins_of(settings.get("AcctGatherEnergyType", ""))
    return {
        "name": name,
        "pools": pools,  # by device; there is none for GPUs where the cluster has none
        "has_accounting": has_accounting,
        "energy_plugin": plugin if has_accounting else "",  # empty if no energy is accounted
        "governor": _governor(settings.get("CpuFreqGovernors", "")),
        "slurm_conf": os.environ.get("SLURM_CONF"),
    }


def _governor(allowed: str) -> str | None:
    """From 23.11 a single clock implies UserSpace. Where that is forbidden, a range needs this."""
    names = allowed.split(",")
    if "UserSpace" in names or not re.fullmatch(r"[\w,]+", allowed):
        return None
    return "Performance" if "Performance" in names else names[0]


def _account(site: Site, device: str, known: list[str], default: str | None) -> str | None:
    own = site.partition(device).account
    account = own or site.account
    if account and known and account.lower() not in known:
        keys = ("partitions", device, "account") if own else ("account",)
        raise Mistake(keys, f"you have no Slurm account '{account}'; {suggestion(account, known)}")
    return account or default


def _pool(
    cluster: str, site: Site, device: str, members: list[slurm.Member], account: str | None
) -> Pool | None:
    asked, keys = site.partition(device), ("partitions", device)
    names = dict.fromkeys(member.partition for member in members)
    if asked.name and asked.name not in names:
        hint = suggestion(asked.name, names)
        raise Mistake(keys, f"the cluster has no partition '{asked.name}'; {hint}")
    # Only a plain list of features is understood here; `sbatch --test-only` checks the rest.
    plain = re.fullmatch(r"[\w.&,-]+", asked.constraint or "")
    features = set(re.split("[&,]", plain[0])) if plain else set()
    fit = [
        member
        for member in members
        if asked.name in (None, member.partition)
        and features <= set(member.features)
        and (device == "cpu" or member.shape(asked.gpu_type).gpus)
    ]
    if not fit:
        if device == "gpu" and not asked.model_fields_set:
            return None
        wanted = [asked.constraint, "GPUs" * (device == "gpu"), asked.gpu_type]
        where = f"partition '{asked.name}'" if asked.name else "the cluster"
        raise Mistake(keys, f"no node of {where} has {' and '.join(filter(None, wanted))}")
    first = next((member for member in fit if member.is_default), fit[0])
    shapes = {m.name: m.shape(asked.gpu_type) for m in fit if m.partition == first.partition}
    shape = slurm.commonest(list(shapes.values()))
    cpus = shape.cpus - slurm.reserved_cpus(next(n for n in shapes if shapes[n] == shape))
    own_s = slurm.wall_limit_s(cluster, first.partition, account, asked.qos)
    return Pool(
        title=f"partition '{first.partition}'",
        partition=first.partition,
        account=account,
        nodes=int(min(sum(each.cpus >= shape.cpus for each in shapes.values()), first.most_nodes)),
        longest_s=min(filter(None, [first.longest_s, site.max_walltime, own_s]), default=None),
        longest_run_s=min(filter(None, [first.longest_s, own_s]), default=None),
        cpus=cpus,
        cores=cpus * shape.cores // shape.cpus,
        gpus=shape.gpus,
        sockets=next(m.sockets for m in fit if m.shape(asked.gpu_type) == shape),
    )


def _held_pool(job: Job, device: str, members: list[slurm.Member]) -> Pool | None:
    if not job.running:
        raise slurm.SlurmError(f"job {job.job_id} is not running; unset SLURM_JOB_ID")
    nodes = len(job.nodes)
    shape = min(member.shape() for member in members if member.name in job.nodes)
    cpus, gpus = min(shape.cpus, job.cpus // nodes), min(map(job.gpus_on, job.nodes))
    if device == "gpu" and not gpus:
        return None
    cores = max(cpus * shape.cores // shape.cpus, 1)
    is_shared = cpus < shape.cpus - slurm.reserved_cpus(job.nodes[0])
    sockets = 1 if is_shared else min(m.sockets for m in members if m.name in job.nodes)
    pool = Pool("this allocation", nodes, cpus, cores, gpus, sockets)
    return replace(pool, partition=job.partition, is_shared=is_shared)
