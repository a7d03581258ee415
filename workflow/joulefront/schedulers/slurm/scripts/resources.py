"""Edits to the options that sbatch and srun share: GPUs, memory, and tasks by socket or GPU."""

import math
import re
from collections.abc import Iterator, Sequence

from joulefront.schedulers.batch_script import StatedLayout
from joulefront.schedulers.slurm.scripts import amounts
from joulefront.schedulers.slurm.scripts.change import NewLayout
from joulefront.schedulers.slurm.scripts.options import GPU_COUNTS, MEMORY, ParsedOption, last
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextEdit
from joulefront.schedulers.slurm.scripts.words import ShellWord

# An option with its new value, or with None if it must go.
Revision = tuple[ParsedOption, list[TextEdit] | None]


def set_to(value: ShellWord, new: object) -> list[TextEdit]:
    """The edits that give a word a new value. Quotes around a literal one stay."""
    if value.text == str(new):
        return []
    spans, written = value.spans(), value.literal_span()
    if written and spans and spans[0].start <= written.start < spans[-1].end:
        return [TextEdit(*written, str(new))]
    return value.replaced(str(new))


def _gpus(
    options: Sequence[ParsedOption], new: NewLayout, source: ScriptText
) -> Iterator[Revision]:
    on_node, layout = new.gpus_per_node, new.layout
    are_shared = on_node < layout.gpus * new.per_node
    numbers = {"gres": on_node, "gpus-per-node": on_node, "gpus": on_node * layout.nodes}
    numbers["gpus-per-task"] = 0 if are_shared else layout.gpus
    if layout.nodes > 1 and on_node < (new.change.node_gpus or 0):
        numbers["gpus"] = 0  # Slurm could deal a total out unevenly, and ranks would share a card
    for option in filter(None, (last(options, name) for name in sorted(GPU_COUNTS))):
        request, number = amounts.gpu_request(option, source), numbers.get(option.name, 0)
        if request is None or (option.name == "gpus-per-socket" and new.keeps_node):
            continue
        if number and request.amount.spans():
            yield option, set_to(request.amount, number)
        elif number:
            yield option, set_to(request.entry, request.entry.text + f":{number}" * (number > 1))
        elif others := re.sub(f",?{re.escape(request.entry.text)}", "", option.value.text):
            yield option, set_to(option.value, others.lstrip(","))
        else:
            yield option, None


def _memory(
    options: Sequence[ParsedOption], old: StatedLayout, new: NewLayout, source: ScriptText
) -> Iterator[Revision]:
    """The job keeps at least the memory that it had in all, as far as its nodes have that."""
    old_cpus = (old.ranks or old.nodes or 1) * (old.cpus_per_rank or 1)
    old_gpus = (old.gpus_per_node or 0) * (old.nodes or 0) or (old.gpus or 0) * (old.ranks or 0)
    shares = {  # how many there were in all, and how many a node has now
        "mem": (old.nodes or 1, 1),
        "mem-per-cpu": (old_cpus, new.per_node * new.cpus),
        "mem-per-gpu": (old_gpus, new.gpus_per_node),
    }
    for option in filter(None, (last(options, name) for name in sorted(MEMORY))):
        were, on_node = shares[option.name]
        if not on_node:
            raise source.refusal(option.start, f"`{option.shown}` has no meaning without GPUs")
        if not option.value.is_known:
            continue
        had = amounts.megabytes(option, source)
        mb = max(had, math.ceil(had * were / (on_node * new.layout.nodes)))
        if new.change.node_memory_mb:
            mb = min(mb, new.change.node_memory_mb // on_node)
        if mb != had:
            yield option, set_to(option.value, amounts.spelled_memory(mb, option.value.text))


def _shares(
    options: Sequence[ParsedOption], old: StatedLayout, new: NewLayout
) -> Iterator[Revision]:
    """Options that count by socket or GPU stay if a whole number says the same as the layout."""
    gpus, was = new.gpus_per_node, old.ranks_per_node
    for option in options:
        number = option.value.number or 0
        if option.name == "ntasks-per-socket":
            above, below = number * new.per_node, was
        elif option.name == "ntasks-per-gpu":
            above, below = 0, 0  # Slurm does not take it together with --ntasks-per-node
        elif option.name == "cpus-per-gpu":
            above, below = 0, 0  # nor this with --cpus-per-task
        elif option.name in ("pernode", "cores-per-socket", "extra-node-info"):
            above, below = 0, 0
        else:
            continue
        if new.keeps_node and gpus == (old.gpus_per_node or 0) and "gpu" not in option.name:
            continue
        fits = above and below and above % below == 0
        yield option, set_to(option.value, above // below) if fits and below else None


def revisions(
    options: Sequence[ParsedOption], old: StatedLayout, new: NewLayout, source: ScriptText
) -> list[Revision]:
    if option := last(options, "tres-per-task"):
        cause = f"`{option.shown}` cannot be changed. Use --cpus-per-task and --gpus-per-task"
        raise source.refusal(option.start, cause)
    return [
        *_gpus(options, new, source),
        *_memory(options, old, new, source),
        *_shares(options, old, new),
    ]
