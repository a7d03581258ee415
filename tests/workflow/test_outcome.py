"""Which studies end with status 1."""

import pytest

from joulefront.config.study import Study
from joulefront.pipeline.outcome import shortfalls
from report import constructed

BAGS = {"run": {"tasks": "t"}, "planned": {"tasks": "t", "execute": False}}


def _shortfalls(tables):
    return list(shortfalls(Study.model_validate({"results": tables.write(), "bags": BAGS})))


def test_a_program_needs_one_usable_case(tmp_path):
    tables = constructed.Study(tmp_path)
    tables.case(1, 1, group="partly")
    for program, status in (("partly", "failed"), ("never", "timeout"), ("never", "pending")):
        tables.unmeasured(program, status=status)
    assert _shortfalls(tables) == ["never has no usable case: 1 case failed, 1 case not measured."]


@pytest.mark.parametrize(
    ("bag", "done", "failed", "is_finished"),
    [
        ("run", 5, 0, True),
        ("run", 4, 1, False),
        ("run", 2, 0, False),
        ("planned", 2, 0, True),
        ("planned", 2, 1, False),
    ],
)
def test_a_bag_needs_every_task_that_it_was_to_run(tmp_path, bag, done, failed, is_finished):
    tables = constructed.Study(tmp_path)
    tables.add("bags", bag=bag, tasks=5, done=done, failed=failed)
    assert len(_shortfalls(tables)) == (not is_finished)
