"""From the words after `joulefront tune` to the user's job."""

import os
import re
import shlex
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from joulefront import schedulers
from joulefront.cases.expansion.executables import files_run_by
from joulefront.errors import BadInput
from joulefront.inputs import shell_words
from joulefront.inputs.text import read_text
from joulefront.machine import launchers
from joulefront.schedulers import user_work
from joulefront.schedulers.batch_script import LaunchLine, StatedLayout
from joulefront.tune import staging
from joulefront.tune.codes.base import ProgramCall
from joulefront.tune.job import UserJob
from joulefront.tune.options import TuneOptions
from joulefront.tune.run_line import literal
from joulefront.tune.script_environment import environment_after

_OPENMP = "OMP_NUM_THREADS"
_INNER_LAUNCHER = re.compile(
    rf"^\s*(\w+=\S* |exec |time )*(\S*/)?({'|'.join(launchers.COMMANDS)})\s", re.M
)


def read_job(words: Sequence[str], is_command: bool, options: TuneOptions) -> UserJob:
    """`is_command` says that the words came after `--`."""
    if any(re.search(r"[\ud800-\udfff]", word) for word in words):
        raise BadInput("an argument is not in UTF-8, so no study can hold it")
    if len(words) == 1 and " " in words[0].strip() and not os.path.lexists(words[0]):
        words, is_command = shell_words.split(words[0], "put the command in a script"), True
    first, text = words[0], _text_of(words[0])
    if not is_command and text is None and (found := shutil.which(first)):
        is_command = _text_of(found) is None or not os.path.lexists(first)
    # A script that starts its own ranks can only be tuned as a script.
    is_shell = text and re.match(r"#!.*sh\b|(?!#!)", text)
    is_batch = (
        text and is_shell and (user_work.is_batch_script(text) or _INNER_LAUNCHER.search(text))
    )
    if not is_command or is_batch:
        return _script_job(Path(first), words[1:], options)
    if options.line:
        raise BadInput("--line names a line of a script, and this is a command")
    return _command_job(words)


def _text_of(name: str) -> str | None:
    with suppress(BadInput, OSError):
        return read_text(Path(name), 2**20) if Path(name).is_file() else None
    return None


def _plain_name(text: str) -> str:
    """A name that needs no quoting in a path or a shell."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:40] or "program"


def _script_job(path: Path, arguments: Sequence[str], options: TuneOptions) -> UserJob:
    script = schedulers.read_script(path, options.line, arguments)
    launch, expanded, notes = script.launch, staging.expander(script), list(script.notes)
    call = ProgramCall(
        list(map(expanded, launch.words)),
        stdin=launch.stdin and expanded(launch.stdin),
        files=staging.input_files(script),
        variables={**environment_after(script.before), **script.variables},
        has_launcher=bool(launch.launcher),
        ranks=launch.layout.ranks or 0,
    )
    partition: dict[str, Any] = {
        "name": script.partition,
        "qos": script.qos,
        "constraint": script.constraint,
        "gpu_type": script.gpu_type,
    }
    if script.partition and "," in script.partition:
        partition["name"] = script.partition.partition(",")[0]
        notes.append(f"It is measured in the first of its partitions, {partition['name']}.")
    site = {
        "account": script.account,
        "partition": _given(partition),
        "sbatch_arguments": shlex.join(script.submit_arguments),
    }
    identity = [os.path.relpath(path), arguments, options.line and launch.lines[0]]
    stated = _with_own_binding(launch.layout, notes)
    name = _plain_name(path.stem)
    return UserJob(name, identity, launch, call, stated, script, {}, _given(site), True, notes)


def _given(keys: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value}


def _with_own_binding(stated: StatedLayout, notes: list[str]) -> StatedLayout:
    if stated.bind != "custom":
        return stated
    notes.append("Today's own binding cannot be repeated, so today is measured with the usual one.")
    return replace(stated, bind=None)


def _redirected_input() -> str | None:
    """The file of `joulefront tune -- lmp < in.lj`, which is meant for the program."""
    with suppress(OSError):
        if stat.S_ISREG(os.fstat(0).st_mode) and not os.lseek(0, 0, os.SEEK_CUR):
            path = Path("/proc/self/fd/0").readlink()
            return os.path.relpath(path) if path.is_file() else None
    return None


def _command_job(words: Sequence[str]) -> UserJob:
    # The reader refuses thread-MPI's ranks, which it could not rewrite in a script. In a command
    # they are varied, and GROMACS takes this spelling too.
    spelled = ["--ntmpi" if word == "-ntmpi" else word for word in words]
    launch, notes = schedulers.read_launch(spelled), list[str]()
    launch = replace(launch, stdin=launch.stdin or _redirected_input())
    env = {name: "".join(shlex.split(text)) for name, text in launch.assignments.items()}
    variables = {**os.environ, **env}
    program = launch.words[0]
    if (text := _text_of(launch.words[-1])) and user_work.is_batch_script(text):
        raise BadInput(
            f"give the script by itself: joulefront tune {shlex.quote(launch.words[-1])}"
        )
    try:
        path = files_run_by(launch.words, variables.get("PATH", ""))[-1]
    except BadInput as error:
        raise BadInput(f"the command: {error}") from None
    if path.suffix == ".sh" and _INNER_LAUNCHER.search(_text_of(str(path)) or ""):
        raise BadInput(
            f"{path} starts its own ranks, so give it as a script: "
            f"joulefront tune {shlex.quote(str(path))}"
        )
    call = ProgramCall(
        launch.words,
        stdin=launch.stdin,
        variables=variables,
        has_launcher=bool(launch.launcher),
        ranks=launch.layout.ranks or 0,
    )
    asked = user_work.job_options(words[: -len(launch.words)])
    options = dict(asked or {})
    partition = {"name": options.pop("partition", None), **options}
    site = _given({"account": partition.pop("account", None), "partition": _given(partition)})
    stated = _with_own_binding(_with_threads(launch, asked is not None), notes)
    env.pop(_OPENMP, None)
    templates = {
        name: "{threads}"
        if name.endswith("_NUM_THREADS") and stated.threads != 1 and text == str(stated.threads)
        else re.sub(r"[$`]", r"\\\g<0>", literal(text))
        for name, text in env.items()
    }
    name = _plain_name(path.stem if program != path.name else program)
    identity = [list(words), launch.stdin]
    return UserJob(
        name, identity, launch, call, stated, None, templates, site, asked is not None, notes
    )


def _with_threads(launch: LaunchLine, is_step: bool) -> StatedLayout:
    """A command also has the variables of the shell that it was typed in."""
    stated = launch.layout
    if any(count.quantity == "threads" and count.can_vary for count in launch.counts):
        return stated
    if (inherited := os.environ.get(_OPENMP, "").partition(",")[0]).isdecimal() and int(inherited):
        return replace(stated, threads=int(inherited))
    is_stated = stated.cpus_per_rank or is_step or (stated.threads or 1) > 1
    return stated if is_stated else replace(stated, threads=None)
