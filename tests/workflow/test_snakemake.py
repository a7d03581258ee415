"""Looking at a study changes nothing, and a Snakemake that ignores our changes is noticed."""

import os
import re
import sys

import pytest

from studies import ONCE, TABLES, succeeded
from support import run

# Each stands for a later Snakemake that still has the method we replace, but does not call it.
CHANGES = {
    "execute": """
import snakemake.cli
from snakemake.workflow import Workflow
execute = Workflow.execute
Workflow.execute = property(lambda self: execute.__get__(self), lambda self, value: None)
""",
    "records": """
from pathlib import Path
from snakemake.persistence import PersistenceBase
PersistenceBase.path = property(lambda self: Path(".snakemake").absolute())
""",
    "log": """
from snakemake.api import SnakemakeApi
from snakemake.logging import LoggerManager
workflow, open_log = SnakemakeApi.workflow, LoggerManager.setup_logfile
def with_log(api, **options):
    api.logger_manager.setup_logfile = open_log.__get__(api.logger_manager)
    return workflow(api, **options)
SnakemakeApi.workflow = with_log
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_snakemake_is_an_error(study, change):
    study.configure(programs={"p": {"run": "true"}})
    script = f"{CHANGES[change]}\nfrom joulefront.cli import main\nmain()"
    done = run(sys.executable, "-c", script, "run", "results/state/study.json", cwd=study.folder)
    assert done.returncode == 1
    assert "this version of Snakemake" in done.stderr.splitlines()[-1]


@pytest.mark.slow
def test_a_look_shows_the_jobs_that_are_due_and_changes_nothing(study):
    def state():
        paths = (path for path in study.results.rglob("*") if ".snakemake" not in path.parts)
        return {path: path.stat().st_mtime_ns for path in paths}

    programs = {"p": {"run": "true"}}
    succeeded(study.configure(programs=programs, repeats=ONCE).run(TABLES))
    study.configure(programs=programs, repeats=ONCE | {"min": 2, "max": 2})
    before = state()
    assert re.search(r"^measure_job +1$", succeeded(study.run("-n", TABLES)).stdout, re.MULTILINE)
    graph = succeeded(study.run(TABLES, "--dag")).stdout
    assert re.search(r'"measure_job\\n.*style="rounded"', graph)  # a finished job is dashed
    assert state() == before


@pytest.mark.slow
def test_the_site_is_that_of_the_profiles_that_snakemake_merged(study):
    """The mistake's place shows which site.yaml was read, and the failing sinfo which executor."""
    study.configure(programs={"p": {"run": "true"}})
    study.site(max_walltime="soon")
    for name, settings in {"first": {"cores": 1}, "second": {"jobs": 1}}.items():
        study.write(f"{name}/config.yaml", settings)
    study.write("first/site.yaml", {"max_walltime": "1h"})
    study.write("second/site.yaml", {"max_walltime": "late"})
    assert "second/site.yaml:1" in study.run("-n", "--profile=first", "--profile=second").stderr
    for name in ("sinfo", "scontrol", "squeue"):
        study.script(f"bin/{name}", "echo no cluster here >&2; exit 1")
    path = {"PATH": f"{study.folder}/bin{os.pathsep}{os.environ['PATH']}"}
    study.write("first/config.yaml", {"executor": "slurm", "jobs": 1})
    assert "error: no cluster here" in study.run("-n", "--workflow-profile=first", env=path).stderr
