"""Why a launch failed, in one line: the program's own words before those of its launcher."""

import re
import signal
from collections.abc import Iterable

from joulefront.launch.terminal import plain_text

_READ_CHARACTERS = 200_000  # every rank may print a backtrace after the cause
_LONGEST_LINE, _LONGEST_QUOTE = 1000, 200
_LAST_LINES = 40  # a fatal message that the program outlived by more lines did not end it
_BOXED = "MPI: "
# What a launcher puts before each line: srun's `--label`, and the tags of Open MPI and MPICH.
_RANK_LABEL = re.compile(r"^(?: {0,5}\d+: |\[\d+,\d+\]<std(?:out|err)>: ?|\[\d+\] (?!/))", re.M)
_RULE = re.compile(r"(?<!-)-{74}\n")  # Open MPI draws one above and below each message
_OF_MPI = re.compile(r"MPI_[AI]|Open MPI|mpiexec|mpirun|prterun|Primary job| slots ")
_LAUNCHER_SPEAKS = re.compile(rf"{_BOXED}|\[[\w.-]+:\d+\]|\[(mpiexec|proxy)|srun: |slurmstepd")
_PROGRAM_ABORTED = re.compile("MPI_ABORT was invoked|application called MPI_Abort")

# Messages of several lines, and how each becomes one line that begins with `_MARK`.
_MARK = "\0"  # plain text has none
_MESSAGES = {
    # GROMACS
    r"^(?:Source file|Function|MPI rank): .*\n\n(\w.*:\n(?:.*\n){1,30}?)For more info.*": r"\1",
    # Python
    r"^Traceback \(most recent call last\):\n(?>(?:(?: .*|Traceback .*)\n)+)(\S.*)": r"\1",
    # gfortran
    r"^At (line \d+ of file \S+).*\n(Fortran runtime error: .*)": r"\2 (\1)",
    # C++
    r"^terminate called after throwing an instance of '(.*)'(?:\n +what\(\)(: .*))?": r"\1\2",
    # Open MPI, where the lines of several ranks may be mixed
    r"\*\*\* (An error occurred in \w+)\n(?:.*\n){0,12}?.*\*\*\* (MPI_ERR_.*)": r"\1: \2",
    # MPICH, whose innermost cause comes last
    r"(Fatal error in \w+): .*error stack:(?:\n\w+\(\d+\)\.*: (.*))+": r"\1: \2",
    # The sanitizers, whose map of the memory follows
    r"^SUMMARY: (\w+Sanitizer: (?!undefined-behavior).*)(?:\n(?:  |=>|Shadow).*)*": r"\1",
}
# Lines that a runtime prints only as it ends a program.
_FATAL = re.compile(
    rf"^{_MARK}(?!subprocess.CalledProcessError)"  # which only follows the failure of a child
    r"|^ERROR( on proc \d+)?: .*\(\S+:\d+\)$"  # LAMMPS
    r"|^ERROR STOP|^Fortran runtime error|^forrtl: severe|^\S+:\d+:\d+: runtime error: "
    r"|error while loading shared libraries|symbol lookup error|version `\S+' not found"
    r"|Assertion .* failed|Fatal error in \w+: |(before|after) MPI_(INIT|FINALIZE) was invoked"
    r"|^Attempting to use an MPI routine|^Program received signal SIG(SEGV|BUS|FPE|ILL)"
    r"|\] Signal: (Segm|Bus|Floating|Illegal)|oom.kill event|error: execve\(|execvp error on file"
    r"|CANCELLED AT \S+ DUE TO"
)
_COMPLAINT = re.compile(
    r"error|fatal|abort|fail|cannot|can't|could not|unable to|not found|no such|denied|exception"
    r"|unbound variable|out of memory",
    re.IGNORECASE,
)
# A solver's error is a number, and a warning ends nothing.
_HARMLESS = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w*)|\b(?:errors?|fail\w*) ?[:=] *0$|^\W*warning\b"
    r"|\berror(?: norm| estimate)? *[:=]? *[-+]?\d+(?:\.\d+|e[-+]?\d)[\de+-]*(?![\d.])",
    re.IGNORECASE,
)
# What is said after any failure, whatever its cause.
_AFTERMATH = re.compile(
    "MPI_ABORT was invoked|Primary job |detected that one or more|noticed that process"  # Open MPI
    r"|help message|help / error|^\[\S+\]$"
    r"|^\[\S+\] (\[ ?\d+\] |\*\*\* |Signal: Abort|Signal code|Failing at|Local abort)"
    r"|ORTE_ERROR_LOG: Data unpack|MPI_ERRORS_ARE_FATAL|^\*\*\* +(and potentially|Your MPI job)"
    r"|^\d+ total process|application called MPI_Abort|^=   |^YOUR APPLICATION|^This typically"
    r"|^Please see the FAQ|^Error termination|^Backtrace for this|^Could not print backtrace"
    r"|^#\d+ +0x|^at \S+:\d+$|^Program received signal SIGABRT|^==\d+==ABORTING"
    r"|^For more information and tips|^website at http|^Last command: "  # GROMACS and LAMMPS
    r"|^srun: (error: \S+ tasks? \S+ (Exited|Term|Kill|Abort|Segm)|Terminating|Job step ab|Force)"
    r"|\*\*\* (STEP|JOB) \S+ ON \S+ CANCELLED AT \S+ \*\*\*"
)


def crash(codes: Iterable[int], output: str) -> str | None:
    """`codes` are exit statuses, or minus signals: the ranks', and last the launcher's."""
    # A launcher ends the other ranks once one has failed: name the cause, not those.
    failures = sorted(
        filter(None, codes), key=lambda code: -code in (signal.SIGTERM, signal.SIGKILL)
    )
    if not failures:
        return None
    code = failures[0]
    cause = f"exit status {code}" if code > 0 else f"signal {-code} ({signal.strsignal(-code)})"
    words = explaining_line(output)
    return f"{cause}: {words}" if words else cause


def explaining_line(output: str) -> str:
    """The line of a failed program's output that says most about the cause. It may be empty."""
    text = plain_text(output[-_READ_CHARACTERS:])
    text = "\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))
    lines = [line.strip() for line in _joined(text).split("\n") if re.search(r"\w", line)]
    lines = [line for line in lines if line[0] == _MARK or not _AFTERMATH.search(line)]
    own = [line for line in lines if not _LAUNCHER_SPEAKS.match(line)]
    complaints = [line for line in lines if _COMPLAINT.search(line) and not _HARMLESS.search(line)]
    candidates = (
        [line for line in lines[-_LAST_LINES:] if _FATAL.search(line)]
        or [line for line in complaints if not _LAUNCHER_SPEAKS.match(line)]
        or (own if _PROGRAM_ABORTED.search(text) else [])
        or [line for line in complaints if "It looks like MPI_INIT failed" not in line]
        or lines
        or [""]
    )
    words = " ".join(candidates[-1].split())
    return "".join(filter(str.isprintable, words))[:_LONGEST_QUOTE]


def _joined(text: str) -> str:
    """With each known message of several lines as one line."""
    if len(_RANK_LABEL.findall(text)) > text.count("\n") / 2:
        text = _RANK_LABEL.sub("", text)
    for pattern, template in _MESSAGES.items():
        text = _replaced(pattern, template, text)
    return _unboxed(text)


def _replaced(pattern: str, template: str, text: str) -> str:
    def one_line(found: re.Match[str]) -> str:
        return f"\n{_MARK}{' '.join(found.expand(template).split())}\n"

    return re.sub(pattern, one_line, text, flags=re.MULTILINE)


def _unboxed(output: str) -> str:
    """Each message of Open MPI as one line. A program may draw such rules too."""
    parts, index = _RULE.split(output), 1
    while index < len(parts) - 1:
        if _OF_MPI.search(parts[index]) and _MARK not in parts[index]:
            parts[index] = _BOXED + " ".join(parts[index].split())
            index += 1  # what follows a box is outside it
        index += 1
    return "\n".join(parts)
