"""A scheduler is one class and one line in the registry."""

import os
import time
from contextlib import contextmanager

import pytest

from joulefront import schedulers
from joulefront.cases.spec import Spec
from joulefront.errors import BadInput
from joulefront.launch.node_group import Job, this_computer
from joulefront.schedulers.base import Pool, Scheduler
from studies import ONCE


class Toy(Scheduler):
    """Its jobs have one CPU of this computer."""

    @classmethod
    def is_in_job(cls):
        return "TOY_JOB" in os.environ

    def survey(self):
        return {"queue": os.environ["TOY_QUEUE"]}

    def pool(self, device):
        return Pool(f"queue '{self.facts['queue']}'", nodes=1, cpus=1, cores=1)

    def current_job(self):
        now, queue = time.time(), self.facts["queue"]
        return Job(os.environ["TOY_JOB"], ["here"], queue, 1, 0, True, True, now, now + 3600)

    @contextmanager
    def hold(self, settings, nodes):
        with this_computer(settings) as group:
            group.job = self.current_job()
            yield group

    def script(self, command, preparations, wall):
        return "\n".join([f"#TOY --queue={self.facts['queue']}", *preparations, str(command)])


@pytest.fixture(autouse=True)
def in_a_toy_job(monkeypatch):
    monkeypatch.setitem(schedulers.SCHEDULERS, "toy", f"{__name__}:Toy")
    monkeypatch.setenv("TOY_JOB", "7")
    monkeypatch.setenv("TOY_QUEUE", "short")


def test_a_study_runs_through_it(study):
    (launch,) = study.configure(programs={"p": {"run": "true"}}, repeats=ONCE).measure()
    assert launch["status"] == "ok"
    (case,) = study.rows("cases")
    assert case["command"] == "#TOY --queue=short\nOMP_NUM_THREADS=1 true"
    assert ("partition", "short") in {(r["name"], r["value"]) for r in study.rows("provenance")}


def test_its_nodes_limit_the_study(study):
    with pytest.raises(BadInput, match="needs 2 CPUs a node, and queue 'short' has 1"):
        study.configure(programs={"p": {"run": "true", "threads": 2}}).plan()


def test_a_stored_study_keeps_its_scheduler_and_its_survey(study, monkeypatch):
    spec = study.configure(programs={"p": {"run": "true"}}).plan().spec
    monkeypatch.delenv("TOY_JOB")
    monkeypatch.delenv("TOY_QUEUE")
    stored = Spec.read(study.write("study.json", spec.dumps()))
    assert stored.scheduler.pool("cpu").title == "queue 'short'"
