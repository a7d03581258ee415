"""A study in a folder of its own, run through Snakemake or stage by stage in this process."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import yaml

from joulefront.bags.schedules import build_schedules
from joulefront.cases.plan import Plan
from joulefront.cli.literature import ingest
from joulefront.cli.run import init
from joulefront.config.reading import YamlDocument
from joulefront.config.study import Study
from joulefront.machine.mpi import own_tool
from joulefront.pipeline.pending import pending_confirmation
from joulefront.pipeline.resolve import literature_files, resolve
from joulefront.pipeline.waves import wave_requests
from joulefront.runner import budget, job
from joulefront.store.parquet import read_table
from joulefront.tables.build import build_tables
from support import joulefront, run, tool

TWICE = {"warmup": 0, "min": 2, "max": 2, "profile": 0}
ONCE = {"warmup": 0, "min": 1, "max": 1, "profile": 0}
TABLES = "results/state/tables.done"  # a target that spares the literature, claims and report


class StudyFolder:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return path

    def beside(self, name):
        """A path outside the study, where what a launch writes stays for the test to see."""
        return self.folder.parent / name

    def script(self, name, text):
        self.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)

    def configure(self, text=None, **config):
        self.write("config/config.yaml", text or {"repeats": TWICE} | config)
        return self

    def site(self, profile="default", **site):
        with contextlib.chdir(self.folder):
            init()
        self.write(f"profiles/{profile}/site.yaml", site)

    def module(self, name, script):
        """An environment module that puts a script of its name on PATH. Returns what finds it."""
        tool("modulecmd")
        self.script(f"tools/{name}", script)
        self.write(f"modules/{name}", f"#%Module\nprepend-path PATH {{{self.folder}/tools}}\n")
        return {"MODULEPATH": str(self.folder / "modules")}

    def compile_mpi_program(self, mpicc=None, name="hello"):
        """./hello prints the size of its world."""
        source = Path(__file__).with_name(f"{name}.c")
        mpicc = Path(mpicc or own_tool("mpicc"))
        unset = {"I_MPI_ROOT": str(mpicc.parents[1]), "OMPI_CC": "gcc"}  # by a wheel, and by conda
        done = run(mpicc, source, "-o", self.folder / name, env=unset)
        assert done.returncode == 0, done.stderr

    def plan(self, **overrides):
        with contextlib.chdir(self.folder):
            site = [path for path in [Path("profiles/default/site.yaml")] if path.exists()]
            config = YamlDocument.read([Path("config/config.yaml")], overrides)
            plan = resolve(config, YamlDocument.read(site))
            plan.spec.allowances = budget.allowances(plan)
            return plan

    def measure(self, confirm=False, **overrides):
        """Measure what is open and build the tables. Returns the new rows of `launches`."""
        before = {row["launch_id"] for row in self.rows("launches")}
        spec = self.plan(**overrides).spec
        with contextlib.chdir(self.folder):
            for allocation in Plan(spec).allocations().values():
                plan = Plan(spec)
                job.run(plan, allocation, None, pending_confirmation(plan) if confirm else None)
            for wave in () if confirm or not Plan(spec).open_searches else (1, 2, 3):
                for name in wave_requests(Plan(spec), wave):
                    job.run(plan := Plan(spec), plan.allocations()[name], None, wave=wave)
            Plan(spec).end_searches()
            build_tables(Plan(spec))
            build_schedules(spec.study)
        return [row for row in self.rows("launches") if row["launch_id"] not in before]

    def report(self, section=None):
        """Of what `measure` has tabulated. One `section` alone is much sooner drawn."""
        from joulefront.report.page import SECTIONS, build_report

        if not section:
            ingest(literature_files(Study()), self.results / "tables")
        wanted = {section: SECTIONS[section]} if section else dict(SECTIONS)
        with mock.patch.dict(SECTIONS, wanted, clear=True):
            build_report(self.results)

    def measuring(self):
        """The command of a measuring job, which starts sooner than the whole workflow."""
        self.write("study.json", self.plan().spec.dumps())
        return [sys.executable, "-m", "joulefront", "study", "measure", "cpu-1", "study.json"]

    def run(self, *arguments, env=None):
        return joulefront("run", *arguments, cwd=self.folder, env=env, timeout=600)

    @contextlib.contextmanager
    def start(self, command=(sys.executable, "-m", "joulefront", "run")):
        with (self.folder / "output.txt").open("w") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, stdout=output, stderr=output, start_new_session=True
            )
        try:
            yield process
            process.wait(120)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def rows(self, table):
        path = self.results / f"tables/{table}.parquet"
        return read_table(path).to_pylist() if path.exists() else []

    def journalled(self):
        """The ids of the launches that are in the journal now."""
        lines = (
            line
            for path in self.results.glob("journal/*.jsonl")
            for line in path.read_text().splitlines(keepends=True)
        )
        records = [json.loads(line) for line in lines if line.endswith("\n")]
        return [record["launch_id"] for record in records if record.get("kind") == "launch"]


def await_that(condition, process=None, seconds=180):
    """Wait, while the process runs."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert not process or process.poll() is None, "it ended first"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def measure_around(study, script, act, **config):
    """The first launch runs the script, and then waits until the user has acted."""
    started, acted = study.beside("started"), study.beside("acted")
    study.script("p", f"{script}\ntouch {started}; until test -e {acted}; do sleep 0.05; done")

    def user():
        await_that(started.exists)
        act()
        acted.touch()

    with ThreadPoolExecutor() as pool:
        pool.submit(user)
        return study.configure(programs={"p": {"run": "./p"}}, **config).measure()


def is_alive(pid_file):
    try:
        return ") Z " not in Path(f"/proc/{int(pid_file.read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return not pid_file.exists()


def await_end(pid_file):
    await_that(lambda: not is_alive(pid_file), seconds=60)


def succeeded(done):
    return _ended_with(0, done)


def fell_short(done):
    """A run that wrote its report, in which a program has no usable case or a bag is unfinished."""
    assert "Report: " in done.stdout, done.stderr[-4000:]
    return _ended_with(1, done)


def _ended_with(status, done):
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done
