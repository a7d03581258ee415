"""The files of other runs that GROMACS's mdrun opens without depending on them.

GROMACS opens a file to learn whether it exists, so a trace shows the log and the trajectory of an
earlier run as read. Taken for inputs, they would outdate a study whenever the user runs the job.
"""

import re
from collections.abc import Mapping, Sequence

from joulefront.launch.command import Command
from joulefront.launch.file_trace import FileTrace

_MDRUN = re.compile(r"(\S*/)?mdrun(_mpi)?(_d)?")
_OTHER_COMMANDS = re.compile(r"[;|`(\n]|(?<![<>])&")
_BACKUP = re.compile(r"(.*/)#([^/]+)\.\d+#")
_FINAL_STRUCTURES = (".gro", ".g96")
_READ_TO_CONTINUE = (".cpt", ".log", ".edr", ".xtc", ".trr", ".tng")


def old_outputs(
    command: Command, environment: Mapping[str, str], traces: Sequence[FileTrace]
) -> set[str]:
    """Of the paths that the launch used, those that only hold mdrun's outputs.

    There are none if the launch runs other commands as well, since those may read them.
    """
    words, script = command.split_at_script()
    if script is not None:
        if _OTHER_COMMANDS.search(script.strip()):
            return set()
        # A variable may hold the program, or some of its options.
        named = (environment.get(name, "") for name in re.findall(r"\$\{?(\w+)", script))
        words = " ".join([script, *named]).split()
    options = " ".join(words)
    if not any(map(_MDRUN.fullmatch, words)) or "-rerun" in options:
        return set()
    trace = FileTrace.merged(traces)
    if any(name.endswith(".mdp") for name in trace.used):  # a wrapper has run grompp
        return set()
    found = {
        name for name in trace.used if name.endswith(_FINAL_STRUCTURES) or _BACKUP.fullmatch(name)
    }
    if "-cpi" not in options:
        found |= {name for name in trace.used if name.endswith(_READ_TO_CONTINUE)}
        backups = filter(None, map(_BACKUP.fullmatch, trace.written))
        found |= {backup[1] + backup[2] for backup in backups}
    return found
