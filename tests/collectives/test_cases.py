from types import SimpleNamespace

import pytest

from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives import measure
from joulefront.workloads.collectives.benchmark import BENCHMARK
from joulefront.workloads.collectives.cases import parse_cases
from joulefront.workloads.ranks import Alone


@pytest.mark.parametrize(
    ("operations", "sizes", "expected"),
    [
        ("Barrier, MPI_Bcast", "3,8B", "barrier.0 bcast.3 bcast.8"),
        ("REDUCE reduce", "1MiB 4 KiB, 4096", "reduce.4096 reduce.1048576"),
        ("allreduce,", "1.5k,1gib", "allreduce.1536 allreduce.1073741824"),
    ],
)
def test_lists_as_people_write_them(operations, sizes, expected):
    assert " ".join(map(str, parse_cases(operations, sizes))) == expected


@pytest.mark.parametrize(
    ("operations", "sizes", "threads", "message"),
    [
        ("broadcast", "8", 1, "unknown collective 'broadcast'; did you mean 'bcast'"),
        (",", "8", 1, "operations: the list is empty"),
        ("bcast", "", 1, "sizes: the list is empty"),
        ("bcast", "4kB", 1, "'4kB' is not a size such as"),
        ("bcast", "-8", 1, "'-8' is not a size"),
        ("bcast", "0", 1, "from 1 to 1GiB"),
        ("bcast", "2.5", 1, "not a whole number of bytes"),
        ("bcast", "2GiB", 1, "from 1 to 1GiB"),
        ("bcast,reduce", "12", 1, "reduce works on 8-byte numbers, and 12 is not"),
        ("bcast", "8", 2, "one thread a rank, not 2"),
    ],
)
def test_a_study_refuses_what_cannot_run(operations, sizes, threads, message):
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(Point({"operations": operations, "sizes": sizes}, 2, threads))


def test_messages_must_fit_in_memory(monkeypatch):
    monkeypatch.setattr(measure, "available_bytes", lambda: 2**30)
    with pytest.raises(BadInput, match="need 3,072 MiB"):
        measure.latencies(Alone(), parse_cases("bcast", "1GiB"))


def test_each_round_has_all_cases_in_a_new_order():
    rounds = {}

    class Recorder:
        def times_us(self, case, seconds, seed):
            rounds.setdefault(seed, []).append(str(case))
            return [1.0]

    cases = parse_cases("bcast", ",".join(map(str, range(1, 41))))
    measure._timed_rounds(Alone(), Recorder(), cases)
    assert all(sorted(order) == sorted(map(str, cases)) for order in rounds.values())
    assert len(set(map(tuple, rounds.values()))) == measure.ROUNDS


def test_a_launch_that_overruns_ends_after_one_round(monkeypatch):
    monkeypatch.setattr(measure, "PATIENCE_SECONDS", -1)
    timer = SimpleNamespace(times_us=lambda case, seconds, seed: [seed])
    cases = parse_cases("bcast", "1,2")
    assert measure._timed_rounds(Alone(), timer, cases) == {case: [1] for case in cases}
