"""A bag's plan as the script of a job array, which needs no joulefront to run."""

import math
import shlex
import socket
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from joulefront import schedulers
from joulefront.bags import journal, task_files
from joulefront.bags.masking import Mask
from joulefront.bags.plan import Schedule
from joulefront.bags.runner import BagRunner
from joulefront.bags.slots import Task
from joulefront.errors import BadInput
from joulefront.files import digest, replacing, write_text
from joulefront.inputs.text import read_bytes
from joulefront.machine import shell

_SLACK = 1.5  # an element cannot hand its tasks to another, so it may end after the bound
_SIGNATURE = "# Submit it again after a failure: finished tasks are passed over."
# `cat` fails on a full disk, and ends only with the last process that holds descriptor 9, so work
# in the background is waited for. The last write shows whether the task's own files had room.
_ATTEMPT = """
if [ -e "$0" ]; then n=1; while [ -e "$0.$n" ]; do n=$((n + 1)); done; mv "$0" "$0.$n"; fi
"$@" </dev/null 2>&1 9>&1 | cat >"$0" || exit
trial=$(LC_ALL=C mktemp -p . .joulefront-XXXXXX 2>&1) ||
  { [[ $trial != *"No space"* && $trial != *quota* ]]; exit; }
trap 'rm -f "$trial"' EXIT
head -c 65536 /dev/urandom >"$trial"
"""
# These scripts are the same for every task, so the job's variables hold them and not each line.
_SHARED = {_ATTEMPT: "JOULEFRONT_ATTEMPT", shell.argv("a | b")[2]: "JOULEFRONT_CHECKS"}


def require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and _SIGNATURE.encode() in read_bytes(path)):
        raise BadInput(f"{path} exists, and is no array script of ours: give --array another name")


def _own_cards(by_slot: list[list[int]], count: int) -> str:
    """Shell text that shows a slot its share of the job's cards, which need not be the first."""
    every = ",".join(map(str, range(count)))
    shares = " ".join('"' + ",".join(f"${{{n + 1}}}" for n in own) + '"' for own in by_slot)
    return (
        f"IFS=,; set -- ${{CUDA_VISIBLE_DEVICES:-{every}}}; unset IFS; "
        f'set -- {shares}; shift $SLOT; export CUDA_VISIBLE_DEVICES="$1"; '
    )


def write_array(path: Path, runner: BagRunner, choice: Schedule, tasks: Sequence[Task]) -> None:
    """Each of N elements is one node, and runs every Nth task of a list in the bag's folder."""
    require_replaceable(path)
    if len(choice.parts) > 1:
        raise BadInput("an array has one type of node, and this plan mixes them: use `bag run`")
    ((each, nodes),), bag, folder = choice.parts, runner.bag, runner.folder
    if each.knobs:
        raise BadInput("an array cannot set and restore this plan's knobs: use `bag run`")
    markers = folder.markers.absolute()
    limit = ["timeout", "--kill-after=3", f"{bag.timeout:f}"] if bag.timeout else []

    def line(task: Task) -> str:
        log = task.log(folder.logs.absolute())
        log.parent.mkdir(parents=True, exist_ok=True)
        marker = shlex.quote(str(markers / task.key))
        words = [*limit, "bash", "-o", "pipefail", "-c", _ATTEMPT, str(log)]
        quoted = (
            f'"${_SHARED[word]}"' if word in _SHARED else shlex.quote(word)
            for word in [*words, *task.argv(each.factors)]
        )
        command = f"JOULEFRONT_TASK={task.number} {' '.join(quoted)}"
        # xargs gives up at a status of 255, so a failure is always 1.
        loop = f"for _ in{' _' * (1 + bag.retries)}; do {command} && exec touch {marker}; done"
        return f"test -e {marker} && exit; {loop}; exit 1"

    markers.mkdir(exist_ok=True)
    prefix = _own_cards(each.cards_by_slot(bag.gpus), each.cards) if bag.gpus else ""
    lines = "".join(f"{prefix}{line(task)}\0" for task in tasks)
    # Elements of an earlier script may still be queued, and must find their own list.
    listing = folder.path.absolute() / f"array-{digest(lines)}"
    with replacing(listing) as scratch:
        scratch.touch(mode=0o600)  # the commands may hold secrets
        scratch.write_text(lines, encoding="utf-8")
    _record_inputs(runner, tasks, each.factors)
    body = [
        _SIGNATURE,
        f"cd {shlex.quote(str(Path.cwd()))} || exit",
        *(f"export {name}={shlex.quote(script)}" for script, name in _SHARED.items()),
        f"export OMP_NUM_THREADS={each.threads}",
        f'sed -z -n "${{JOULEFRONT_ELEMENT}}~{nodes}p" {shlex.quote(str(listing))} |',
        f"  xargs -0 -r -n 1 -P {each.at_once} --process-slot-var=SLOT sh -c\n",
    ]
    minutes = math.ceil(_SLACK * choice.forecast.makespan_upper_s / 60) + 2
    scheduler = schedulers.detect(runner.site, executor=schedulers.FOR_ARRAYS)
    gpus = min(bag.gpus * each.at_once, each.cards)
    write_text(path, scheduler.array_script(nodes, gpus, minutes, body))


def _record_inputs(runner: BagRunner, tasks: Sequence[Task], factors: Mapping[str, object]) -> None:
    """No tracer follows an array's tasks, so note the files that their commands name."""
    facts = {"host": socket.gethostname(), "started": time.time()}
    with runner.locked(), runner.folder.begin(journal.ARRAY).open("a") as file:
        writer, files = journal.TaskWriter(file), task_files.TaskFiles()
        for task in tasks:
            argv = task.argv(factors)
            mask = Mask(task_files.words_of(argv), task.values or {}, set())
            read, _ = files.of(task_files.guessed(argv, math.inf), argv, math.inf, mask)
            record = {"task": task.number, "key": task.key, "read": read, **facts}
            writer.write(journal.QUEUED, record | {"untraced": "an array job ran them"})
