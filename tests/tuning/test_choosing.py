import math
import random

import pytest

from joulefront.cases.plan import Plan
from joulefront.errors import BadInput
from joulefront.report.results import Results
from joulefront.report.sections import tuning
from joulefront.tables.tuning import against_default, verdict, write_tuning
from report import constructed
from studies import succeeded
from support import run

SIX = {"warmup": 0, "min": 6, "max": 6, "profile": 0}


def test_luck_rarely_wins_among_many_settings_and_a_real_gain_does():
    rng, tried, studies = random.Random(1), 30, 200

    def launches(typical):
        return {str(round_): typical * math.exp(rng.gauss(0, 0.02)) for round_ in range(6)}

    def wins(typical, default):
        return verdict(against_default(launches(typical), default, tried)[0]) == "faster"

    defaults = [launches(1) for _ in range(studies)]
    assert sum(any(wins(1, d) for _ in range(tried)) for d in defaults) <= 0.05 * studies
    assert sum(wins(0.85, default) for default in defaults) >= 0.9 * studies


@pytest.fixture
def tuned(study, monkeypatch):
    """A stand-in for MPICH's launcher, and a program whose marked time follows the settings."""
    study.script(
        "mpiexec",
        'test $1 = --version && echo "HYDRA build details: Version: 5" && exit\n'
        'shift 6; QUIET=1 "$@" & "$@"; wait',
    )
    study.write("profiles/default/site.yaml", {"launcher": "./mpiexec"})
    study.script(
        "work",
        'test "$QUIET" && exit\n'
        'echo "part $PMI_RANK"\n'
        'case "$MPIR_CVAR_GATHER_INTRA_ALGORITHM/$MPIR_CVAR_SCATTER_INTRA_ALGORITHM" in\n'
        "nb/) s=$1;; /nb) s=$2;; /binomial) exit 1;; *) s=0.01;; esac\n"
        "now=$(date +%s.%N); sleep 0.01; echo $now $s | awk '"
        '{printf "begin timed %.6f\\nend timed %.6f\\n", $1, $1 + $2}\' > "$JOULEFRONT_MARKS"',
    )
    monkeypatch.chdir(study.folder)
    monkeypatch.setenv("PATH", f"{study.folder}", prepend=":")

    def measure(seconds):
        program = {"run": f"./work {seconds}", "ranks": 2, "tune": ["gather", "scatter"]}
        program |= {"oversubscribe": True, "drop_losers": False}
        study.configure(programs={"p": program}, repeats=SIX, energy={"idle_w": 9, "full_w": 9})
        study.measure()
        write_tuning(Plan(study.plan().spec))
        return (study.results / "tuning/p.env").read_text()

    return measure


def test_winners_go_to_a_file_that_a_shell_can_source(study, tuned):
    text = tuned("0.005 0.008")
    assert {row["setting"]: row["verdict"] for row in study.rows("tuning")} == {
        "gather:binomial": "same",
        "gather:nb": "faster",
        "scatter:binomial": "failed",
        "scatter:nb": "faster",
    }
    assert "# gather:nb: 50.0% less time" in text
    assert "never launched together" in text
    shown = succeeded(run("sh", "-c", ". results/tuning/p.env; env")).stdout
    assert "MPIR_CVAR_SCATTER_INTRA_ALGORITHM=nb" in shown
    assert "tuning" not in study.rows("recommendations")[0]["label"]
    assert "source tuning/p.env" in list(tuning.blocks(Results(study.results)))[1]


def test_no_winner_is_a_result(tuned):
    text = tuned("0.01 0.012")
    assert "keep the defaults" in text
    assert "export" not in text


def test_settings_add_to_the_cases_and_do_not_multiply_them(study):
    asked = {"ranks": [2, 3, 4], "oversubscribe": True, "operations": "bcast", "tune": "all"}
    cases = study.configure(benchmarks={"collectives": asked}).plan().cases.values()
    tried = {(case.layout.ranks, case.tuning.partition(":")[0]) for case in cases if case.tuning}
    assert tried == {(4, "bcast"), (4, "eager")}
    with pytest.raises(BadInput, match="nothing to tune without MPI"):
        study.configure(programs={"p": {"run": "true", "tune": "all"}}).plan()


def test_the_collectives_benchmark_is_compared_by_its_latencies(study, monkeypatch):
    """Each setting halves the latency of small messages, and adds a quarter to that of large."""
    monkeypatch.chdir(study.folder)
    study.configure(benchmarks={"collectives": {"ranks": 2, "tune": ["allreduce"]}})
    plan, tables = study.plan(), constructed.Study(study.results)
    for case in plan.cases.values():
        row = tables.case(1, 1, case_id=case.case_id, dropped=False, energies_j=[1] * 7)
        small, large, other = (1, 125, 900) if case.tuning else (2, 100, 9)
        latencies = {"allreduce.8": small, "allreduce.4096": large, "bcast.8": other}
        metrics = {f"latency.{name}": value for name, value in latencies.items()}
        for number, share in enumerate(constructed.SPREAD):
            tables.metrics(row, metrics, [share], session_id="job", round=number)
        tables.metrics(row, metrics, [1000], session_id="job", round=0, phase="warmup")
    tables.write()
    write_tuning(plan)
    rows = study.rows("tuning")
    assert {(row["figure"], row["verdict"], row["n"]) for row in rows} == {("latency", "faster", 7)}
    assert rows[0]["ratio"] == pytest.approx(math.sqrt(0.5 * 1.25))
    assert rows[0]["worst_ratio"] == pytest.approx(1.25)
