"""That an unbound rank fails is also seen on the test cluster, whose Slurm binds nothing."""

import json
from copy import deepcopy

import pytest

from energy.fake_nvml import FakeGpu, FakeNvml
from joulefront.machine.topology import Core
from joulefront.verify import placement
from joulefront.verify.evidence import Evidence, ProbeLaunch
from joulefront.verify.probe import PREFIX
from verify.checking import by_name, card, cuda_driver, states

# Two sockets of two cores, each with two hardware threads, numbered as Linux does.
SMT_CORES = [Core(n // 2, n // 2, 0, [n, n + 4]) for n in range(4)]


def test_threads_are_found_where_they_run(checker):
    """One launch for real. Its records then stand for those of a node with SMT."""
    nodes = checker.nodes()
    hybrid = placement.programs(nodes)["default-binding"] | {"ranks": 1, "threads": 2}
    checker.set({"OMP_THREAD_LIMIT": "1"})
    evidence = checker.measure({"layouts": hybrid | {"bind": "compact"}})
    check = by_name(placement.judge(nodes, evidence))["threads on cores"]
    assert (check.state, check.text[-12:]) == ("failed", "had 1 thread")
    assert "OMP_THREAD_LIMIT" in check.cure

    def verdict(bind, threads, *ranks):
        (real,), session = deepcopy(evidence.launches), deepcopy(evidence.sessions[0])
        real.entry.factors |= {"ranks": len(ranks), "threads": threads, "bind": bind}
        keys = ("cpus", "threads_on", "widest")
        records = (real.records[0] | dict(zip(keys, rank, strict=True)) for rank in ranks)
        lines = (f"{PREFIX} {json.dumps(each | {'threads': threads})}" for each in records)
        session.cores = SMT_CORES
        launch = ProbeLaunch(real.entry, real.launch, "\n".join(lines), {})
        checks = placement.judge(nodes, Evidence([launch], sessions=[session]))
        (check,) = (each for each in checks if each.state != "skipped")
        return f"{check.state} {check.name}: {check.text.partition(': ')[2]}"

    second = "2-3,6-7", "2,7", 2
    assert verdict("compact", 2, ("0-1,4-5", "0,5", 2), second) == "passed threads on cores: "
    assert verdict("compact", 2, ("0-1,4-5", "0,4", 2), second).endswith("shared 1 core")
    assert verdict("compact", 2, ("0-1,4-5", "0-1", 4), second).endswith("move over 4 CPUs")
    assert "had CPUs 0,4 | 1,5, not" in verdict("compact", 2, ("0,4", "0,4", 1), ("1,5", "1,5", 1))
    assert verdict("spread", 1, ("0,4", "0", 2), ("1,5", "1", 2)).startswith("failed ranks on")
    assert verdict("compact-smt", 1, ("0", "0", 1), ("4", "4", 1)) == "passed hardware threads: "
    assert verdict("compact-smt", 1, ("0", "0", 1), ("1", "1", 1)).startswith("failed hardware")
    assert verdict("compact-smt", 2, ("0,4", "0,4", 2)).endswith("move over 2 CPUs")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "sensed", "on_cards", "of_sensors"),
    [
        ("", (0, 1), "each had its own", "NVML read the cards"),
        ("all", (0, 1), "saw 2 cards", "NVML read the cards"),
        ("first", (0, 1), f"shared {card(0)}", "was read, and no rank had it"),
        ("", (0, 7), "each had its own", f"had {card(1)}, which was not read"),
    ],
    ids=["sound", "all visible", "one shared", "another sensed"],
)
def test_cards_are_told_apart_by_uuid(checker, monkeypatch, fault, sensed, on_cards, of_sensors):
    FakeNvml(*(FakeGpu(card(number)) for number in sensed)).install(monkeypatch, checker.sysfs)
    checker.set(cuda_driver(checker.study.beside("driver")) | {"STANDIN_CARDS": fault})
    nodes = checker.nodes("gpu")
    evidence = checker.measure(placement.programs(nodes), "default-binding")
    checks = by_name(placement.judge(nodes, evidence))
    for name, words in {"ranks on cards": on_cards, "cards and sensors": of_sensors}.items():
        assert words in checks[name].text
        assert checks[name].state == ("passed" if words.startswith(("each", "NVML")) else "failed")
    for record in evidence.launches[0].records:
        record["cards"] = None
    assert states(placement.judge(nodes, evidence))["ranks on cards"] == "skipped"
