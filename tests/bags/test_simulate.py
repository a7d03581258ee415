import json
import math
import random
from dataclasses import astuple
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from joulefront.bags.runtimes import read_runtimes
from joulefront.bags.simulate import SimulatedNode, SimulatedRun, simulate
from joulefront.errors import BadInput
from support import missing, run, shared, tool

SYSTEM_PYTHON = Path("/usr/bin/python3")


def test_one_node_steps_down_its_table_of_watts():
    # Two tasks run until 4 s, and one until 5 s.
    assert simulate([4, 2, 3], [SimulatedNode(2, [10, 25, 30])]) == SimulatedRun(
        5, 4 * 30 + 25, 0, 0.9, 25
    )


@pytest.mark.parametrize(("off_w", "idle_j"), [(None, 80), (1, 8), (0, 0)])
def test_a_drained_node_idles_or_is_switched_off(off_w, idle_j):
    nodes = [SimulatedNode(1, [10, 50]), SimulatedNode(1, [10, 100], speed=2, off_w=off_w)]
    assert simulate([10, 2, 2], nodes) == SimulatedRun(
        10, 500 + 200 + idle_j, idle_j, 0.6, 400 + idle_j
    )


@pytest.mark.parametrize(
    ("shutdown_s", "shutdown_j", "drained_j"), [(2, 30, 30 + 6), (2, 90, 80), (9, 1, 80)]
)
def test_a_node_is_switched_off_only_where_that_saves(shutdown_s, shutdown_j, drained_j):
    node = SimulatedNode(1, [10, 50], off_w=1, shutdown_s=shutdown_s, shutdown_j=shutdown_j)
    assert simulate([10, 2], [node, node]).energy_j == 12 * 50 + drained_j


def test_a_node_that_boots_joins_late():
    awake, off = SimulatedNode(1, [10, 50]), SimulatedNode(1, [10, 50], boot_s=5, boot_j=300)
    # The first node runs tasks at 0, 4 and 8 s, and the second at 5 s.
    expected = SimulatedRun(12, 16 * 50 + 300 + 30, 330, 16 / 24, 3 * 50 + 30)
    assert simulate([4] * 4, [awake, off]) == expected


def test_no_work_takes_nothing():
    node = SimulatedNode(2, [1, 2, 3])
    assert simulate([], [node]) == simulate([0, 0, 0], [node]) == SimulatedRun(0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: SimulatedNode(0, [1]),
        lambda: SimulatedNode(2, [1, 2]),
        lambda: SimulatedNode(1, [1, math.nan]),
        lambda: SimulatedNode(1, [1, 2], speed=0),
        lambda: SimulatedNode(1, [1, 2], off_w=-1),
        lambda: simulate([1], []),
        lambda: simulate([1, -1], [SimulatedNode(1, [1, 2])]),
        lambda: simulate([1, math.nan], [SimulatedNode(1, [1, 2])]),
    ],
)
def test_impossible_input_is_refused(attempt):
    with pytest.raises(BadInput):
        attempt()


def by_counting(runtimes, nodes):
    """In exact arithmetic, count the tasks on each node between one event and the next."""
    owners = [index for index, node in enumerate(nodes) for _ in range(node.slots)]
    free, spans = [Fraction(0)] * len(owners), []
    for runtime in runtimes:
        slot = free.index(min(free))
        start = free[slot]
        free[slot] += runtime / Fraction(nodes[owners[slot]].speed)
        spans.append((owners[slot], start, free[slot]))
    energy = idle = tail = 0
    for start, end in pairwise(sorted({0, *(end for _, _, end in spans)})):
        for index, node in enumerate(nodes):
            running = sum(owner == index and a <= start < b for owner, a, b in spans)
            off = not running and node.off_w is not None
            joules = (min(node.off_w, node.watts[0]) if off else node.watts[running]) * (
                end - start
            )
            energy += joules
            idle += 0 if running else joules
            tail += joules if start >= min(free) else 0
    return max(free), energy, idle, sum(free) / len(free) / max(free), tail


any_node = st.builds(
    lambda watts, speed, off_w: SimulatedNode(len(watts) - 1, watts, speed, off_w),
    st.lists(st.integers(0, 500), min_size=2, max_size=5),
    st.sampled_from([0.5, 1, 2]),
    st.none() | st.integers(0, 20),
)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=25), st.lists(any_node, min_size=1, max_size=4)
)
def test_any_table_of_watts_with_many_ties(runtimes, nodes):
    expected = [float(figure) for figure in by_counting(runtimes, nodes)]
    assert astuple(simulate(runtimes, nodes)) == pytest.approx(expected, rel=1e-12, abs=1e-9)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.floats(1e-9, 1e9), min_size=1), st.integers(1, 8))
def test_work_is_conserved_and_grahams_bounds_hold(runtimes, slots):
    outcome = simulate(runtimes, [SimulatedNode(slots, range(slots + 1))])
    work, longest = math.fsum(runtimes), max(runtimes)
    assert outcome.energy_j == pytest.approx(work, rel=1e-12)
    assert outcome.makespan_s >= max(work / slots, longest) * (1 - 1e-12)
    assert outcome.makespan_s <= (longest + (work - longest) / slots) * (1 + 1e-12)


def assert_simgrid_agrees(runtimes, hosts):
    bag = json.dumps({"runtimes": runtimes, "nodes": hosts})
    done = run(tool(SYSTEM_PYTHON), Path(__file__).with_name("simgrid_bag.py"), input=bag)
    if "No module named 'simgrid'" in done.stderr:
        missing("python3-simgrid is not installed")
    assert done.returncode == 0, done.stderr
    nodes = []
    for host in hosts:
        step = (host["full"] - host["awake"]) / host["slots"]
        busy = [host["awake"] + step * tasks for tasks in range(1, host["slots"] + 1)]
        nodes.append(
            SimulatedNode(host["slots"], [host["idle"], *busy], host["speed"], host["off_w"])
        )
    outcome = simulate(runtimes, nodes)
    ours = {"makespan_s": outcome.makespan_s, "energy_j": outcome.energy_j}
    assert ours == pytest.approx(json.loads(done.stdout), rel=1e-9)


BIG = {"slots": 4, "speed": 1.0, "idle": 95, "awake": 120, "full": 200, "off_w": None}
SMALL = {"slots": 1, "speed": 0.7, "idle": 20, "awake": 30, "full": 45, "off_w": 3}


@pytest.mark.parametrize("tasks", [7, 3000])
@pytest.mark.parametrize("hosts", [[BIG] * 8, [BIG, SMALL, BIG | {"off_w": 10}] * 5])
def test_simgrid_agrees(hosts, tasks):
    rng = random.Random(1)
    assert_simgrid_agrees([rng.lognormvariate(3, 1) for _ in range(tasks)], hosts)


@pytest.mark.parametrize("name", ["blast", "bwa_large"])
def test_simgrid_agrees_on_real_bags(name):
    runtimes = read_runtimes(shared(f"bags/runtimes/{name}.csv")).seconds
    assert_simgrid_agrees(runtimes, [BIG, SMALL] * 4)
