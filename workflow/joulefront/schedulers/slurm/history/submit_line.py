"""The script in a job's SubmitLine, and the option that asks for a wall time."""

import re

_SHORT_WITH_VALUE = "AaBbCcDdeFGiJLMmNnopqStwx"
# The long options that take no value, or one only after `=`.
_FLAGS = re.compile(
    r"--(contiguous|exclusive|get-user-env|hold|ignore-pbs|nice|no-kill|no-requeue|overcommit"
    r"|oversubscribe|parsable|propagate|quiet|reboot|requeue|spread-job|test-only|use-min-nodes"
    r"|verbose|wait)"
)
_SCRIPT = re.compile(r".*\.(sh|bash|slurm|slrm|sl|sbatch|batch|job|sub|srm|cmd|run|pbs)")
_PIPES = ("/dev/stdin", "/dev/fd/", "/proc/")  # as workflow managers hand over a script


def script_of(submit_line: str) -> str | None:
    """The script as it was named to sbatch, or None if that is not certain.

    Slurm stores the line without its quotes, so part of a value can look like a script.
    """
    command, *words = submit_line.split(" ")
    if command.rpartition("/")[2] != "sbatch" or not submit_line.isprintable():
        return None
    plain, is_value = [], False
    for word in filter(None, words):
        if is_value:
            is_value = False
        elif word.startswith("--"):
            is_value = "=" not in word and not _FLAGS.fullmatch(word)
        elif word.startswith("-"):
            is_value = len(word) == 2 and word[1] in _SHORT_WITH_VALUE
        elif word != ":":
            plain.append(word)
    if "--wrap" in submit_line or not plain or plain[0].startswith(_PIPES):
        return None
    return plain[0] if len(plain) == 1 or _SCRIPT.fullmatch(plain[0]) else None


def time_option(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    return f"--time={f'{days}-' if days else ''}{hours:02}:{minutes:02}:00"
