"""What is written is read back, and damage ends in a message or in sane figures."""

import json
import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from damage import damaged, seeded
from joulefront.bags import journal
from joulefront.bags.commands import read_tasks
from joulefront.bags.folder import BagFolder
from joulefront.bags.runtimes import Runtimes, read_runtimes
from joulefront.bags.sampling import SamplingReplay
from joulefront.bags.simulate import SimulatedNode, simulate
from joulefront.config.bags import Bag
from joulefront.errors import BadInput


def clock(seconds):
    days, hours = divmod(seconds // 3600, 24)
    return f"{days}-" * bool(days) + f"{hours:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def sacct(seconds):
    rows = [("JobID", "Elapsed"), ("-" * 12, "-" * 12)]
    for job, each in enumerate(seconds, 22_105_866):
        rows += [(f"{job}{step}", clock(each)) for step in ("", ".ba+", ".0")]
    return "".join(f"{job:<12} {elapsed:>12} \n" for job, elapsed in rows)


FORMATS = {
    "table": lambda seconds: "runtime_s,status\n" + "".join(f"{s},ok\n" for s in seconds),
    "sacct": sacct,
    "swf": lambda seconds: "".join(f"1 0 0 {s}{' 1' * 14}\n" for s in seconds),
    "wfformat": lambda seconds: json.dumps(
        {"workflow": {"execution": {"tasks": [{"runtimeInSeconds": s} for s in seconds]}}}
    ),
}


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
@seeded
@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=9), st.data())
def test_runtimes(tmp_path, write, seconds, data):
    (path := tmp_path / "bag").write_text(write(seconds))
    assert read_runtimes(path).seconds == seconds
    path.write_bytes(data.draw(damaged(path.read_bytes())))
    with suppress(BadInput):
        found = read_runtimes(path).seconds
        assert found and all(0 <= each < math.inf for each in found)


@seeded
@given(st.lists(st.floats(0, 3e8), min_size=1, max_size=80), st.integers(1, 9))
def test_bounds_are_finite_and_above_their_estimates(seconds, slots):
    trial = SamplingReplay(Runtimes(seconds, []), slots).trial(0.3, np.random.default_rng(0))
    assert 0 <= trial.work_s <= trial.work_upper_s < math.inf
    assert trial.work_s / slots * (1 - 1e-9) - 1e-200 <= trial.makespan_s
    assert trial.makespan_s <= trial.makespan_upper_s < math.inf


@seeded
@given(st.lists(st.floats(0.1, 99), min_size=1, max_size=20), st.integers(1, 4), st.integers(1, 9))
def test_a_boot_only_delays_and_switching_off_never_costs(seconds, nodes, boot_s):
    def outcome(**switching):
        return simulate(seconds, [SimulatedNode(2, [10, 14, 20], **switching)] * nodes)

    plain, booted = outcome(), outcome(boot_s=boot_s, boot_j=7)
    assert booted.makespan_s == pytest.approx(plain.makespan_s + boot_s)
    assert booted.energy_j == pytest.approx(plain.energy_j + 7 * nodes)
    assert outcome(off_w=1, shutdown_s=5, shutdown_j=90).energy_j <= plain.energy_j


COMMANDS = ["true", "echo 'a  #b'", "awk '{print $1}' é", "echo a \\\n  b", "echo \\\\"]


@seeded
@given(st.lists(st.sampled_from(COMMANDS), min_size=1), st.sampled_from(["\n", "\r\n"]), st.data())
def test_task_lists(tmp_path, commands, newline, data):
    (path := tmp_path / "tasks").write_text("\n\n# remark \\\n".join(commands), newline=newline)
    tasks = read_tasks(Bag(tasks=path))
    assert [task.command for task in tasks] == commands
    assert len({task.key for task in tasks}) == len(commands)
    path.write_bytes(data.draw(damaged(path.read_bytes() + b"\necho {threads}")))
    with suppress(BadInput):
        for task in read_tasks(Bag(tasks=path)):
            assert "\0" not in task.argv({"threads": 1})[-1]


@seeded
@given(st.data())
def test_damage_to_a_line_of_the_journal_loses_no_other(tmp_path_factory, data):
    folder = BagFolder(tmp_path_factory.mktemp("bag"))
    with folder.locked():
        path = folder.begin(journal.RUN)
    for task, key in enumerate("abc", 1):
        journal.append(path, kind="attempt", task=task, key=key, status="ok", code=0)
    lines = path.read_bytes().splitlines()
    line = data.draw(st.integers(0, 3))
    cut = st.integers(0, len(lines[line])).map(lambda end: lines[line][:end])
    lines[line] = data.draw(cut | damaged(lines[line]))
    path.write_bytes(b"\n".join(lines))
    try:
        done = {key for key, attempt in folder.latest().items() if attempt["status"] == "ok"}
    except BadInput as error:
        assert line == 0 and "newer joulefront" in str(error)
    else:
        assert done >= {key for task, key in enumerate("abc", 1) if task != line}
