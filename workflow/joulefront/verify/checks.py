"""The verdict of one check."""

from collections.abc import Sequence
from dataclasses import dataclass

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
REPORT_IT = "Report it, with the file that is named below"


@dataclass(frozen=True)
class Check:
    name: str
    state: str
    text: str  # what was seen; for a skipped check, what follows "because"
    cure: str = ""
    command: str = ""  # a line for an administrator, which is never wrapped


def passed(name: str, text: str) -> Check:
    return Check(name, PASSED, text)


def failed(name: str, text: str, cure: str) -> Check:
    return Check(name, FAILED, text, cure)


def skipped(name: str, because: str, cure: str = "") -> Check:
    return Check(name, SKIPPED, because, cure)


def denied(name: str, reason: str, command: str) -> Check:
    cure = "Ask an administrator to run, as root:" if command else ""
    return Check(name, SKIPPED, f"it is not permitted ({reason})", cure, command)


def first_of(faults: Sequence[str]) -> str:
    return faults[0] + (f" (and {len(faults) - 1} more)" if faults[1:] else "")
