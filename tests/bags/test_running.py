"""Real bags on this computer."""

import itertools
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from energy.fake_sysfs import LiveCounters, rapl_tree
from joulefront.bags import journal, rows
from joulefront.bags.array import write_array
from joulefront.bags.estimate import Forecast
from joulefront.bags.folder import BagFolder
from joulefront.bags.metering import EnergyReader
from joulefront.bags.progress import progress
from joulefront.bags.runner import BagRunner, NoChoice
from joulefront.bags.survey import NothingFinished
from joulefront.config.bags import Bag
from joulefront.config.site import Site
from joulefront.config.study import EnergySettings
from joulefront.energy import sampler
from joulefront.energy.knobs.base import settles
from joulefront.energy.model import Calibration
from joulefront.errors import BadInput
from joulefront.machine.topology import this_node
from knobs import kernel
from studies import await_that, succeeded
from support import run


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sys").mkdir()


def runner(lines=None, **keys):
    if lines is not None:
        Path("tasks.txt").write_text("\n".join(lines))
        keys["tasks"] = "tasks.txt"
    energy = EnergySettings(sysfs="sys", rest_w=120)
    return BagRunner(Bag(**{"at_once": 2} | keys), BagFolder(Path("bag")), energy, Site())


def outcome(bag):
    return rows.outcome_row(bag, bag.stored_survey(), None)


def ran():
    return Counter(Path("ran").read_text().split())


def test_every_task_runs_once_and_an_edited_bag_runs_only_its_new_ones():
    lines = [f"echo {n} >> ran; echo said {n}" for n in range(1, 41)]
    bag = runner(["# a remark", "", *lines, lines[0]])
    bag.run()
    assert ran() == Counter([*map(str, range(1, 41)), "1"])
    assert Path("bag/logs/000/7.log").read_text() == "said 7\n"
    row = outcome(bag)
    assert (row["done"], row["sampled"] + row["run_tasks"]) == (41, 41)
    assert row["energy_method"] == "modelled"
    runner(["echo new >> ran", *lines]).run()
    assert (ran()["new"], ran().total()) == (1, 42)


def test_parameters_stay_single_arguments():
    values = ["a b", "$(touch x)", "it's; true", "{size}", "007", "*"]
    Path("p.csv").write_text("name\n" + "\n".join(f'"{value}"' for value in values))
    for template in ("printf '[%s]' {name} {size}", 'printf "[%s]" "{name}" {size} | cat'):
        keys = {"shell": "|" in template, "parameters": "p.csv", "sweep": {"size": ["1"]}}
        tasks = runner(run=template, **keys).tasks
        said = [run(*task.argv({})).stdout for task in tasks]
        assert said == [f"[{value}][1]" for value in values]


def test_failures_are_retried_and_timeouts_are_censored():
    flaky = [f"echo {n} >> ran; test $(grep -cx {n} ran) -gt 1" for n in range(3)]
    bag = runner([*flaky, "exit 3", "sleep 500", *(["true"] * 20)], retries=1, timeout=1.5)
    bag.run()
    row = outcome(bag)
    assert (row["done"], row["failed"], set(ran().values())) == (23, 2, {2})
    assert "task 4: exit status 3" in row["failures"][0] and "5: timed out" in row["failures"][1]


def test_a_sampled_failure_counts_with_its_time():
    bag = runner(["true", "false"] * 6, sample=1)
    bag.survey()
    row = outcome(bag)
    assert (row["sampled"], row["censored"], row["done"]) == (12, 6, 6)
    assert any("6 sampled tasks failed" in text for text in row["warnings"])


def test_a_bag_that_only_fails_is_given_up_after_its_sample():
    with pytest.raises(NothingFinished, match="exit status 1; see bag/logs"):
        runner(["echo x >> ran; false"] * 500).run()
    assert ran()["x"] == 30


def test_an_impossible_deadline_says_what_would_do_and_a_new_one_costs_no_task():
    lines = ["echo x >> ran; sleep 0.05"] * 30
    with pytest.raises(NoChoice, match="would fit if the deadline were"):
        runner(lines, deadline=0.1).run()
    runner(lines, deadline=100).survey()
    assert ran()["x"] == 10


def test_after_kill_9_only_the_tasks_in_flight_run_again(bag_command):
    hang = "if [ $(wc -l < ran) -ge 25 -a ! -e resumed ]; then echo $$ >> hung; exec sleep 500; fi"
    Path("tasks.txt").write_text("".join(f"echo {n} >> ran; {hang}\n" for n in range(45)))
    command = [sys.executable, "-m", "joulefront", "bag", "run", "tasks.txt", "--at-once=2"]
    hung = Path("hung")
    with subprocess.Popen(command, start_new_session=True) as first:
        await_that(lambda: hung.exists() and len(hung.read_text().split()) == 2, first)
        os.killpg(first.pid, signal.SIGKILL)
    Path("resumed").touch()
    tasks = [Path("/proc", pid, "cwd") for pid in hung.read_text().split()]
    assert settles(lambda: not any(task.exists() for task in tasks), within_s=20)
    row = bag_command("run", "tasks.txt")
    assert row["done"] == 45
    assert Counter(ran().values()) == {1: 43, 2: 2}


def test_a_repeat_that_was_cut_short_is_no_longer_done():
    bag = runner(["true"] * 3)
    bag.run()
    bag.folder.begin("probe", again=[bag.tasks[1].key])
    assert bag.unfinished() == [bag.tasks[1]]


def test_the_search_finds_the_faster_alternative_and_finishes_every_task():
    keys = {"alternatives": {"pause": ["0.25", "0"]}, "at_once": 1, "repeatable": True}
    script = "sleep {pause}; echo {n} >> ran"
    bag = runner(run=script, shell=True, sweep={"n": list(range(70))}, **keys)
    bag.run()
    row = outcome(bag)
    assert row["label"].endswith("pause=0") and row["probes"] > 2
    assert (row["done"], len(ran())) == (70, 70)


def test_sensors_are_read_and_knobs_are_held_while_tasks_run(monkeypatch, quiet_node):
    """Constructed counters and caps stand in for hardware."""
    monkeypatch.setenv("JOULEFRONT_CACHE", str(Path("cache").absolute()))
    zone = rapl_tree(Path("sys"), sockets=1, dram=False)["package-0"]
    kernel.policy(Path("sys"), sorted(os.sched_getaffinity(0)))
    (clock,) = Path("sys").glob("devices/system/cpu/cpufreq/*/scaling_max_freq")
    before = clock.read_text()
    bag = runner([f"cat {clock} >> ran; sleep 0.5"] * 8, knobs={"cpu_mhz": 1500})
    with LiveCounters({zone: 80}):
        bag.run()
    row = outcome(bag)
    assert (ran(), clock.read_text()) == ({"1500000": 8}, before)
    assert (row["energy_method"], row["energy_boundary"]) == ("mixed", "node")
    assert row["actual_energy_j"] == pytest.approx(200 * row["actual_makespan_s"], rel=0.06)
    with pytest.raises(BadInput, match="cannot set and restore"):
        write_array(Path("a.sh"), bag, bag.plan(bag.stored_survey(), 8).choice, bag.tasks)


def test_starting_the_tasks_is_no_other_work_and_another_rest_is_surveyed_anew(monkeypatch):
    """The node is quiet but for this process and its children."""
    zone = rapl_tree(Path("sys"), sockets=1, dram=False)["package-0"]
    monkeypatch.setattr(sampler, "busy_cpu_s", lambda: sum(os.times()[:4]))
    bag = runner([f"true {n}" for n in range(200)])
    with LiveCounters({zone: 80}, period_s=0.02):
        bag.run()
    assert not [text for text in outcome(bag)["warnings"] if "shared" in text]
    other = BagRunner(bag.bag, bag.folder, EnergySettings(sysfs="sys", rest_w=500), Site())
    assert (bool(bag.stored_survey()), other.stored_survey()) == (True, None)


@pytest.mark.slow
def test_a_search_does_not_rank_energy_that_other_work_is_in(monkeypatch, capsys):
    """The other work is pretended: ten busy cores, from the first task on."""
    zone = rapl_tree(Path("sys"), sockets=1, dram=False)["package-0"]
    busy = itertools.count(0, 10)
    monkeypatch.setattr(sampler, "busy_cpu_s", lambda: next(busy) * Path("ran").exists())
    keys = {"alternatives": {"pause": ["0.1", "0.02"]}, "at_once": 1, "repeatable": True}
    bag = runner(
        run="sleep {pause}; echo {n} >> ran", shell=True, sweep={"n": [*range(70)]}, **keys
    )
    with LiveCounters({zone: 800}):
        bag.run()
    row = outcome(bag)
    assert "Other work shares the nodes" in "".join(capsys.readouterr())
    assert (row["energy_method"], row["done"]) == ("modelled", 70)
    assert row["actual_energy_j"] > 700 * row["actual_makespan_s"]  # no less than it drew at idle


def test_the_array_script_runs_what_the_sample_left():
    bag = runner(
        run=["sh", "-c", 'echo "$0" >> ran', "{n}'"], sweep={"n": list(range(30))}, nodes=3
    )
    bag.survey()
    left = bag.unfinished()
    write_array(Path("a.sh"), bag, bag.plan(bag.stored_survey(), len(left)).choice, left)
    assert "#SBATCH --array=1-3" in Path("a.sh").read_text()
    for element in "1231":
        succeeded(run("bash", "a.sh", env={"SLURM_ARRAY_TASK_ID": element}))
    assert (ran(), bag.unfinished()) == ({f"{n}'": 1 for n in range(30)}, [])


def test_slots_share_the_gpus_that_there_are(monkeypatch):
    """No GPU is used: the tasks only say which they were given."""
    say = "echo $CUDA_VISIBLE_DEVICES >> ran; sleep 0.1"
    bag = runner([say] * 12, gpus=1, at_once=3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,7")
    bag.survey()
    assert ran().keys() == {"4", "7"}
    Path("ran").unlink()
    left = bag.unfinished()
    write_array(Path("a.sh"), bag, bag.plan(bag.stored_survey(), len(left)).choice, left)
    assert "--gres=gpu:2" in Path("a.sh").read_text()
    succeeded(run("bash", "a.sh", env={"SLURM_ARRAY_TASK_ID": "1"}))
    assert ran().keys() == {"4", "7"}


def test_a_runs_energy_keeps_its_flags_and_its_kind():
    bag = runner(["true"] * 9)
    bag.run()
    end = journal.records(path := bag.folder.files()[-1])[-1]
    journal.append(path, **end | {"energy_flags": ["short"]})
    assert "The run's energy is flagged: short." in outcome(bag)["warnings"]
    journal.append(path, **end | {"energy_method": "counter"})
    assert outcome(bag)["energy_method"] == "modelled" and "actual_energy_j" not in outcome(bag)


def test_nodes_whose_calibrations_have_other_boundaries_share_the_plain_model():
    fit = Calibration(30, 90, "package", "powercap", 5, (0.9, 1.1))
    nodes = [
        SimpleNamespace(
            gpu_models=[],
            sensors=[],
            host=host,
            node=this_node(),
            tdp_w=100,
            calibration=calibration,
        )
        for host, calibration in (("a", fit.to_json()), ("b", None))
    ]
    settings = EnergySettings(rest_w=0)
    alone, both = (EnergyReader(each, [], settings, False) for each in (nodes[:1], nodes))
    assert (alone.boundary, alone.idle_w) == ("package", {"a": fit.idle_w})
    assert both.boundary == "node" and both.idle_w["a"] == both.idle_w["b"]


def test_progress_warns_of_a_deadline_that_will_be_missed():
    attempts = [{"task": 1, "status": "failed"}, {"task": 1, "status": "ok"}]
    attempts.append({"task": 2, "status": "timeout"})
    found = progress(attempts, 10, 50, 60, lambda _, left: Forecast(2 * left, 3 * left, 0, 0))
    assert found == (
        "1 of 10 done, 1 failed; the deadline will probably be missed",
        16,
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"lines": ["# nothing", ""]}, "the bag is empty"),
        ({"lines": ["true", "echo {threads} {thread}"]}, "line 2.*did you mean 'threads'"),
        ({"lines": ["true", "echo " + "x" * 10**5]}, "line 2: a command of over"),
        ({"run": "echo {n} {threads}", "parameters": "p.csv"}, "'threads' would be ignored"),
        ({"run": "echo {sise}", "sweep": {"size": [1]}}, "size"),
        ({"run": "echo {n} > out", "sweep": {"n": [1]}}, "needs a shell"),
        ({"run": "./gone {n}", "sweep": {"n": [1]}}, "'./gone' is not found"),
        ({"lines": ["true"], "threads": 10**6}, "fits no node"),
        ({"lines": ["true"], "knobs": {"cpu_mhz": 1500}}, "without an energy sensor"),
    ],
)
def test_bad_bags_get_the_cause(keys, cause):
    Path("p.csv").write_text("n,threads\n1,8\n")
    with pytest.raises(BadInput, match=cause):
        runner(**keys).run()


def test_the_plan_is_described_only_by_the_call_that_made_it(bag_command):
    def said(stage, name):
        Path(name).write_text("true\n" * 12)
        return bag_command(stage, name, "--sysfs=sys", "--at-once=2", as_json=False)

    for text in (said("plan", "a"), said("run", "b")):
        assert "A sample of" in text and "Power is modelled" in text
    text = said("run", "a")
    assert text.startswith("The last run") and text.endswith("12 of 12 tasks done.\n")
    assert "A sample of" not in text and "Power is modelled" not in text
