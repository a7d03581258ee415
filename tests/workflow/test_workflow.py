"""The whole workflow, through Snakemake."""

import os
import signal
import sys
import zipfile

import pytest

from joulefront.errors import JoulefrontError
from joulefront.pipeline.files import Files
from qcd.test_files import milc, random_links
from studies import ONCE, await_that, fell_short, succeeded
from support import ROOT, run, shared, tool

MELT = """
units lj
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 50
"""


def test_every_stage_runs_on_input_of_our_own(study):
    study.compile_mpi_program()
    (study.folder / "gauge").write_bytes(milc(random_links((4, 4, 4, 8))))
    study.write("runtimes.csv", "seconds\n" + "".join(f"{10 + n % 7}\n" for n in range(50)))
    ranks = {"ranks": [1, 2], "oversubscribe": True}
    hello = {"run": "./hello", "metrics": {"size": r"(\d+)"}, "deadline": "10min"}
    study.configure(
        repeats=ONCE,
        programs={"hello": hello | ranks, "broken": {"run": "false"}},
        benchmarks={"qcd": {"kernel": "solve", "gauge": "gauge"}},
        bags={"many": {"runtimes": "runtimes.csv", "program": "hello"}},
    )
    assert "broken" in fell_short(study.run()).stdout.splitlines()[-1]
    statuses = sorted((case["program"], case["status"]) for case in study.rows("cases"))
    assert statuses == [("broken", "failed"), ("hello", "ok"), ("hello", "ok"), ("qcd", "ok")]
    assert sorted(row["value"] for row in study.rows("metrics") if row["name"] == "size") == [1, 2]
    assert len(study.rows("works")) == 5 and study.rows("claims")
    assert sum(bool(row["recommended"]) for row in study.rows("schedules")) == 1
    page = (study.results / "report.html").read_text()
    assert page.index("./hello") < page.index("<svg")


@pytest.mark.slow
def test_a_study_on_real_input(study):
    records = sorted(shared("literature/records").glob("*.txt"))
    study.write("in.melt", MELT)
    modules = study.module("from-module", "false")
    study.site(mpis={"debian": tool("mpiexec.openmpi")}, modules=["from-module"])
    ranks = {"ranks": [1, 2], "oversubscribe": True}
    lammps = {
        "run": [tool("lmp"), "-in", "in.melt", "-log", "none"],
        "mpi": "debian",
        "metrics": {"procs": r"on (\d+) procs"},
        "deadline": "10min",
    }
    study.configure(
        repeats=ONCE,
        literature=list(map(str, records)),
        programs={"lammps": lammps | ranks, "broken": {"run": "from-module"}},
        benchmarks={
            "qcd": ranks | {"kernel": "solve", "gauge": str(shared("gauge/lat.sample.l4448"))}
        },
        bags={"blast": {"runtimes": str(shared("bags/runtimes/blast.csv")), "program": "lammps"}},
    )
    done = fell_short(study.run(env=modules))
    assert "broken" in done.stdout.splitlines()[-1]
    assert "exit status 1" in done.stdout.splitlines()[-1]
    statuses = sorted((case["program"], case["status"]) for case in study.rows("cases"))
    assert statuses == [("broken", "failed"), *[("lammps", "ok")] * 2, *[("qcd", "ok")] * 2]
    assert sorted(row["value"] for row in study.rows("metrics") if row["name"] == "procs") == [1, 2]
    assert len(study.rows("works")) == 5
    assert sum(bool(row["recommended"]) for row in study.rows("schedules")) == 1
    page = (study.results / "report.html").read_text()
    assert page.index("in.melt") < page.index("<svg")
    assert (study.results / "knowledge.ttl").exists()

    plain = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile"]
    assert "Nothing to be done" in fell_short(run(*plain, cwd=study.folder, env=modules)).stderr
    succeeded(study.run("--report", "report.zip", env=modules))
    packed = [
        name for name in zipfile.ZipFile(study.folder / "report.zip").namelist() if "/raw/" in name
    ]
    expected = [path.name for path in study.results.glob("figures/*.svg")] + ["report.html"]
    assert sorted(name.rpartition("/")[2] for name in packed) == sorted(expected)


@pytest.mark.slow
def test_after_kill_9_a_rerun_keeps_every_finished_launch(study):
    count, hung = study.beside("count"), study.beside("hung")
    study.script(
        "work", f"echo >> {count}; test $(wc -l < {count}) = 4 && touch {hung} && sleep 500; true"
    )
    program = {"run": "./work {n}", "sweep": {"n": [1, 2, 3]}}
    with study.configure(programs={"p": program}).start() as snakemake:
        await_that(hung.exists, snakemake)
        refused = pytest.raises(JoulefrontError, match="another run is using")
        with refused, Files(study.results).claim():
            pass
        os.killpg(snakemake.pid, signal.SIGKILL)
    finished = study.journalled()
    assert len(finished) == 3
    rest = ["confirm", "--until", "tables", "--config", "deadline=1h"]
    succeeded(study.run(*rest, env={"XDG_CACHE_HOME": "/proc/not-even-for-root"}))
    assert [row["launch_id"] for row in study.rows("launches")][:3] == finished
    phases = [row["phase"] for row in study.rows("launches")]
    assert phases == ["measure"] * 6 + ["confirm"] * 18
    choices = {(row["deadline_s"], row["confirmation"]) for row in study.rows("recommendations")}
    assert choices == {(3600, "confirmed")}


# Most of such a call is imports, which forks can share.
WITH_EACH_FLAG = """
import os, sys, snakemake.cli, joulefront.pipeline.outcome, joulefront.bags.runner
_, snakefile, *flags = sys.argv
for flag in flags:
    if not os.fork():
        os.dup2(os.open(f"{flag}.out", os.O_WRONLY | os.O_CREAT), 1)
        os.dup2(os.open(f"{flag}.err", os.O_WRONLY | os.O_CREAT), 2)
        sys.argv = ["snakemake", "-s", snakefile, flag]
        sys.exit(snakemake.cli.main())
    assert os.wait()[1] == 0, open(f"{flag}.err").read()
"""


@pytest.mark.slow
def test_snakemake_inspects_the_default_study(study):
    shown = {"-n": "node-hours", "--dag": "digraph", "--rulegraph": "measure_job", "--lint": "good"}
    script = [sys.executable, "-c", WITH_EACH_FLAG, ROOT / "Snakefile"]
    succeeded(run(*script, *shown, cwd=study.folder))
    assert not study.results.exists()
    for flag, words in shown.items():
        out, err = ((study.folder / f"{flag}.{end}").read_text() for end in ("out", "err"))
        assert words in out + err
        if flag in ("--dag", "--rulegraph"):
            assert "<svg" in succeeded(run(tool("dot"), "-Tsvg", input=out)).stdout


@pytest.mark.slow
def test_a_mistake_is_one_line_and_status_2(study):
    done = study.configure("programs: {p: {run: 'true', thread: 2}}").run()
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert done.stderr.splitlines()[-1] == (
        "error: config/config.yaml:1: programs.p.thread: unknown key; did you mean 'threads'?"
    )


@pytest.mark.slow
def test_another_workflow_uses_ours_as_a_module(study):
    ours = {"programs": {"p": {"run": "true"}}, "repeats": ONCE, "results": "energy"}
    study.write(
        "Snakefile",
        "from joulefront.files import workflow_home\n"
        "module energy:\n"
        "    snakefile: workflow_home() / 'Snakefile'\n"
        f"    config: {ours}\n"
        "use rule * from energy as energy_*\n"
        "rule paper:\n"
        "    input: 'energy/tables/cases.parquet'\n"
        "    output: 'paper.parquet'\n"
        "    shell: 'cp {input} {output}'\n",
    )
    succeeded(run(sys.executable, "-m", "snakemake", "--cores=1", "paper", cwd=study.folder))
    study.results = study.folder / "energy"
    assert [case["status"] for case in study.rows("cases")] == ["ok"]
    assert (study.folder / "paper.parquet").exists()
