"""A bag's limits hold for its planning too, and a study's budget holds for its bags."""

import contextlib
import time
from pathlib import Path

import numpy as np
import pytest

from bags.test_search import CLOCKS, NODE, memory_bound
from joulefront.bags import rows, wording
from joulefront.bags.plan import plan
from joulefront.bags.recorded import RecordedBackend
from joulefront.bags.runner import BagRunner, NoChoice
from joulefront.bags.spending import OutOfBudget, Spent
from joulefront.bags.survey import survey
from joulefront.config.bags import Bag
from joulefront.config.reading import Mistake
from joulefront.config.site import Site
from joulefront.pipeline.bags import BagJobs
from joulefront.pipeline.files import Files
from joulefront.runner import budget
from joulefront.search import loop
from joulefront.search.bag_space import configurations
from joulefront.store import bag_usage
from studies import ONCE, is_alive

NODES = [1, 2, 4, 8, 16, 32]


def recorded(**keys):
    bag = Bag(run="task", knobs=CLOCKS, repeatable=True, **keys)
    space = configurations(bag, [NODE])
    runtimes = np.random.default_rng(0).lognormal(3, 0.5, 3000).tolist()
    sweep = {each: memory_bound(each) for each in space}
    backend = RecordedBackend(runtimes, sweep, 60, 0.02, 1)
    return bag, backend, loop.search(survey(bag, space, range(3000), 32, 1), backend.probe)


def test_planning_on_one_node_leaves_time_for_a_run_on_many():
    _, unhurried, _ = recorded()
    bag, backend, found = recorded(deadline=1500)
    assert unhurried.spent_s > 1500
    rest = 3000 - len(backend.finished)
    choice = plan(found, bag, {"big": NODES}, rest, Spent(backend.spent_s)).choice
    assert backend.spent_s + backend.whole_bag(*choice.parts[0]).makespan_s <= 1500


def test_each_limit_is_for_what_is_spent_and_the_rest_together():
    bag, _, found = recorded(search="none")

    def planned(spent, budget_s=np.inf, held=0, **limits):
        limited = bag.model_copy(update=limits)
        return plan(found, limited, {"big": NODES}, 3000, spent, budget_s, held)

    free = planned(Spent())
    calm, soonest = free.choice.forecast, free.front[0].forecast
    deadline, energy_j = 1.01 * calm.makespan_upper_s, 1.01 * calm.energy_upper_j
    assert planned(Spent(), deadline=deadline).choice.nodes == 1
    hurried = planned(Spent(0.6 * deadline), deadline=deadline).choice
    assert hurried.nodes == 4
    late = planned(Spent(deadline), deadline=deadline)
    assert late.choice is None and late.remedy.endswith("spent so far")
    resumed = planned(Spent(deadline, is_resumed=True), deadline=deadline)
    assert resumed.choice.forecast == soonest and "will be missed by" in resumed.remedy
    assert planned(Spent(1, is_resumed=True), deadline=soonest.makespan_s / 2).choice is None

    assert planned(Spent(), energy_budget=energy_j).choice
    assert planned(Spent(0, energy_j / 2, True), energy_budget=energy_j).choice is None

    assert planned(Spent(), deadline).remedy == ""
    assert planned(Spent(), deadline, held=16).choice.nodes == 16
    poor = planned(Spent(node_s=deadline / 2), deadline)
    hours = float(poor.remedy.split("the budget were ")[1].split()[0])
    assert planned(Spent(node_s=deadline / 2), 3600 * hours).choice


@pytest.fixture
def bag_of(study):
    def configured(lines, most_s=None, **keys):
        study.write("tasks.txt", "\n".join(lines))
        bags = {"b": {"tasks": "tasks.txt", "at_once": 2} | keys}
        limit = {"budget": most_s / 3600} if most_s else {}
        study.configure(bags=bags, programs={"p": {"run": "true"}}, repeats=ONCE, **limit)
        return BagRunner.of_study(study.plan().study, "b", Site())

    with contextlib.chdir(study.folder):
        yield configured


def test_the_deadline_runs_on_over_calls_until_the_bag_has_been_run_to_its_end(bag_of, study):
    lines = [f"sleep 0.05 # {n}" for n in range(12)]
    bag = bag_of(lines, deadline=600)
    bag.survey()
    assert bag.spent().time_s >= bag.stored_survey().survey.time_s
    assert bag.spent().energy_j == pytest.approx(bag.stored_survey().survey.energy_j)
    bag_usage.append(bag.folder.path, bag_usage.Usage(1, 1, time_s=600))  # a long sample
    with pytest.raises(NoChoice, match=r"with the 10\.0 min spent so far"):
        bag.run()
    bag_usage.append(bag.folder.path, bag_usage.Usage(2, 1, has_run=True))  # a killed run
    before = BagJobs(study.plan().spec, Files(study.results)).sentences()
    assert "Take care: the deadline will be missed by" in "".join(before)
    bag.run()
    row = rows.outcome_row(bag, bag.stored_survey(), None)
    assert row["done"] == 12 and any("missed the deadline" in text for text in row["warnings"])
    assert "missed the deadline of 10.0 min" in wording.summary(row | {"bag": "b"})
    assert bag.spent() == Spent()
    bag_of(lines, deadline=0.01)
    study.results.joinpath("tables").mkdir()
    rows.build_bag_tables(study.plan().study)
    assert study.rows("bags")[0]["remedy"] is None  # nothing is left that could be made to fit


def test_a_bag_is_stopped_within_the_budget_and_leaves_none_to_measure(bag_of, study):
    began = time.monotonic()
    bag = bag_of(["echo $$ > pid; exec sleep 500"], most_s=4)
    planned = study.plan()
    with pytest.raises(OutOfBudget):
        bag.run()
    assert not is_alive(Path("pid")) and bag.unfinished() and not bag.failures()
    spent_s = 3600 * budget.spent_hours(planned)
    assert 3 < spent_s < time.monotonic() - began
    assert len(bag_usage.path(bag.folder.path).read_text().splitlines()) > 2  # for a kill -9
    study.results.joinpath("tables").mkdir()
    rows.build_bag_tables(planned.study)
    assert "the budget ran out" in study.rows("bags")[0]["remedy"]
    with pytest.raises(Mistake, match="needs at least"):
        study.plan()


def test_measuring_leaves_a_planned_bag_what_it_needs(bag_of, study):
    lines = [f"sleep 0.05 # {n}" for n in range(4000)]
    bag = bag_of(lines, most_s=3600, sample=0.001)
    bag.survey()
    planned = study.plan()
    needs = BagJobs(planned.spec, Files(planned.study.results)).node_hours()
    assert 3970 * 0.05 / 2 < 3600 * needs[0] < 3600 * needs[1]
    planned.spec.allowances = shares = budget.allowances(planned, bags=needs)
    left = 1 - budget.spent_hours(planned)
    assert shares == pytest.approx({"bags": needs[1], "cpu-1": left - needs[1]})
    assert budget.left_node_s(planned) == pytest.approx(3600 * shares["cpu-1"])
    with pytest.raises(Mistake, match="needs at least"):
        budget.allowances(planned, bags=(left, left))
    with pytest.raises(NoChoice, match="would fit if the budget were"):
        bag_of(lines, most_s=60, sample=0.001).run()
