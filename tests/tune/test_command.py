"""`joulefront tune` as a user calls it."""

import json

import pytest

from joulefront import read_results
from joulefront.tune import running
from joulefront.tune.length import Question
from studies import succeeded
from support import joulefront, joulefront_here
from user_files import user_files


@pytest.mark.slow
def test_a_short_program_is_tuned_whole_and_only_once(here):
    here.script("app", 'echo "$1" > out; sleep 0.$((OMP_NUM_THREADS == 1 ? 1 : 5))')
    here.configure("programs: {mine: {run: 'false'}}")
    call = ("tune", "--json", "--price", "0.3", "--", "OMP_NUM_THREADS=2", "./app", "{x}")
    before = user_files(here)
    planned = json.loads(succeeded(joulefront("tune", "-n", *call[1:])).stdout)
    assert (planned["current"]["threads"], planned["recommended"]) == (2, None)
    assert user_files(here) == before

    data = json.loads(succeeded(joulefront(*call)).stdout)
    assert (data["current"]["threads"], data["recommended"]["threads"]) == (2, 1)
    assert data["recommended"]["node_hours"] == pytest.approx(data["recommended"]["time_s"] / 3600)
    assert data["recommended"]["energy_j"] < data["current"]["energy_j"]
    assert data["command"].endswith("./app '{x}'")
    assert data["tuning_node_hours"] > 6 * data["current"]["node_hours"]
    after = user_files(here)
    assert {path: after[path] for path in before} == before
    assert {path.name for path in here.folder.iterdir()} == {"app", "config", data["study"][:15]}

    journals = sorted(here.folder.glob("tune-*/*/journal/*"))
    assert json.loads(succeeded(joulefront(*call)).stdout) == data
    assert sorted(here.folder.glob("tune-*/*/journal/*")) == journals
    assert read_results(data["results"]).recommendations.cost[0] > 0


def test_a_long_program_is_launched_once_and_then_tune_asks(here, understood, monkeypatch):
    monkeypatch.setattr(running, "TRIAL_S", 1)
    here.script("app", "echo iteration 1; sleep 100")
    found = understood("./app")
    with pytest.raises(Question, match=r"(?s)--steps N.*--progress.*--whole.*\n  iteration 1$"):
        running.require_short(found, verbose=False)
    assert len(read_results(found.folder.path / "trial").launches) == 1
    assert not found.folder.config.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.sh"], "missing.sh: no such file"),
        (["--", "./missing"], "'./missing' does not exist"),
        (["--deadline", "soon", "--", "true"], "--deadline"),
        (["lmp", "-in", "in.lj"], "A command goes after `--`"),
        (["--", "sbatch", "job.sh"], "joulefront tune job.sh"),
        (["job.sh"], "--line"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(here, arguments, message):
    here.write("job.sh", "#!/bin/bash\n#SBATCH -n 1\nsrun ./a\nsrun ./b\n")
    done = joulefront_here("tune", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert [path.name for path in here.folder.iterdir()] == ["job.sh"]
