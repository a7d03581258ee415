"""Today's layout, and the keys of a study that give the others to try.

Reference: rules, What tune varies

`joulefront tune` tries the layouts of `layout: auto`. A deadline adds a larger number of nodes:
four times yours, or 8 if that is more, as far as the partition allows.

In your current layout, a launcher without a count fills the node. A rank has one thread unless
something says otherwise, except that the threads of GROMACS and CP2K fill the node.

- For GROMACS with thread-MPI, `-nt` and `-ntomp` are varied, and the result shows one rank. If it
  has `-ntmpi` above 1, tune its command, since such a script is refused. A script keeps its CPUs,
  so no more threads than today's are tried.
- For LAMMPS without a package for threads, only the ranks are varied.
- For a Python or shell program with no launcher and no sign of MPI, only the threads are varied.

Your launcher is used with its other options. If you name none, or it belongs to another MPI,
joulefront uses that of the library which the program is linked with.
"""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from joulefront.cases.expansion.executables import INTERPRETER
from joulefront.cases.expansion.parallelism import parallelism
from joulefront.config.programs import Program
from joulefront.errors import BadInput
from joulefront.machine.layout import Layout
from joulefront.schedulers.base import Pool
from joulefront.tune import mpi_choice
from joulefront.tune.codes.base import RunFacts, ThreadRanks
from joulefront.tune.job import UserJob
from joulefront.tune.options import TuneOptions
from joulefront.tune.run_line import RunLine, literal
from joulefront.units import counted


@dataclass
class Layouts:
    today: Layout
    varied: str  # in words
    keys: dict[str, Any] = field(default_factory=dict)  # of the program, with `current`
    has_launcher: bool = True


def uses_gpus(job: UserJob, facts: RunFacts, options: TuneOptions) -> bool:
    if options.gpus is not None:
        return options.gpus > 0
    asked = job.stated.gpus_per_node or job.stated.gpus
    return bool(asked or (facts.uses_gpus and not job.script))


def with_parallelism(job: UserJob, facts: RunFacts) -> RunFacts:
    """The facts, with what the program's files and the user's launch say of ranks and threads."""
    words, script, launch = job.call.words, mpi_choice.own_script(job), job.launch
    found = shutil.which(words[0], path=job.call.variables.get("PATH"))
    run = list(map(literal, [found or "", *words[1:]]))
    kind = parallelism(Program(run=run), [{}]) if found else "hybrid"
    has_mpi, has_threads = kind in ("hybrid", "ranks"), kind in ("hybrid", "threads")
    is_interpreted = script or INTERPRETER.fullmatch(words[0].rpartition("/")[2])
    is_one_process = not launch.launcher or (job.script and job.stated.ranks == 1)
    if (is_interpreted or not found) and is_one_process:
        # Without a sign of MPI, more ranks would only be copies of the program.
        has_mpi = bool(mpi_choice.mpi_library(job) or (script and "mpi4py" in script[1]))
    has_mpi |= (job.stated.ranks or 1) > 1
    has_threads |= any(count.quantity == "threads" for count in launch.counts) and not found
    has_threads |= "{threads}" in launch.program_template.replace(launch.program, "")
    facts = replace(
        facts,
        uses_mpi=has_mpi if facts.uses_mpi is None else facts.uses_mpi,
        uses_threads=has_threads if facts.uses_threads is None else facts.uses_threads,
        takes_idle_cores=facts.takes_idle_cores or not (facts.code or launch.launcher),
    )
    if job.script and not launch.launcher and facts.uses_mpi:
        facts.uses_mpi = False
        facts.notes.append("Its line has no launcher. Put one in front, to have ranks tried too.")
    for count in launch.counts:
        why = f"`{count.text}` depends on their number"
        if count.quantity == "threads" and (count.offset or not count.can_vary):
            facts.keeps_threads = facts.keeps_threads or why
        elif not count.can_vary:
            facts.keeps_ranks = facts.keeps_ranks or why
            facts.keeps_ranks_per_node = (
                why if count.quantity == "nodes" else facts.keeps_ranks_per_node
            )
    return facts


def today(job: UserJob, facts: RunFacts, options: TuneOptions, pool: Pool, is_held: bool) -> Layout:
    """How the job runs as it is written. With `is_held`, the pool is the user's allocation."""
    given, cores, cpus = job.stated, pool.cores, pool.cpus
    threads = given.cpus_per_rank if facts.keeps_threads and facts.code == "namd" else None
    threads = threads or facts.threads or given.threads
    if facts.own_ranks and not facts.threads:  # it fills the CPUs that it is given
        threads = given.cpus_per_rank
    nodes, ranks = given.nodes, given.ranks
    if not ranks and given.ranks_per_node:
        ranks = given.ranks_per_node * (nodes or 1)
    elif not ranks:  # a launcher without a count starts a rank for each core
        nodes = nodes or (pool.nodes if is_held and job.launch.launcher else 1)
        ranks = nodes * max(cores // (given.cpus_per_rank or 1), 1) if job.launch.launcher else 1
    if not nodes:
        most = given.ranks_per_node or max(cpus // (threads or 1), 1)
        least = math.ceil(ranks / most) if pool.nodes > 1 else 1
        least = ranks // given.ranks_per_node if given.ranks_per_node else least
        nodes = next(count for count in range(max(least, 1), ranks + 1) if ranks % count == 0)
    if not threads and facts.uses_threads and facts.takes_idle_cores:
        threads = cpus * nodes // ranks
    if ranks % nodes:
        raise BadInput(
            f"{job.place}: {counted(ranks, 'rank')} cannot be spread evenly over {nodes} nodes, "
            "and only even layouts can be measured"
        )
    if facts.ranks and facts.ranks != ranks and job.launch.launcher:
        raise BadInput(
            f"{job.place}: it starts {counted(ranks, 'rank')}, but its input is for {facts.ranks}"
        )
    if facts.uses_mpi is False and ranks > 1:
        raise BadInput(
            f"{job.place}: {facts.title} does not use MPI when it is started so, and its "
            f"{ranks} ranks would be copies of one run"
        )
    ranks = facts.ranks or ranks
    gpus = given.gpus or math.ceil((given.gpus_per_node or 0) * nodes / ranks)
    gpus = (options.gpus or gpus or 1) if uses_gpus(job, facts, options) else 0
    return Layout(nodes, ranks, max(threads or 1, 1), gpus)


def node_counts(now: int, options: TuneOptions, pool: Pool) -> list[int]:
    """From a quarter to twice today's. A deadline may call for more."""
    if options.nodes:
        return sorted(options.nodes)
    counts = {math.ceil(now / 4), math.ceil(now / 2), now, 2 * now}
    counts |= {4 * now, max(4 * now, 8)} if options.deadline else set()
    return sorted({min(count, max(pool.nodes, now)) for count in counts})


def layouts(
    job: UserJob, facts: RunFacts, options: TuneOptions, pool: Pool, now: Layout, line: RunLine
) -> Layouts:
    """It also puts the factors into `line`, where the command holds a count."""
    if facts.own_ranks:
        limited = replace(pool, cpus=now.threads, cores=now.threads) if job.script else pool
        found = _of_thread_ranks(facts, facts.own_ranks, limited, now, line)
    else:
        if facts.keeps_threads:
            line.keep_threads()
        nodes = node_counts(now.nodes, options, pool)
        found = _of_ranks(facts, pool, now, nodes) if facts.uses_mpi else _of_threads(facts, now)
        is_unbound = not job.launch.launcher and now.threads > 1
        if bind := "none" if is_unbound else job.stated.bind:
            found.keys["current"]["bind"] = bind
    clocks = {name: getattr(job.stated, name) for name in ("cpu_mhz", "gpu_mhz")}
    if (clocks := {name: mhz for name, mhz in clocks.items() if mhz}) and pool.partition:
        found.keys["knobs"] = {name: [mhz] for name, mhz in clocks.items()}
        found.keys["current"] |= clocks
    if now.gpus:
        found.keys["gpus"] = now.gpus
    shares_gpus = now.gpus * now.ranks_per_node > (job.stated.gpus_per_node or math.inf)
    if shares_gpus and job.stated.gpus_per_node != pool.gpus:
        raise BadInput(
            f"{job.place}: its ranks share {job.stated.gpus_per_node} of a node's {pool.gpus} "
            "GPUs. Ranks can be measured with GPUs of their own, or sharing all of a node's"
        )
    if now.cpus_per_node > pool.cpus or 0 < pool.gpus < now.gpus * now.ranks_per_node:
        found.keys["oversubscribe"] = True
    return found


def _of_threads(facts: RunFacts, now: Layout) -> Layouts:
    current = {"threads": now.threads}
    if facts.uses_threads and not facts.keeps_threads:
        keys = {"layout": "threads", "current": current}
        return Layouts(now, "threads and binding, in one process", keys, has_launcher=False)
    why = facts.keeps_threads or "it uses neither MPI nor threads"
    return Layouts(now, f"nothing, since {why}", current | {"current": current}, has_launcher=False)


def _of_ranks(facts: RunFacts, pool: Pool, now: Layout, nodes: Sequence[int]) -> Layouts:
    keys: dict[str, Any]
    binds = ["compact", "spread"]
    if facts.keeps_ranks:
        cpus = now.ranks * now.threads
        fit = [n for n in nodes if now.ranks % n == 0 and cpus <= n * pool.cores]
        nodes = sorted({now.nodes, *([] if facts.keeps_ranks_per_node else fit)})
        keys = {"ranks": now.ranks, "threads": now.threads}
        keys |= {"bind": binds} if cpus < nodes[-1] * pool.cores else {}
        varied = f"where its {counted(now.ranks, 'rank')} run; they stay, since {facts.keeps_ranks}"
    elif facts.keeps_ranks_per_node:
        ladder = {"start": 1, "max_nodes": nodes[-1], "ranks_per_node": now.ranks_per_node}
        keys, nodes = {"scaling": ladder, "threads": now.threads, "search": "guided"}, []
        varied = f"the nodes only, since {facts.keeps_ranks_per_node}"
    elif facts.keeps_threads:
        full = max(pool.gpus // now.gpus if now.gpus else pool.cores // now.threads, 1)
        ranks = {count * each for count in nodes for each in (full, max(full // 2, 1))}
        keys = {"ranks": sorted(ranks), "threads": now.threads}
        varied = f"ranks; the threads stay, since {facts.keeps_threads}"
    elif facts.uses_threads:
        keys, varied = {"layout": "hybrid"}, "ranks, threads and binding"
    else:
        keys, varied = {"layout": "ranks"}, "ranks and binding"
    if nodes and list(nodes) != [1]:
        keys["nodes"] = list(nodes)
        varied = f"{', '.join(map(str, nodes))} nodes; {varied}"
    current = {"nodes": now.nodes, "ranks": now.ranks, "threads": now.threads}
    return Layouts(now, varied, keys | {"current": current})


def _of_thread_ranks(
    facts: RunFacts, own: ThreadRanks, pool: Pool, now: Layout, line: RunLine
) -> Layouts:
    """One process whose threads are its ranks. OpenMP's binding would put them all on one core."""
    line.keep_counts()
    line.prefix = ["env", "-u", "OMP_NUM_THREADS"]  # it would be taken for each rank's threads
    if not line.can_replace(own.words) or "-ntomp_pme" in line.job.call.words:
        keys: dict[str, Any] = {"threads": now.threads, "current": {"threads": now.threads}}
        return Layouts(now, "nothing, since the command fixes its threads", keys, False)
    for index in own.words:
        line.replace(index, "")
    totals = {now.threads, pool.cpus, pool.cores, pool.cores // 2, pool.cores // 4} - {0}
    if facts.keeps_ranks or now.gpus:
        ranks = own.ranks or 1
        totals = {max(total // ranks, 1) * ranks for total in totals}
        line.suffix = ["-nt", "{threads}", *["-ntmpi", str(own.ranks)] * bool(own.ranks)]
        keys = {"threads": sorted(totals), "current": {"threads": now.threads}}
        return Layouts(now, "its threads (-nt)", keys, has_launcher=False)
    width = own.threads or (now.threads // own.ranks if own.ranks else 0)
    common = math.gcd(*(total for total in totals if total > 1))
    widths = {0, 1, *(each for each in (2, 4, 8) if common % each == 0 and 1 not in totals)}
    line.suffix = ["-nt", "{threads}", "-ntomp", "{ntomp}"]
    keys = {"threads": sorted(totals), "alternatives": {"ntomp": sorted(widths)}}
    keys["current"] = {"threads": now.threads, "ntomp": width}
    return Layouts(now, "its threads in all (-nt) and for each rank (-ntomp)", keys, False)
