"""Gives each task a number that it keeps, and that no other task of the bag ever gets.

Tasks name their outputs after JOULEFRONT_TASK, so a number that moved would overwrite results.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from joulefront.bags.folder import BagFolder
from joulefront.bags.journal import attempts
from joulefront.bags.slots import Task
from joulefront.errors import BadInput
from joulefront.files import write_text

_IN_AN_ARRAY = re.compile(r"/done/([0-9a-f]+-\d+)'? && exit;[^\0]*?JOULEFRONT_TASK=(\d+)")


def numbered(listed: Sequence[Task], folder: BagFolder, save: bool = False) -> list[Task]:
    """The `listed` tasks, which are numbered by their place, with the numbers that they keep.

    A new task takes its place in the list if no task has had that number, and else the next
    number above all. Only the holder of the folder's lock may `save` the new numbers.
    """
    numbers = _saved(folder) if folder.numbers.exists() else _recovered(folder)
    new = [task for task in listed if task.key not in numbers]
    taken = set(numbers.values())
    numbers |= {task.key: task.number for task in new if task.number not in taken}
    spare = count(max(numbers.values(), default=0) + 1)
    numbers |= {task.key: next(spare) for task in new if task.number in taken}
    if save and (new or not folder.numbers.exists()):
        write_text(folder.numbers, json.dumps(numbers))
    return [
        task
        if task.number == numbers[task.key]
        else replace(task, number=numbers[task.key], place=task.number)
        for task in listed
    ]


def _saved(folder: BagFolder) -> dict[str, int]:
    try:
        return {key: int(number) for key, number in json.loads(folder.numbers.read_text()).items()}
    except (ValueError, TypeError, AttributeError):
        raise BadInput(
            f"{folder.numbers} is damaged: delete it, and tasks get their numbers from the journal"
        ) from None


def _recovered(folder: BagFolder) -> dict[str, int]:
    """Read the numbers from array lists and the journal. A number belongs to its last user."""
    used = [
        (key, int(number))
        for path in folder.path.glob("array-*")
        for key, number in _IN_AN_ARRAY.findall(path.read_text(errors="replace"))
    ]
    used += [(each["key"], each["task"]) for batch in folder.batches() for each in attempts(batch)]
    owners = {number: key for key, number in used}
    return {key: number for key, number in used if owners[number] == key}
