"""Keeps a bag from replacing files that it did not make, in a folder that the user names."""

import re
from pathlib import Path

from joulefront.errors import BadInput

_NAMES = ("journal", "logs", "done", "lock", "options.json", "survey.json")
# A crash of the node can leave our file empty, or full of zeros.
_OUR_SURVEY = re.compile(rb'\{"key": "|\0|\Z')


def require_own(folder: Path) -> None:
    """Refuse a folder in which something else has one of the names that a bag writes to."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file, and a bag needs a folder for its progress")
    present = [folder / name for name in _NAMES if (folder / name).exists()]
    if _is_a_bag(folder):
        present = [path for path in present if path.name == "survey.json" and not _is_ours(path)]
    if present:
        raise BadInput(
            f"{present[0]} was not made by joulefront, and the bag would write to it. Move it, or "
            f"give the bag a folder of its own, such as {folder / 'bag'}"
        )


def _is_ours(survey: Path) -> bool:
    with survey.open("rb") as file:
        return bool(_OUR_SURVEY.match(file.read(64)))


def _is_a_bag(folder: Path) -> bool:
    """By its journal, or by the empty journal and lock of a bag that has not started a task."""
    journal, lock = folder / "journal", folder / "lock"
    if not journal.is_dir():
        return False
    names = [path.name for path in journal.iterdir() if not path.name.startswith(".")]
    if any(re.fullmatch(r"\d{6,}\.jsonl|numbers\.json", name) for name in names):
        return True
    return not names and (not lock.exists() or lock.stat().st_size == 0)
