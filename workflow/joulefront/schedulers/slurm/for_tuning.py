"""What `joulefront tune` asks of Slurm beyond a script's launch."""

import re
import shutil
from collections.abc import Iterator, Sequence

from joulefront.schedulers.batch_script import BatchScript
from joulefront.schedulers.slurm import commands as slurm
from joulefront.schedulers.slurm.scripts.reading import SlurmScript
from joulefront.schedulers.user_work import EarlierCommand

_KEYS = {"A": "account", "p": "partition", "q": "qos", "C": "constraint"}


def can_submit() -> bool:
    """A cluster that does not answer is an error. Slurm that was only installed is no cluster."""
    if not shutil.which("sbatch"):
        return False
    try:
        slurm.ask("sinfo", "--noheader", "--format=%P")
    except slurm.SlurmError as error:
        if re.search("configuration (source|file)|not on PATH", str(error)):
            return False
        raise
    return True


def is_batch_script(text: str) -> bool:
    return bool(re.search(r"^#SBATCH\b", text, re.MULTILINE))


def is_own_launcher(name: str) -> bool:
    return name.rpartition("/")[2] == "srun"


def node_memory_mb(partition: str, constraint: str | None, needed_mb: int) -> int:
    """A tenth is left aside, since a site may keep some of a node's memory for its system."""
    asked = ("sinfo", "--noheader", "--Node", f"--partition={partition}", "--format=%m|%f")
    nodes = slurm.rows(asked, r"\d+", slurm.WORD)
    is_plain = re.fullmatch(r"[\w.&,-]+", constraint or "")
    wanted = set(re.split("[&,]", constraint or "")) if is_plain else set()
    sizes = [int(mb) for mb, has in nodes if wanted <= set(has.split(","))]
    return max(min((mb for mb in sizes if mb >= needed_mb), default=0) * 9 // 10, needed_mb)


def job_options(launcher: Sequence[str]) -> dict[str, str] | None:
    """The account and the like of an srun command, which would start a job. None for any other."""
    if not any(map(is_own_launcher, launcher)):
        return None
    found = {}
    for word, following in zip(launcher, [*launcher[1:], ""], strict=True):
        for letter, key in _KEYS.items():
            if option := re.fullmatch(rf"(?:--{key}(?:=|$)|-{letter})(.*)", word):
                found[key] = option[1] or following
    return found


def earlier_commands(script: BatchScript) -> Iterator[EarlierCommand]:
    assert isinstance(script, SlurmScript)
    commands, route = script.analysis.commands, script.chosen.call.route
    for call in (each.call for each in commands[: commands.index(script.chosen)]):
        if call.route.excludes(route):
            continue
        outputs = (each for each in call.statement.each("Redirs") if ">" in each.text("Op"))
        folder = call.state.variables["PWD"].value
        yield EarlierCommand(
            line=script.analysis.source.line(call.start),
            words=[word.shown for word in call.words],
            outputs=[call.state.value(each["Word"]).shown for each in outputs],
            folder=folder.text if folder.is_known else None,
            is_certain=set(call.route.branches) <= set(route.branches)
            and call.route.loop in (None, route.loop),
        )
