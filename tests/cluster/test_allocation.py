"""Studies inside an allocation that the user already holds."""

import json

from joulefront.machine.topology import usable_cores
from studies import ONCE, TABLES, fell_short, succeeded
from support import extra_mpi, tool


def test_a_study_uses_the_nodes_of_salloc(plain_cluster, study):
    study.compile_mpi_program(extra_mpi("mpich") / "bin/mpicc")
    (study.folder / "hello").rename(study.folder / "of-mpich")
    study.compile_mpi_program()
    study.compile_mpi_program(name="late_rank")
    mark = 'echo {} timed $(date +%s.%N) >> "$JOULEFRONT_MARKS"'
    first_rank = "test $SLURM_PROCID = 0 || exit 0"
    study.script("marks", f"{first_rank}; {mark.format('begin')}; sleep 0.2; {mark.format('end')}")
    study.script("cards", f"echo $SLURM_PROCID:$CUDA_VISIBLE_DEVICES >> {study.beside('cards')}")
    study.script("work", "echo part $SLURM_PROCID")
    build = "hostname >> builders; cp work {build}"
    same_bits = {"metrics": {"sum": r"sum = (\S+)"}, "agree": {"sum": 0}}
    policies = {"knobs": {"wait": ["stock", "lowpower"]}}
    study.configure(
        repeats=ONCE,
        programs={
            "hello": {"run": "./hello", "scaling": {"max_nodes": 2, "ranks_per_node": 2}},
            "apart": {"run": "./of-mpich", "nodes": 2, "mpi": "bare"},
            "pmi2": {"run": "./of-mpich", "nodes": 2, "mpi": "pmi2", "check": "ranks = 2"},
            "hydra": {"run": "./of-mpich", "nodes": 2, "mpi": "hydra", "check": "ranks = 2"},
            "late": {"run": "./late_rank", "nodes": 2, "ranks": 4} | same_bits | policies,
            "serial": {"run": "hostname", "check": "^n1$", "gpus": 1},
            "marks": {"run": "./marks", "nodes": 2},
            "profiled": {"run": "./late_rank", "nodes": 2, "repeats": {"profile": 1}},
            "cards": {"run": "./cards", "nodes": 2, "ranks": 4, "gpus": 1},
            "built": {"build": build, "run": "{build}/work", "nodes": 2, "layout": "ranks"},
            "hangs": {"run": "sleep 500", "nodes": 2, "timeout": "2s"},
        },
    )
    hydra = str(extra_mpi("mpich") / "bin/mpiexec")
    study.site(mpis={"bare": "srun --mpi=none", "pmi2": "srun --mpi=pmi2", "hydra": hydra})
    fell_short(plain_cluster.run_inside(study, "salloc --nodes=2 --exclusive --gres=gpu:2"))
    # Slurm kills the ranks of a timeout, and any number of them may report first.
    (hung,) = [row for row in study.rows("launches") if row["program"] == "hangs"]
    assert hung["status"] == "timeout"
    launches = (row for row in study.rows("launches") if row["program"] not in ("built", "hangs"))
    rows = {(row["program"], row["hosts"]): row for row in launches}
    assert {key: (row["status"], row["ranks"]) for key, row in rows.items()} == {
        ("hello", "n1"): ("ok", 2),
        ("hello", "n1,n2"): ("ok", 4),
        ("serial", "n1"): ("ok", 1),
        ("marks", "n1,n2"): ("ok", 2),
        ("pmi2", "n1,n2"): ("ok", 2),
        ("hydra", "n1,n2"): ("ok", 2),
        ("late", "n1,n2"): ("ok", 4),
        ("profiled", "n1,n2"): ("ok", 2),
        ("cards", "n1,n2"): ("ok", 4),
        ("apart", "n1,n2"): ("failed", 2),
    }
    assert "separate one-rank jobs" in rows["apart", "n1,n2"]["reason"]
    assert "not enforced" in rows["hello", "n1"]["warnings"][0]
    assert [case["status"] for case in study.rows("cases") if case["wait"]] == ["ok", "ok"]
    marked = [row["host"] for row in study.rows("energy") if row["region"] == "timed"]
    assert marked == ["n1", "n2"]
    (profiled,) = study.rows("efficiencies")
    assert profiled["load_balance"] < 0.8
    (peers,) = [check for check in study.rows("checks") if check["name"] == "slow node"]
    assert "its peers" in peers["text"]
    ranks = [row for row in study.rows("ranks") if row["launch_id"] != profiled["launch_id"]]
    assert [row["host"] for row in ranks] == ["n1", "n1", "n2", "n2"]
    assert sum(row["asleep_s"] for row in ranks[2:]) > 0
    assert sorted(study.beside("cards").read_text().split()) == ["0:0", "1:1", "2:0", "3:1"]
    _check_the_nodes_built_once_and_gave_their_topology(study)
    assert len(plain_cluster.jobs(study)) == 1


def _check_the_nodes_built_once_and_gave_their_topology(study):
    """Slurm is told of four cores a node. The nodes themselves know better, and bind nothing."""
    assert (study.folder / "builders").read_text() == "n1\n"
    cases = [case for case in study.rows("cases") if case["program"] == "built"]
    assert {case["status"] for case in cases} == {"ok"}
    most = max(case["ranks"] for case in cases if case["bind"] == "compact")
    assert most == 2 * min(usable_cores(), 4)
    assert "--distribution=block:block" in cases[0]["command"]
    assert any("was not enforced" in text for text in cases[0]["warnings"])


def test_a_clock_that_slurm_sets_is_read_back(cluster, study):
    """A prolog stands in for Slurm's own write to cpufreq, which these nodes lack."""
    cpus = "for cpu in $(seq 0 $(nproc --all)); do mkdir -p sys/devices/system/cpu/cpu$cpu/cpufreq"
    setspeed = "echo $SLURM_CPU_FREQ_REQ > sys/devices/system/cpu/cpu$cpu/cpufreq/scaling_setspeed"
    study.script("prolog", f'cd "$(dirname "$0")"; {cpus}; {setspeed}; done')
    study.write("sys/empty", "")
    program = {"run": "sleep 3", "ranks": 1, "knobs": {"cpu_mhz": 1500}}
    study.configure(repeats=ONCE, programs={"work": program}, energy={"sysfs": "sys"})
    study.site(launcher=f"{tool('srun')} '--task-prolog={study.folder}/prolog'")
    succeeded(cluster.run_inside(study, "srun --nodes=1 --exclusive", TABLES))
    (launch,) = study.rows("launches")
    assert json.loads(launch["knobs"]) == {"cpu_mhz": 1500}
    # That tree has no sensor, so Slurm's accounting is the only one.
    assert (launch["energy_source"], launch["energy_method"]) == ("sacct", "counter")
    assert 0.95 * 300 < launch["energy_j"] < 1.05 * 100 * launch["time_s"]
