"""What a case's last launch printed and wrote, kept under results/outputs.

Reference: formats, Outputs of a launch
`results/outputs/PROGRAM-CASE_ID` holds the output of a case's last launch in `output.log`, and that
of its last failure in `failure.log`. Files that the launch wrote are in `files/`, or in `outside/`
if they lay above the study's folder. You can delete all this at any time.
"""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from joulefront.files import write_text
from joulefront.launch.dependencies import is_within
from joulefront.launch.terminal import plain_text

LAST_LOG, FAILURE_LOG = "output.log", "failure.log"
_INDEX = ".kept.json"  # the files that we put there: no others are ever removed


def folder_of(results: Path, program: str, case_id: str) -> Path:
    return results / "outputs" / f"{re.sub(r'[^A-Za-z0-9_.-]', '_', program)}-{case_id}"


class Outputs:
    """Takes one launch's files in place of those of the launch before."""

    def __init__(self, folder: Path, study: Path) -> None:
        self._folder, self._study = folder, study
        self._kept: list[str] = []
        index = folder / _INDEX
        for name in json.loads(index.read_text()) if index.exists() else ():
            (folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs((folder / name).parent)

    def keep(self, file: Path, real_path: str) -> None:
        """It goes to files/ by its path in the study's folder, or to outside/ by its whole path."""
        is_inside = is_within(real_path, self._study)
        name = (
            f"files/{os.path.relpath(real_path, self._study)}"
            if is_inside
            else f"outside{real_path}"
        )
        target = self._folder / name
        if not os.path.lexists(target):
            with suppress(
                FileExistsError, NotADirectoryError
            ):  # a file of the user's is in the way
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
                self._kept.append(name)

    def finish(self) -> None:
        if self._kept or (self._folder / _INDEX).exists():
            write_text(self._folder / _INDEX, json.dumps(self._kept))


def write_logs(folder: Path, command: str, output: str, has_failed: bool) -> None:
    text = f"$ {command}\n{plain_text(output)}"
    for name in [LAST_LOG, *[FAILURE_LOG] * has_failed]:
        write_text(folder / name, text)
