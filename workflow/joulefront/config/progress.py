r"""How a program shows its progress: the key `progress`, and the codes whose lines are known.

To add a known code, give it an entry in `CODES`.

Reference: formats, Progress lines

`progress` and `--progress` take one of these codes. A probe follows the program's output and the
files below, unless you name a `file`.

| Code | Files | A step is |
|---|---|---|
| `lammps` | `log.*`, `*.log` | the thermo output's `Step` |
| `gromacs` | `*.log` | an MD step |
| `namd` | | an MD or minimisation step |
| `openfoam` | `log`, `log.*Foam`, `log.foam*Run` | a time step or iteration |
| `wrf` | `rsl.error.0000`, `rsl.out.0000` | a time step of domain 1 |
| `cp2k` | `*.ener` | an MD step |
| `tqdm` | | an item of the bar |

For LAMMPS, add up the steps of all `run` commands, and leave out those of `minimize`.

For another code, give a Python regular expression for one line. Its group `step` holds the step.
Without that group, matching lines are counted. An optional group gives the time: `elapsed` for a
running clock, or `took` for one step. These are in seconds, and `elapsed_ms` and `took_ms` in
milliseconds.

| Code | Pattern |
|---|---|
| VASP's OUTCAR | `LOOP:.*real time +(?P<took>\S+)` |
| Quantum ESPRESSO | `total cpu time spent up to now is +(?P<elapsed>\S+)` |

Numbers may look like `1.5D+02`, `12,000`, `1.2k` or `01:30:00`. If the steps start again, they are
added up. If they go back to a checkpoint, those since then count as not done. If several ranks
print lines without a step, label them, as `srun --label` does.
"""

import difflib
import re
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from joulefront.config.fields import Duration, Model, Positive, Text
from joulefront.errors import suggestion

TIME_GROUPS = ("elapsed", "took", "elapsed_ms", "took_ms")
GROUPS = ("step", *TIME_GROUPS)


@dataclass(frozen=True)
class ProgressLine:
    """One kind of progress line.

    Beside `GROUPS`, a known code's pattern may have `total`, which tells several bars apart.
    """

    pattern: str
    after: str = ""  # the line counts once after each line that matches this
    from_start: bool = False  # the first such line comes before the first step
    cpu_clock: bool = False  # `elapsed` is CPU time


@dataclass(frozen=True)
class KnownCode:
    lines: tuple[ProgressLine, ...]
    files: tuple[str, ...] = ()  # followed as well as the output
    advice: str = ""  # how to get progress lines, with a clock if the code can print one
    pause: str = ""  # a line whose `took` is spent between steps
    busy: str = ""  # after this line the first step is under way, however long it takes
    flag: tuple[str, str] | None = None  # after this word, a probe gets an option for more lines
    dated: str = ""  # a line with a `date`, at a `step` or else at the start of the stepping


CODES = {
    # Thermo rows have no fixed pattern, since their header names the columns.
    "lammps": KnownCode(
        (),
        files=("log.*", "*.log"),
        advice="LAMMPS needs `thermo N`. It prints a clock with `thermo_style custom step cpu`",
    ),
    "gromacs": KnownCode(
        (
            ProgressLine(
                r"^\s*(?:step:\s+)?(?P<step>\d+)(?:\s+-?\d+\.\d+)?\s*$",
                after=r"^\s+Step\s+Time\b|^Reading checkpoint file",
                from_start=True,
            ),
            ProgressLine(r"^(?:(?:vol|imb|pme/F) .*)?step (?P<step>\d+)(?:,|$)", from_start=True),
        ),
        files=("*.log",),
        flag=("mdrun", "-v"),  # a production run may write to its log only every few minutes
        advice="GROMACS needs `mdrun -v`, or an `nstlog` of a few seconds' steps",
        dated=r"^(?:Started mdrun .*? 0|Writing checkpoint, step (?P<step>\d+) at) (?P<date>.+)",
    ),
    "namd": KnownCode(
        (
            ProgressLine(r"^TIMING: +(?P<step>\d+) .*?Wall: (?P<elapsed>[^\s,]+),"),
            ProgressLine(r"^ENERGY: +(?P<step>\d+) ", from_start=True),
        ),
        advice="NAMD prints a clock every `outputTiming` steps",
    ),
    "openfoam": KnownCode(
        (
            ProgressLine(r"^ExecutionTime = (?P<elapsed>\S+) .*Clock", "^Time = ", cpu_clock=True),
            ProgressLine(r"^ExecutionTime = .* ClockTime = (?P<elapsed>\S+)", "^Time = "),
        ),
        files=("log", "log.*Foam", "log.foam*Run"),
        busy="^Time = ",
    ),
    # The outermost domain's time includes that of its nests.
    "wrf": KnownCode(
        (ProgressLine(r"^Timing for main.* on domain +1: +(?P<took>\S+) elapsed"),),
        files=("rsl.error.0000", "rsl.out.0000"),
        pause=r"^Timing for (?:Writing|processing) .*: +(?P<took>\S+) elapsed",
    ),
    "cp2k": KnownCode(
        (
            ProgressLine(r"^\s*(?P<step>\d+)(?:\s+-?\d+\.\d+){5}\s+(?P<took>\d+\.\d+)\s*$"),
            ProgressLine(r"^ (?:MD\| Step number|STEP NUMBER +=) +(?P<step>\d+)"),
        ),
        files=("*.ener",),
        busy=r"^ GLOBAL\| Run type +MD",
        advice="CP2K prints each step's time in its .ener file",
    ),
    "tqdm": KnownCode(
        (
            ProgressLine(
                r"(?<![\w.])(?P<step>\d[\d.]*[kMGT]?)(?:/(?P<total>[\d.]+[kMGT]?|\?)|[A-Za-z ]*)"
                r" \[(?P<elapsed>\d+(?::\d\d)+)[<,]",
                from_start=True,
            ),
        ),
        advice="tqdm draws no bar into a file or a pipe under `disable=None`",
    ),
}
_COMMANDS = {"lmp": "lammps", "gmx": "gromacs", "gmx_mpi": "gromacs", "mdrun": "gromacs"}


def _code_or_pattern(text: str) -> str:
    if (name := text.strip().lower()) in CODES:
        return name
    if not name:
        raise ValueError(f"give a regular expression, or one of {', '.join(CODES)}")
    # A word that is close to a code's name is more likely a slip than a pattern.
    near = difflib.get_close_matches(name, CODES, n=1, cutoff=0.75)
    near = [_COMMANDS[name]] if name in _COMMANDS else near
    if near and re.fullmatch(r"[\w-]+", name):
        raise ValueError(
            f"unknown code '{text}'; did you mean '{near[0]}'? "
            f"To count the lines that hold this word, write '(?:{text})'"
        )
    try:
        pattern = re.compile(text)
    except (re.error, OverflowError) as error:
        raise ValueError(f"not a regular expression: {error}") from None
    for group in pattern.groupindex:
        if group not in GROUPS:
            raise ValueError(f"unknown group '{group}'; {suggestion(group, GROUPS)}")
    if len(clocks := [group for group in pattern.groupindex if group in TIME_GROUPS]) > 1:
        raise ValueError(f"give one group for the time, not {' and '.join(clocks)}")
    if pattern.search("") and pattern.search("\0"):
        raise ValueError("this pattern matches every line, even an empty one")
    return text


def _glob(text: str) -> str:
    if not text.strip() or text.endswith("/"):
        raise ValueError("give a file's name, such as run.log or '*.log'")
    return text


class Progress(Model):
    """Where and how a program prints its progress."""

    pattern: Annotated[Text, AfterValidator(_code_or_pattern)]
    """A known code, or a regular expression for one line. Its groups may be `step`, and one of
    `elapsed`, `took`, `elapsed_ms` and `took_ms`."""
    file: Annotated[Text, AfterValidator(_glob)] | None = None
    """The file with those lines, which may be a glob. Default: the output, and a known code's
    usual logs."""

    @property
    def code(self) -> KnownCode:
        """The known code's entry, or one that is made from the pattern."""
        if self.pattern in CODES:
            return CODES[self.pattern]
        advice = f"The known codes are {', '.join(CODES)}, and anything else is a pattern"
        return KnownCode((ProgressLine(self.pattern),), advice=advice * self.pattern.isalnum())

    @property
    def counts_output(self) -> bool:
        """Whether each line of the output that matches is a step, whichever rank printed it."""
        return not (self.pattern in CODES or self.file or "(?P<step>" in self.pattern)

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file,) if self.file else self.code.files


def _in_full(value: Any) -> Any:
    if isinstance(value, str):
        return {"pattern": _code_or_pattern(value)}  # so that an error names `progress` itself
    if not isinstance(value, dict | Progress):
        raise ValueError("give a known code, a pattern in quotes, or {pattern: ..., file: ...}")
    return value


ProgressSetting = Annotated[
    Progress, BeforeValidator(_in_full, json_schema_input_type=str | Progress)
]


def _without_commas(value: Any) -> Any:
    is_grouped = isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", value)
    return value.replace(",", "") if is_grouped else value


class EtaOptions(Model):
    """The options of `joulefront eta`."""

    progress: ProgressSetting
    steps: Annotated[Positive, BeforeValidator(_without_commas)]
    watch: Duration | None = None
