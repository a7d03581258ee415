"""Works out the layout of a job from its directives, and of a launch from that and its options."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from joulefront.schedulers.batch_script import StatedLayout
from joulefront.schedulers.slurm.scripts.amounts import gpu_request
from joulefront.schedulers.slurm.scripts.expansion import ShellVariable
from joulefront.schedulers.slurm.scripts.launchers import ScriptCommand
from joulefront.schedulers.slurm.scripts.options import BINDING, GPU_COUNTS, ParsedOption, last
from joulefront.schedulers.slurm.scripts.source import ScriptText
from joulefront.schedulers.slurm.scripts.words import ShellWord, computed, unknown

# The variables that stand for an option of the launcher.
SRUN_VARIABLES = {
    "SRUN_CPUS_PER_TASK": "cpus-per-task",
    "SLURM_CPU_BIND": "cpu-bind",
    "SLURM_HINT": "hint",
    "SLURM_DISTRIBUTION": "distribution",
    "SLURM_CPU_FREQ_REQ": "cpu-freq",
}


def count(options: Sequence[ParsedOption], name: str, source: ScriptText) -> int | None:
    if not (option := last(options, name)) or not option.value.is_known:
        return None
    text = option.value.text
    if name == "nodes" and (found := re.fullmatch(r"(\d+)[-,](\d+)([,:]\d+)*", text)):
        return int(found[1]) if found[1] == found[2] and not found[3] else None
    if not option.value.number:
        raise source.refusal(option.start, f"`{option.shown}` needs a whole number above 0")
    return option.value.number


def launch_options(command: ScriptCommand) -> list[ParsedOption]:
    """The launcher's options, with those that variables and `--map-by` stand for."""
    implied = [
        ParsedOption(name, (value,), value)
        for variable, name in SRUN_VARIABLES.items()
        if command.is_srun and (value := command.variable(variable))
    ]
    if mapping := command.get("map-by"):
        parts = {
            "ntasks-per-node": r"ppr:([^:]+):node",
            "ntasks-per-socket": r"ppr:([^:]+):(?!node)",
            "cpus-per-task": r":pe=([^:,]+)",
        }
        for name, pattern in parts.items():
            if found := re.search(pattern, mapping.value.text, re.IGNORECASE):
                implied.append(
                    ParsedOption(name, mapping.words, mapping.value.part(*found.span(1)))
                )
    return [*implied, *command.options]


def _gpus(options: Sequence[ParsedOption], source: ScriptText) -> dict[str, int | None]:
    """The numbers of GPUs that the options ask for, by the option's name."""
    stated = (last(options, name) for name in sorted(GPU_COUNTS | {"tres-per-task"}))
    found = {each.name: gpu_request(each, source) for each in stated if each}
    same = {"gres": "gpus-per-node", "tres-per-task": "gpus-per-task"}
    return {same.get(name, name): each.amount.number for name, each in found.items() if each}


def _with_gpus(
    layout: StatedLayout, options: Sequence[ParsedOption], source: ScriptText
) -> StatedLayout:
    asked = _gpus(options, source)
    nodes, ranks, per_node = layout.nodes, layout.ranks, layout.ranks_per_node
    sharing = count(options, "ntasks-per-gpu", source)
    if not sharing and all(number == 0 for number in asked.values()):
        return layout
    on_node, total, each = (asked.get(f"gpus{per}") for per in ("-per-node", "", "-per-task"))
    if not on_node and total and nodes:
        on_node = math.ceil(total / nodes)
    if not on_node and per_node and (each or sharing):
        on_node = each * per_node if each else math.ceil(per_node / (sharing or 1))
    if not each and on_node and per_node:
        each = math.ceil(on_node / per_node)
    elif not each and total and ranks:
        each = math.ceil(total / ranks)
    elif not each and (sharing or 1 in (on_node, total)):
        each = 1
    return replace(layout, gpus=each, gpus_per_node=on_node)


def _completed(nodes: int | None, ranks: int | None, per_node: int | None) -> StatedLayout:
    if ranks and nodes:
        nodes = min(nodes, ranks)
    elif ranks and (per_node or ranks == 1):
        nodes = math.ceil(ranks / (per_node or 1))
    elif nodes and per_node:
        ranks = nodes * per_node
    if ranks and nodes and not (per_node and ranks % nodes):
        per_node = math.ceil(ranks / nodes)
    return StatedLayout(nodes, ranks, per_node)


def _hosts(option: ParsedOption | None) -> int | None:
    """The number of nodes in a list such as `n[01-03,07],gpu1`."""
    if not option or re.search(r"[/\0]", option.value.text):
        return None
    total = 0
    for name in dict.fromkeys(re.findall(r"(?:[^,\[]|\[[^\]]*\])+", option.value.text)):
        sizes = (
            sum(
                int(high or low) - int(low) + 1
                for low, high in re.findall(r"(\d+)(?:-(\d+))?", each)
            )
            for each in re.findall(r"\[([^\]]*)\]", name)
        )
        total += math.prod(sizes)
    return total


def job_layout(options: Sequence[ParsedOption], source: ScriptText) -> StatedLayout:
    """What the directives allocate. `ranks` is None unless they state the tasks."""
    nodes, ranks, per_node, cpus, sharing, per_socket, sockets = (
        count(options, name, source)
        for name in (
            *("nodes", "ntasks", "ntasks-per-node", "cpus-per-task"),
            *("ntasks-per-gpu", "ntasks-per-socket", "sockets-per-node"),
        )
    )
    gpus = _gpus(options, source)
    total, on_node, each = (gpus.get(f"gpus{per}") for per in ("", "-per-node", "-per-task"))
    if per_socket and sockets:
        per_node = per_node or per_socket * sockets
    if sharing and on_node:
        per_node = per_node or sharing * on_node
    if total and not ranks and not per_node and (sharing or each):
        ranks = total * sharing if sharing else total // (each or 1)
    if not last(options, "nodes"):
        if total and on_node:
            nodes = math.ceil(total / on_node)
        elif total == 1 or not (ranks or total):
            nodes = _hosts(last(options, "nodelist")) or 1
    layout = _with_gpus(_completed(nodes, ranks, per_node), options, source)
    if tres := last(options, "tres-per-task"):
        cpus = int(found[1]) if (found := re.search(r"cpu[=:](\d+)", tres.value.text)) else cpus
    per_gpu = count(options, "cpus-per-gpu", source)
    if per_gpu and layout.gpus_per_node and not cpus:
        cpus = per_gpu * layout.gpus_per_node // (layout.ranks_per_node or 1)
    return replace(layout, cpus_per_rank=cpus)


def job_variables(options: Sequence[ParsedOption], job: StatedLayout) -> dict[str, ShellVariable]:
    """The variables in which Slurm tells the script its layout. It sets some only if asked."""

    def is_asked(*names: str) -> bool:
        return any(last(options, name) for name in names)

    has_tasks = is_asked("ntasks", "ntasks-per-node", "ntasks-per-gpu")
    variables = {}
    for names, number, is_set in (
        ("NNODES JOB_NUM_NODES", job.nodes, True),
        ("NTASKS NPROCS", job.ranks if has_tasks else None, True),
        ("NTASKS_PER_NODE", job.ranks_per_node, is_asked("ntasks-per-node")),
        ("CPUS_PER_TASK", job.cpus_per_rank, is_asked("cpus-per-task", "tres-per-task")),
        ("CPUS_ON_NODE JOB_CPUS_PER_NODE TASKS_PER_NODE", None, True),
    ):
        for name in (f"SLURM_{each}" for each in names.split()):
            value = computed(str(number)) if number else unknown(f"${{{name}}}")
            variables[name] = ShellVariable((value,) if is_set else (), True, is_layout=True)
    return variables


def _binding(options: Sequence[ParsedOption], is_wide: bool) -> str | None:
    stated = {each.name: each.value.text.lower() for each in options if each.name in BINDING}
    unit = stated.get("bind-to") or stated.get("cpu-bind") or ""
    unit = re.sub(r"^(v|verbose|q|quiet)(,|$)|,(v|verbose|q|quiet)$|:.*", "", unit)
    unit = next((name[8:] for name in stated if name.startswith("bind-to-")), unit)
    one_thread = stated.get("hint") == "nomultithread" or stated.get("threads-per-core") == "1"
    if unit in ("none", "no"):
        return "none"
    is_plain = unit in ("", "core", "cores", "depth", "thread", "threads", "hwthread")
    if not is_plain or stated.keys() & {"rankfile", "cpu-set", "cpu-list", "binding"}:
        return "custom"
    uses_smt = not one_thread and ("thread" in unit or stated.get("hint") == "multithread")
    if not (unit or one_thread or uses_smt or ":pe=" in stated.get("map-by", "")):
        return None
    is_spread = is_wide or re.search(r"socket|package|numa|l3", stated.get("map-by", ""))
    return ("spread" if is_spread else "compact") + "-smt" * uses_smt


def _clock(options: Sequence[ParsedOption], name: str, per_mhz: int) -> float | None:
    option = last(options, name)
    parts = option.value.text.split(",") if option else []
    clock = ",".join(part for part in parts if part not in ("memory=high", "verbose"))
    found = re.fullmatch(r"(?:graphics=)?(\d+)(?:-\1)?(?::\w+)?", clock)
    return int(found[1]) / per_mhz if found else None


def untold_ranks(command: ScriptCommand) -> ParsedOption | None:
    """The launcher's count, if it cannot be told and comes from neither the job nor the node."""
    option = command.get("ntasks")
    if not option or option.value.is_known or option.value.uses:
        return None
    return None if re.fullmatch(r"(\$\(|`)nproc( --all)?[)`]", option.value.shown) else option


def _processes(
    command: ScriptCommand,
    directives: Sequence[ParsedOption],
    job: StatedLayout,
    source: ScriptText,
) -> StatedLayout:
    if command.launcher is None:
        return StatedLayout(1, 1, 1)
    options = launch_options(command)
    nodes, ranks, per_node = (
        count(options, name, source) for name in ("nodes", "ntasks", "ntasks-per-node")
    )
    nodes = nodes or _hosts(last(options, "nodelist"))
    per_node = 1 if last(options, "pernode") else per_node
    if last(options, "ntasks"):
        ranks = job.ranks if untold_ranks(command) else ranks
        if ranks and not nodes and (per_node or not command.is_srun) and job.nodes:
            slots = per_node or job.ranks_per_node  # mpirun fills one node after another
            nodes = min(job.nodes, math.ceil(ranks / slots)) if slots else None
        if not ranks:
            return StatedLayout(nodes or job.nodes, None, per_node)
        return _completed(nodes or job.nodes, ranks, per_node or job.ranks_per_node)
    if per_node:
        takes_all = command.is_srun and not nodes and last(directives, "ntasks")
        return _completed(nodes or job.nodes, job.ranks if takes_all else None, per_node)
    if last(options, "ntasks-per-node") or last(options, "ntasks-per-socket"):
        return StatedLayout(nodes or job.nodes)
    if nodes and nodes != job.nodes and not last(directives, "ntasks"):
        return _completed(nodes, None, job.ranks_per_node or (1 if command.is_srun else None))
    if job.ranks or job.ranks_per_node:
        return _completed(nodes or job.nodes, job.ranks, job.ranks_per_node)
    # Nothing states the tasks. srun starts one on each node, and mpirun one for each slot.
    has_cpus = job.cpus_per_rank or last(options, "cpus-per-task")
    fills_node = last(directives, "exclusive") and (has_cpus or not command.is_srun)
    by_hardware = any(last(directives, f"ntasks-per-{unit}") for unit in ("socket", "core"))
    if fills_node or by_hardware or not (directives or command.is_srun):
        return StatedLayout(nodes or job.nodes)
    return _completed(nodes or job.nodes, None, 1)


def launch_layout(
    command: ScriptCommand,
    directives: Sequence[ParsedOption],
    job: StatedLayout,
    stated_threads: ShellWord | None,
    source: ScriptText,
) -> StatedLayout:
    """The layout of a launch in a job. `stated_threads` is what the program is told."""
    own = launch_options(command)
    options = [*directives, *own]
    layout = _processes(command, directives, job, source)
    layout = _with_gpus(layout, own if _gpus(own, source) else directives, source)
    if layout.gpus is None and job.gpus_per_node and layout.ranks_per_node:
        layout = replace(layout, gpus=math.ceil(job.gpus_per_node / layout.ranks_per_node))
    has_own_cpus = last(own, "cpus-per-task")
    cpus = count(own, "cpus-per-task", source) if has_own_cpus else job.cpus_per_rank
    if stated_threads:
        threads = stated_threads.number
    elif cpus or has_own_cpus:
        threads = cpus
    else:  # a program that starts by itself may use all the CPUs of the job
        has_one_cpu = directives and not last(directives, "exclusive") and (job.ranks or 1) == 1
        threads = 1 if command.launcher or has_one_cpu else None
    return replace(
        layout,
        threads=threads,
        cpus_per_rank=cpus,
        bind=_binding(
            options if command.is_srun else own, bool(cpus and threads and cpus > threads)
        ),
        cpu_mhz=_clock(options, "cpu-freq", 1000),
        gpu_mhz=_clock(options, "gpu-freq", 1),
    )
