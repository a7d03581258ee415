"""The edits that make a script's directives ask for a new layout and wall time."""

from joulefront.schedulers.slurm.scripts import amounts
from joulefront.schedulers.slurm.scripts.analysis import ScriptAnalysis
from joulefront.schedulers.slurm.scripts.change import NewLayout
from joulefront.schedulers.slurm.scripts.directives import Directives
from joulefront.schedulers.slurm.scripts.options import CLOCKS, GPU_COUNTS, last
from joulefront.schedulers.slurm.scripts.resources import revisions, set_to
from joulefront.schedulers.slurm.scripts.source import TextEdit


def _layout(analysis: ScriptAnalysis, new: NewLayout) -> list[TextEdit]:
    directives, source, layout = analysis.directives, analysis.source, new.layout
    counts = new.counts()
    edits = [
        edit
        for name, number in counts.items()
        if (option := directives.get(name))
        for edit in set_to(option.value, number)
    ]
    gone = set()
    for option, revised in revisions(directives.options, analysis.job, new, source):
        edits += directives.removal(option.name) if revised is None else revised
        gone |= {option.name} if revised is None else set()
    needed = {
        "nodes": layout.ranks > 1,
        "ntasks": layout.ranks % layout.nodes > 0,
        "ntasks-per-node": layout.nodes > 1 or (layout.ranks > 1 and not directives.get("ntasks")),
        "cpus-per-task": new.cpus > 1,
    }
    added = [f"--{n}={counts[n]}" for n, must in needed.items() if must and not directives.get(n)]
    stated = [each for each in directives.options if each.name in GPU_COUNTS]
    requests = {each.name: found for each in stated if (found := amounts.gpu_request(each, source))}
    if new.gpus_per_node and not requests.keys() - gone:
        kinds = [each.type for each in requests.values() if each.type]
        added.append(f"--gpus-per-node={':'.join([*kinds[:1], str(new.gpus_per_node)])}")
    return [*edits, directives.addition(*added)]


def _hardware_threads(directives: Directives, new: NewLayout) -> list[TextEdit]:
    """The job must count its CPUs as the launch does, by cores or by hardware threads."""
    values = {option.value.text.split(":")[0] for option in new.binding}
    hint, per_core = directives.text("hint"), directives.text("threads-per-core")
    if values & {"threads", "hwthread"}:
        limits = [
            name for name in ("threads-per-core", "ntasks-per-core") if directives.text(name) == "1"
        ]
        limits += ["hint"] * (hint in ("nomultithread", "compute_bound", "memory_bound"))
        return [edit for name in limits for edit in directives.removal(name)]
    if not values & {"cores", "core"} or hint == "nomultithread" or per_core == "1":
        return []
    if option := directives.get("threads-per-core"):
        return set_to(option.value, 1)
    if option := directives.get("hint"):
        return set_to(option.value, "nomultithread")
    return [] if directives.get("exclusive") else [directives.addition("--threads-per-core=1")]


def _wall_time(directives: Directives, wall_s: float) -> list[TextEdit]:
    if not (time := directives.get("time")):
        return [directives.addition(f"--time={amounts.spelled_time(wall_s)}")]
    least = directives.get("time-min")
    changed = [time] * (amounts.seconds(time, directives.source) != wall_s)
    if least and (amounts.seconds(least, directives.source) or 0) > wall_s:
        changed.append(least)
    spelled = ((each.value, amounts.spelled_time(wall_s, each.value.text)) for each in changed)
    return [edit for value, text in spelled for edit in set_to(value, text)]


def directive_edits(analysis: ScriptAnalysis, new: NewLayout) -> list[TextEdit]:
    directives = analysis.directives
    edits = [] if new.is_same else _layout(analysis, new)
    edits += _hardware_threads(directives, new)
    for name in sorted(CLOCKS):
        if (stated := directives.get(name)) and (wanted := last(new.options, name)):
            edits += set_to(stated.value, wanted.value.text)
    if new.change.wall_s is not None:
        edits += _wall_time(directives, new.change.wall_s)
    return edits
