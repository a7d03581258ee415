"""Whether a launch that exited with 0 gave up before it had done its work.

Speed alone proves nothing, and neither does other output. A launch has given up if it is much
shorter than complete launches of the same work, and also does not end its output as they do.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from joulefront.cases.case import Case
from joulefront.units import format_duration

# How many times longer a complete launch must take, by what the short one printed.
_AFTER_AN_ERROR = 1.1
_IF_CUT_OFF = 2.0
_WITH_ANOTHER_ENDING = 4.0
_LEAST_GAP_S = 0.05  # starting a process can vary by this much

_READ_CHARACTERS = 200_000  # of the output's end
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_DIGITS = re.compile(r"\d+")
_TOKEN = re.compile(r"[\w/]+")
_REMARK = re.compile(r"\W*(warning|note|hint)\b|\[[\w.-]+:\d+\]|srun: |slurmstepd", re.IGNORECASE)
# "error = 1e-9" and "failed: 0" are figures.
_ERROR = re.compile(
    r"\b(abort\w*|fatal|traceback|segmentation fault|killed|nan|diverged|unsupported|giving up"
    r"|cannot|can't|could not|unable to|not (found|supported|converged?)|no such"
    r"|(?<!\d )(?<!no )(\w*error|failed|failure|invalid)(?![\w ]*[=:]?\s*[-+.]?\d[\d.e+-]*\s*$))\b",
    re.IGNORECASE,
)

Kind = tuple[str, ...]  # a line's words, without those that differ between launches and cases


def kinds_of(output: str, case: Case) -> dict[Kind, str]:
    """Each kind of line with its last example, in the order of those examples."""
    varying = set(_TOKEN.findall(" ".join(case.alternatives.values()).lower()))
    lines = _ESCAPE.sub("", output[-_READ_CHARACTERS:]).splitlines()
    last_of_shape: dict[str, str] = {}
    for line in reversed(lines):
        last_of_shape.setdefault(_DIGITS.sub("0", line), line.strip())
    kinds: dict[Kind, str] = {}
    for line in last_of_shape.values():
        if (tokens := _TOKEN.findall(line.lower())) and not _REMARK.match(line):
            words = (word for word in tokens if word.isalpha() and word not in varying)
            kinds.setdefault(tuple(word.removesuffix("s") for word in words), line)
    return dict(reversed(kinds.items()))


@dataclass
class Transcript:
    """How long a launch took, and what it printed."""

    label: str
    time_s: float
    lines: dict[Kind, str]
    again: dict[Kind, str] | None = None  # what another launch of the same case printed

    @cached_property
    def usual(self) -> list[Kind]:
        """Without the lines that come by chance, such as a random quotation."""
        return [kind for kind in self.lines if self.again is None or kind in self.again]


def is_shorter(time_s: float, complete_s: float, factor: float = _AFTER_AN_ERROR) -> bool:
    return complete_s >= max(factor * time_s, time_s + _LEAST_GAP_S)


def _resembles(kind: Kind, other: Kind) -> bool:
    shared = len(set(kind) & set(other))
    return kind[:3] == other[:3] or 2 * shared >= max(len(set(kind)), len(set(other)))


def _quoted(line: str) -> str:
    return f"'{''.join(filter(str.isprintable, line))[:100]}'"


def _symptom(own: Transcript, complete: Transcript, is_checked: bool) -> str | None:
    novel = [kind for kind in own.lines if kind not in complete.lines]
    errors = [kind for kind in novel if _ERROR.search(own.lines[kind])]
    harmless = [kind for kind in novel if kind not in errors]
    last = next(reversed(own.lines), None)

    def lacks(kinds: Iterable[Kind]) -> bool:
        absent = (kind for kind in kinds if kind not in own.lines)
        return any(not any(_resembles(kind, each) for each in harmless) for kind in absent)

    ending = complete.usual[-1:]
    if is_checked and not (errors and lacks(ending)):
        return None
    if errors and (last in errors or lacks(complete.usual)):
        factor, symptom = _AFTER_AN_ERROR, f"after printing {_quoted(own.lines[errors[-1]])}"
    elif lacks(ending):
        factor = _WITH_ANOTHER_ENDING if last in harmless else _IF_CUT_OFF
        symptom = (
            f"without a line like {_quoted(complete.lines[ending[0]])} "
            "(if it did finish, give a `check` that shows so)"
        )
    else:
        return None
    return symptom if is_shorter(own.time_s, complete.time_s, factor) else None


def early_exit(case: Case, own: Transcript, complete: Sequence[Transcript]) -> str | None:
    """Why a launch counts as unfinished, if half or more of the longer launches suggest so.

    A launch that has passed the user's `check` or `agree`, or has stated its `rate`, is doubted
    only if it reports an error.
    """
    is_checked = bool(case.settings.check or case.settings.agree or case.settings.ranked_rate)
    longer = [each for each in complete if is_shorter(own.time_s, each.time_s)]
    witnesses = [each for each in longer if each.usual] or longer
    found = [(each, why) for each in witnesses if (why := _symptom(own, each, is_checked))]
    # One that is only a little longer cannot show an early end, so it has no vote against.
    voters = sum(is_shorter(own.time_s, each.time_s, _IF_CUT_OFF) for each in witnesses)
    if not found or 2 * len(found) < voters:
        return None
    rival, symptom = found[0]
    return (
        f"it ended early, {symptom}: it took {format_duration(own.time_s)}, where "
        f"{rival.label} takes {format_duration(rival.time_s)}"
    )
