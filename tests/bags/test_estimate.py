import numpy as np
import pytest

from joulefront.bags.estimate import Sample, batches, forecast
from joulefront.bags.runtimes import Runtimes, read_runtimes
from joulefront.bags.sampling import SamplingReplay
from joulefront.bags.simulate import SimulatedNode, simulate
from joulefront.search.prober import draw
from support import shared


def test_every_task_has_the_same_chance_in_a_stratified_draw():
    rng = np.random.default_rng(1)
    draws = [draw(np.arange(10), 7, rng) for _ in range(2000)]
    assert all(len(set(each)) == 7 for each in draws)
    assert np.bincount(np.concatenate(draws)) / 2000 == pytest.approx([0.7] * 10, abs=0.04)


def test_batches_never_repeat_a_task():
    drawn = list(batches(np.arange(50), 30, 99, np.random.default_rng(1)))
    assert list(map(len, drawn)) == [30, 6, 8, 6]
    assert sorted(np.concatenate(drawn)) == list(range(50))


def test_a_trial_sees_only_its_sample():
    seconds = np.random.default_rng(1).lognormal(size=200)
    seen, _ = SamplingReplay(Runtimes(list(seconds), []), 8).sample(0.1, np.random.default_rng(2))
    others = np.where(np.isin(np.arange(200), seen), seconds, 1e6)
    first, second = (
        SamplingReplay(Runtimes(list(bag), []), 8).trial(0.1, np.random.default_rng(2))
        for bag in (seconds, others)
    )
    assert (first, first.sampled) == (second, 20)


@pytest.mark.parametrize(("name", "most_excess"), [("blast", 1.03), ("bwa_large", 1.2)])
def test_bounds_cover_real_bags_and_follow_their_spread(name, most_excess):
    replay = SamplingReplay(read_runtimes(shared(f"bags/runtimes/{name}.csv")), 32)
    rng = np.random.default_rng(1)
    trials = [replay.trial(0.1, rng) for _ in range(100)]
    assert sum(trial.work_upper_s >= replay.work_s for trial in trials) >= 95
    assert sum(trial.makespan_upper_s >= replay.makespan_s for trial in trials) >= 95
    assert np.median([trial.work_upper_s for trial in trials]) < most_excess * replay.work_s
    makespan_s = np.median([trial.makespan_s for trial in trials])
    assert makespan_s == pytest.approx(replay.makespan_s, rel=0.04)


@pytest.mark.parametrize(("spread", "most_excess"), [(0.03, 1.03), (0.3, 1.2)])
def test_bounds_cover_drawn_bags_and_follow_their_spread(spread, most_excess):
    seconds = np.random.default_rng(1).lognormal(4, spread, 600)
    replay, rng = SamplingReplay(Runtimes(list(seconds), []), 8), np.random.default_rng(2)
    trials = [replay.trial(0.1, rng) for _ in range(40)]
    assert sum(trial.work_upper_s >= seconds.sum() for trial in trials) >= 38
    assert sum(trial.makespan_upper_s >= replay.makespan_s for trial in trials) >= 38
    assert np.median([trial.work_upper_s for trial in trials]) < most_excess * seconds.sum()
    makespan_s = np.median([trial.makespan_s for trial in trials])
    assert makespan_s == pytest.approx(replay.makespan_s, rel=0.04)


def test_a_sequential_sample_stops_once_its_bound_is_close():
    replay = SamplingReplay(Runtimes([99, 100, 101] * 300, []), 8)
    trial = replay.trial(1, np.random.default_rng(1), sequential=True)
    assert trial.sampled < 100
    assert 90_000 <= trial.work_upper_s <= 1.05 * trial.work_s


def test_the_tasks_said_to_be_needed_bring_the_bound_within_5_percent():
    seconds = [8, 10, 12, 15] * 5
    needed = 20 + Sample(seconds, 980).more_needed()
    below, above = needed // 4 * 4 - 4, needed // 4 * 4 + 4
    close = [Sample(np.resize(seconds, size), 1000 - size).is_precise for size in (below, above)]
    assert close == [False, True]


def test_equal_tasks_are_forecast_as_they_are_simulated():
    nodes = [SimulatedNode(2, [10, 30, 45])] * 3
    predicted, truth = forecast(Sample([7] * 9, 1001), nodes), simulate([7] * 1001, nodes)
    assert (predicted.makespan_s, predicted.energy_j) == pytest.approx(
        (truth.makespan_s, truth.energy_j)
    )
    assert truth.makespan_s <= predicted.makespan_upper_s <= truth.makespan_s + 7


def test_the_command_repeats_with_its_seed_and_counts_censored_tasks(bag_command, tmp_path):
    rows = ["900,timeout" if n % 4 == 0 else f"{n + 0.5},ok" for n in range(600)]
    (tmp_path / "bag.csv").write_text("\n".join(["runtime_s,status", *rows]))
    command = "estimate", tmp_path / "bag.csv", "--slots=32"
    data, again = (bag_command(*command, "--seed=3", "--trials=2") for _ in range(2))
    assert (data, data["censored"]) == (again, 150)
    one, other = data["trials"]
    assert one["work_s"] != other["work_s"] and one["censored"] > 0
    assert one["work_s"] < one["work_upper_s"] and one["makespan_s"] < one["makespan_upper_s"]
