"""What to tell the user of the errors in Snakemake's log, which says each several times over."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_ENDING = re.compile(r"(returned non-zero exit status (\d+)|died with <Signals\.(\w+): \d+>)\.\s*$")
_CONSEQUENCES = ("Exiting because a job execution failed", "At least one job did not complete")
_TAIL_BYTES = 65536
_CAUSE = re.compile(r"error: (.+)|((?:\w+\.)*\w+Error: (?!At least one).+)|\w+: error: (.+)")


def ending_of_command(message: str) -> str | None:
    """How a job's command ended, if that is what the message is about."""
    if not (found := _ENDING.search(message)):
        return None
    if found[3]:
        return f"it was ended by {found[3]}"
    return f"exit status {found[2]}"


def is_consequence(message: str) -> bool:
    """Whether it only says that the run ends, because of a failure that has been told already."""
    return any(words in message for words in _CONSEQUENCES)


def failed_job(name: str, cause: str, logs: Sequence[str], is_submitted: bool) -> str:
    """The last of the `logs` is Snakemake's, which is named only if the job's own are empty.

    The output of a job on this computer has been shown. That of a submitted one is in a log.
    """
    paths = [path for path in map(Path, logs) if path.is_file() and path.stat().st_size]
    paths = [path for path in paths if path != Path(logs[-1])] or paths
    cause = re.split(r"(?<=\.) (?=Detailed|For further)", " ".join(cause.split()))[0].rstrip(". ")
    text = f"error: the job {name} failed" + f": {cause}" * bool(cause) + "."
    if is_submitted and (said := next(filter(None, map(_first_error, reversed(paths))), "")):
        text += f" It said: {said.rstrip('.')}."
    return f"{text} See {' and '.join(map(_short, paths))}" if paths else text


def _first_error(log: Path) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        for line in file.read().decode(errors="replace").splitlines():
            if found := _CAUSE.match(line):
                return found[found.lastindex or 0][:400]
    return ""


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
