"""A bag's tasks, from a file of commands or from a template with parameters."""

import math
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path

from joulefront import secrets
from joulefront.bags.slots import Task
from joulefront.cases.expansion import template
from joulefront.config.bags import Bag
from joulefront.errors import BadInput
from joulefront.files import digest
from joulefront.inputs.parameters import read_parameters
from joulefront.inputs.text import read_text

MOST_TASKS = 5_000_000
LONGEST_LINE_BYTES = 100_000  # Linux passes on no argument over 128 KiB

_Draft = tuple[str | tuple[str, ...], Mapping[str, str] | None]


def read_tasks(bag: Bag, warn: Callable[[str], None] = lambda _: None) -> list[Task]:
    """The tasks, numbered by their place in the list. `warn` hears of doubtful rows of a table."""
    factors = {"threads": "1"} | {name: values[0] for name, values in bag.alternatives.items()}
    drafts = list(_lines(bag.tasks, factors) if bag.tasks else _filled(bag, factors, warn))
    if not drafts:
        raise BadInput(f"{bag.tasks or bag.parameters}: the bag is empty: it lists no task")
    commands = {command for command, values in drafts if values is not None}
    used = {
        name for command in commands for name in template.placeholders(" ".join(_words(command)))
    }
    if unused := [name for name in (*bag.alternatives, *bag.sweep) if name not in used]:
        raise BadInput(f"no command holds {{{unused[0]}}}, so its values would change nothing")
    seen: Counter[str] = Counter()
    tasks = []
    for number, draft in enumerate(drafts, 1):
        seen[key := digest(draft)] += 1  # a command that is listed twice is two tasks
        tasks.append(Task(number, f"{key}-{seen[key]}", *draft))
    program = secrets.revealed(tasks[0].argv(factors)[0])
    if not shutil.which(program):
        raise BadInput(f"'{program}' is not found, or is not executable")
    return tasks


def _words(command: str | tuple[str, ...]) -> tuple[str, ...]:
    return (command,) if isinstance(command, str) else command


def _commands(path: Path) -> Iterator[tuple[int, str]]:
    """Each command, after its line number. As in a script, a last backslash continues a line."""
    text = read_text(path).rstrip()
    if text.count("\n") >= MOST_TASKS:
        raise BadInput(f"{path}: more than the limit of {MOST_TASKS:,} lines")
    lines = enumerate(text.split("\n"), 1)
    for number, line in lines:
        if (line := line.strip()) and not line.startswith("#"):
            parts = [line]
            while (len(line) - len(line.rstrip("\\"))) % 2:
                parts.append(line := next(lines, (0, ""))[1].rstrip())
            yield number, "\n".join(parts)


def _lines(path: Path, factors: Mapping[str, str]) -> Iterator[_Draft]:
    """Only a line that names a factor is a template: other braces are the shell's."""
    for number, line in _commands(path):
        if len(line.encode()) > LONGEST_LINE_BYTES:
            cause = f"a command of over {LONGEST_LINE_BYTES:,} bytes; put it in a script"
            raise BadInput(f"{path}, line {number}: {cause}")
        if not template.placeholders(line) & factors.keys():
            yield line, None
            continue
        try:
            template.fill_script(line, factors)
        except BadInput as error:
            raise BadInput(f"{path}, line {number}: {error}") from None
        yield line, {}


def _filled(bag: Bag, factors: Mapping[str, str], warn: Callable[[str], None]) -> Iterator[_Draft]:
    assert bag.run
    command: str | tuple[str, ...]
    if bag.shell:
        command = bag.run if isinstance(bag.run, str) else " ".join(bag.run)
    else:
        command = tuple(template.split(bag.run) if isinstance(bag.run, str) else bag.run)
    if not command:
        raise BadInput("`run` holds no command")
    names = template.placeholders(" ".join(_words(command))) - factors.keys() - bag.sweep.keys()
    given = template.placeholders(" ".join(_words(command))) - names
    rows = _rows(bag.parameters, sorted(names), given, warn) if bag.parameters else [{}]
    if len(rows) * math.prod(map(len, bag.sweep.values())) > MOST_TASKS:
        raise BadInput(f"the parameters make more than {MOST_TASKS:,} tasks")
    for row, values in product(rows, product(*bag.sweep.values())):
        yield command, row | dict(zip(bag.sweep, values, strict=True))


def _rows(
    path: Path, names: list[str], given: set[str], warn: Callable[[str], None]
) -> list[dict[str, str]]:
    """Cells stay as they are written. The `given` placeholders are filled from elsewhere."""
    table = read_parameters(path, names)
    if hidden := [name for name in table.columns if name.lower() in map(str.lower, given)]:
        raise BadInput(
            f"{path}: its column '{hidden[0]}' would be ignored, since the bag itself fills "
            "that placeholder: rename the column and the placeholder"
        )
    for warning in table.warnings:
        warn(warning)
    columns = {name: table.texts(name) for name in names}
    return [{name: columns[name][row] for name in names} for row in range(len(table.lines))]
