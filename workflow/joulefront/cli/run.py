"""joulefront run and joulefront init: the packaged workflow, in the current folder.

Reference: commands, run
The summary goes to standard output, and everything else to standard error. The time left on the
progress line does not include making the tables and the report.

The exit status is 1 if a program has no usable case, or if a bag has failed, missing or outdated
tasks. A missed limit, or a part skipped for lack of hardware, is no failure. A workflow that uses
joulefront as a module keeps its own status. The status is 2 for a mistake in the config, or if a
file of yours such as `report.html` is in the way in the results folder. The options `--out`,
`--graph`, `--save` and `--report` likewise refuse a file that joulefront did not write.

If the cache is read-only, a folder in `$TMPDIR` is used. Set `JOULEFRONT_CACHE` to choose another.
"""

import getpass
import os
import runpy
import sys
import tempfile
import zipfile
from pathlib import Path

import typer

from joulefront.cli.common import JsonFlag, emit
from joulefront.inputs.arguments import flag_values

_STARTER_FILES = ("config/config.yaml", "profiles/*/*.yaml")


def _profile_folder(name: str, home: Path) -> str:
    """`--profile slurm` is this folder's profiles/slurm, or else the packaged one."""
    folders = (Path(name), Path("profiles", name), home / "profiles" / name)
    return next((str(folder) for folder in folders if folder.exists()), name)


def _give_snakemake_a_cache() -> None:
    """It cannot start without one, and a user's may be read-only or full."""
    from joulefront.files import cache_folder, private_temp_folder

    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "snakemake")
    try:
        usual.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=usual, buffering=0) as trial:
            trial.write(b"room")
    except OSError:
        os.environ["JOULEFRONT_CACHE"] = str(cache_folder(""))  # ours stays where it is
        os.environ["XDG_CACHE_HOME"] = str(private_temp_folder() / "cache")


def _give_snakemake_a_user() -> None:
    """It cannot start without a name either, and a container's user often has only a number."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["LOGNAME"] = str(os.getuid())


def _is_snakemakes_report(path: Path) -> bool:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return f"{path.stem}/report.html" in archive.namelist()
    with path.open("rb") as file:
        return b"<title>Snakemake Report" in file.read(4096)


def _check_report_file(arguments: list[str]) -> None:
    """Snakemake would replace any file of that name."""
    if any(word.partition("=")[0] == "--report" for word in arguments):
        from joulefront.store.ownership import in_the_way

        path = Path([*flag_values(["--report"], arguments), "report.html"][0])
        if path.is_file() and path.stat().st_size and not _is_snakemakes_report(path):
            raise in_the_way(path, "give --report another file")


def run(context: typer.Context) -> None:
    """Run the study of this folder. Arguments go to Snakemake: -n, --configfile FILE, confirm.

    Snakemake's own lines go to results/logs/snakemake.log. --verbose shows them, and given twice it
    adds Snakemake's debugging output.
    """
    from joulefront.config.reading import YamlDocument
    from joulefront.files import workflow_home

    home = workflow_home()
    arguments = list(context.args)
    if is_verbose := "--verbose" in arguments:
        arguments.remove("--verbose")
    # Snakemake reads these files first, and would answer a mistake with a traceback.
    YamlDocument.read(
        [Path(name) for name in flag_values(("--configfile", "--configfiles"), arguments)]
    )
    for index, word in enumerate(arguments):
        if word.startswith("--profile="):
            arguments[index] = f"--profile={_profile_folder(word.partition('=')[2], home)}"
        elif index and arguments[index - 1] == "--profile":
            arguments[index] = _profile_folder(word, home)
    _check_report_file(arguments)
    _give_snakemake_a_cache()
    _give_snakemake_a_user()
    sys.argv = ["snakemake", "--snakefile", str(home / "Snakefile"), *arguments]
    # It runs in this process, which has loaded much of what it needs.
    runpy.run_path(str(home / "workflow/rules/start.py"), {"VERBOSE": is_verbose})


def init(as_json: JsonFlag = False) -> None:
    """Write a starter config and profiles. Files that exist are kept."""
    from joulefront.files import workflow_home, write_text

    home = workflow_home()
    outcome: dict[str, list[str]] = {"written": [], "kept": []}
    for source in sorted(path for pattern in _STARTER_FILES for path in home.glob(pattern)):
        target = source.relative_to(home)
        exists = os.path.lexists(target)
        outcome["kept" if exists else "written"].append(str(target))
        if not exists:
            write_text(target, source.read_text(encoding="utf-8"))
    lines = [f"{verb:<8}{name}" for verb, names in outcome.items() for name in names]
    advice = "Add your program to config/config.yaml, or run the default study: joulefront run"
    emit(as_json, outcome, "\n".join([*lines, advice]))
