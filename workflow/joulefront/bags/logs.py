"""Turns the logs that are not delimited into tables: SWF, WfFormat and sacct's columns."""

import json
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from joulefront.errors import BadInput, suggestion
from joulefront.inputs.delimited import Grid
from joulefront.inputs.table import UserTable
from joulefront.inputs.text import read_text
from joulefront.units import counted

_SWF_FIELDS, _SWF_RUNTIME, _SWF_STATUS = 18, 3, 10
_SWF_STATUSES = {"0": "failed", "5": "cancelled"}
_SWF_PARTS = ("2", "3", "4")  # of a job that was checkpointed; it also has a line of its own
_SWF_LINE = re.compile(rf"\s*(-?[\d.]+\s+){{{_SWF_FIELDS - 1}}}-?\d")
_SWF_UNKNOWN = re.compile(r"-1(\.0*)?")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_RULE = re.compile(r"-{2,}( +-{2,})+ *")  # under the header of sacct's columns


class _WorkflowTasks(UserTable):
    def place(self, row: int) -> str:
        return f"{self.source}, task '{self.texts('id')[row]}'"


def is_swf(path: Path, head: list[str]) -> bool:
    lines = (line for line in head if line.strip() and line.lstrip()[0] != ";")
    has_no_header = bool(_SWF_LINE.match(next(lines, "")))
    return path.suffix.lower() == ".swf" or has_no_header


def read_swf(path: Path) -> UserTable:
    """The Standard Workload Format. Further fields after its 18 are ignored."""
    runtimes, statuses, lines, untimed = [], [], [], 0
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (fields := line.partition(";")[0].split()):
            continue
        if len(fields) < _SWF_FIELDS:
            found = counted(len(fields), "field")
            raise BadInput(f"{path}, line {number}: {found}, where SWF has {_SWF_FIELDS}")
        if fields[_SWF_STATUS] in _SWF_PARTS:
            continue
        if _SWF_UNKNOWN.fullmatch(fields[_SWF_RUNTIME]):
            untimed += 1
            continue
        runtimes.append(fields[_SWF_RUNTIME])
        statuses.append(_SWF_STATUSES.get(fields[_SWF_STATUS], ""))
        lines.append(number)
    table = UserTable(str(path), Grid(["runtime_s", "status"], [runtimes, statuses], lines))
    if untimed:
        table.warnings.append(f"{path}: left out {counted(untimed, 'job')} with no time")
    return table


def read_wfformat(path: Path, kind: str | None) -> UserTable:
    """The tasks of one program of a workflow, by default its commonest."""
    try:
        workflow = json.loads(read_text(path))["workflow"]
        holder = workflow.get("execution", workflow)  # before version 1.5, there is no `execution`
        tasks = [
            (
                str((task.get("command") or {}).get("program") or task.get("category") or ""),
                str(task.get("id") or task.get("name")),
                str(task.get("runtimeInSeconds", task.get("runtime", ""))),
            )
            for task in holder.get("tasks") or holder.get("jobs") or []
        ]
    except json.JSONDecodeError as error:
        raise BadInput(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError):
        raise BadInput(f"{path}: not WfFormat: it has no `workflow` with `tasks`") from None
    programs = Counter(program for program, _, _ in tasks)
    if kind is not None and kind not in programs:
        raise BadInput(f"{path}: no task runs '{kind}'; {suggestion(kind, programs)}")
    chosen = kind or max(programs, key=programs.__getitem__, default="")
    columns = [[task[column] for task in tasks if task[0] == chosen] for column in range(3)]
    rows = list(range(programs[chosen]))
    table = _WorkflowTasks(str(path), Grid(["program", "id", "runtime_s"], columns, rows))
    if not kind and (others := len(tasks) - len(rows)):
        table.warnings.append(
            f"{path}: the bag is the tasks of '{chosen}', without {counted(others, 'task')} of "
            "other programs; choose another with `kind`"
        )
    return table


def find_rule(head: list[str]) -> int | None:
    rules = (row for row, line in enumerate(head) if _RULE.fullmatch(_COLOUR.sub("", line)))
    return next(filter(None, rules), None)  # a header lies above it


def read_ruled(path: Path, rule: int) -> UserTable:
    """Columns of fixed widths, which the dashes under the header give. A cell may be blank."""
    lines = _COLOUR.sub("", read_text(path)).split("\n")
    starts = [dashes.start() for dashes in re.finditer("-+", lines[rule])]
    spans = [slice(*ends) for ends in pairwise([*starts, None])]
    passed_over = ("", lines[rule - 1].strip(), lines[rule].strip())  # as between joined outputs
    rows = [row for row in range(rule + 1, len(lines)) if lines[row].strip() not in passed_over]
    for row in rows:
        if any(lines[row][start - 1 : start].strip() for start in starts[1:]):
            raise BadInput(f"{path}, line {row + 1}: its cells are not under the dashes above")
    names = [lines[rule - 1][span].strip() for span in spans]
    columns = [[lines[row][span].strip() for row in rows] for span in spans]
    return UserTable(str(path), Grid(names, columns, [row + 1 for row in rows]))
