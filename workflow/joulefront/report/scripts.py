"""Each recommended command as an executable file, in the folder `recommended` of the results.

The command keeps the thread count, the binding and every setting that was measured. It leaves out
only what cannot matter: the launcher's folder where PATH finds the same launcher, the ranks for
each node on one node, srun's `--nodes`, and `--allow-run-as-root` where it is not needed.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from joulefront.files import digest
from joulefront.report import words
from joulefront.store import manifest
from joulefront.store.parquet import Row

_FORM = "{}.sh"


def _text(row: Row) -> str:
    command: str = row["command"].strip()
    if command.startswith("#!"):
        return f"{command}\n"
    # Only a login shell is sure to know the command `module`.
    login = " -l" if re.search(r"^\s*module ", command, re.MULTILINE) else ""
    return f"#!/bin/bash{login}\n{command}\n"


def _by_stem(choices: Sequence[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in (row for row in choices if row["command"] and not row["command"].startswith("# ")):
        stem = words.file_stem(row["group"]) or "run"
        found[f"{stem}-{digest([row['group'], len(found)])[:8]}" if stem in found else stem] = row
    return found


def write(results: Path, choices: Sequence[Row]) -> None:
    """Write a file for each recommendation, and remove our files for those that no longer hold."""
    files, wanted = manifest.scripts(results), _by_stem(choices)
    files.folder.mkdir(exist_ok=True)
    names = [_FORM.format(stem) for stem in files.free_stems(wanted, [_FORM])]
    files.keep_only(names)
    for name, row in zip(names, wanted.values(), strict=True):
        with files.replacing(name) as scratch:
            scratch.write_text(_text(row), encoding="utf-8")
            mode = scratch.stat().st_mode
            scratch.chmod(mode | (mode & 0o444) >> 2)  # whoever may read it may run it
    files.keep_only(names)


def find(results: Path, choices: Sequence[Row]) -> dict[str, str]:
    """By group, the path within the results of the file that holds its command, if one does."""
    files, found = manifest.scripts(results), {}
    own, wanted = files.own(), _by_stem(choices)
    for stem, row in wanted.items():
        numbered = (n for n in sorted(own) if re.fullmatch(rf"{stem}-\d+\.sh", n))
        for name in [_FORM.format(stem), *(n for n in numbered if Path(n).stem not in wanted)]:
            if name in own and (files.folder / name).read_bytes() == _text(row).encode():
                found[row["group"]] = f"{files.folder.name}/{name}"
                break
    return found
