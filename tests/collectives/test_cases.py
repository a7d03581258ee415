from types import SimpleNamespace

import pytest

from joulefront.errors import BadInput
from joulefront.workloads import ranks
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives import measure
from joulefront.workloads.collectives.benchmark import BENCHMARK, chosen_work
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
    assert " ".join(map(str, parse_cases(operations, sizes, 2))) == expected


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
        ("alltoall", "1GiB", 1, "2 times 1,073,741,824 bytes are more than 1GiB"),
        ("bcast", "8", 2, "one thread a rank, not 2"),
    ],
)
def test_a_study_refuses_what_cannot_run(operations, sizes, threads, message):
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(Point({"operations": operations, "sizes": sizes}, 2, threads))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"imbalance": "100"}, "'100' is not a time of at most 10s"),
        ({"imbalance": "-1ms"}, "'-1ms' is not a time"),
        ({"imbalance": "2ms..1ms"}, "'2ms..1ms' is not a time"),
        ({"imbalance": "1ms", "calls": "0"}, "calls: '0' is not a whole number"),
        ({"imbalance": "1ms", "calls": "99000000"}, "more than the limit"),
        ({"calls": "10"}, "for fixed calls, set imbalance"),
    ],
)
def test_a_study_refuses_a_bad_imbalance(options, message):
    with pytest.raises(BadInput, match=message):
        BENCHMARK.arguments(Point(options, 2, 1))


def test_an_imbalance_fixes_the_work_whatever_the_ranks():
    assert not BENCHMARK.does_fixed_work(Point({}, 2, 1))
    assert BENCHMARK.does_fixed_work(Point({"imbalance": "0"}, 2, 1))
    options = {"imbalance": "10ms", "operations": "alltoall,bcast"}
    assert [chosen_work(options, ranks).calls for ranks in (2, 64)] == [50, 50]


def test_only_default_sizes_shrink_with_many_ranks():
    def largest(sizes):
        return {case.operation: case.size_bytes for case in parse_cases("bcast,gather", sizes, 64)}

    assert largest(None) == {"bcast": 2**20, "gather": 2**15}
    assert largest("1MiB") == {"bcast": 2**20, "gather": 2**20}


@pytest.mark.parametrize(
    ("rounds", "emulation", "expected"),
    [
        ([13] * 5, [10] * 5, True),
        ([12] * 5, [10] * 5, False),
        ([0.9] * 5, [0.3] * 5, False),
        ([50, 50, 50, 50, 11], [10] * 5, False),
        ([50] * 5, [10, 10, 45, 10, 10], False),
        ([50] * 4, [10] * 4, False),
    ],
)
def test_losing_takes_both_margins_in_all_rounds(rounds, emulation, expected):
    assert measure._loses([[t] for t in rounds], [[t] for t in emulation]) is expected


def test_messages_must_fit_in_memory(monkeypatch):
    monkeypatch.setattr(ranks, "available_bytes", lambda: 2**30)
    with pytest.raises(BadInput, match="needs 3,072 MiB"):
        measure.Latencies(parse_cases("bcast", "1GiB", 1)).run(Alone())


def test_each_round_has_all_cases_in_a_new_order():
    rounds = {}

    class Recorder:
        def times_us(self, case, seconds, seed):
            rounds.setdefault(seed, []).append(str(case))
            return [1.0]

    cases = parse_cases("bcast", ",".join(map(str, range(1, 41))), 1)
    measure._timed_rounds(Alone(), Recorder().times_us, cases)
    assert all(sorted(order) == sorted(map(str, cases)) for order in rounds.values())
    assert len(set(map(tuple, rounds.values()))) == measure.ROUNDS


def test_a_launch_that_overruns_ends_after_one_round(monkeypatch):
    monkeypatch.setattr(measure, "PATIENCE_SECONDS", -1)
    timer = SimpleNamespace(times_us=lambda case, seconds, seed: [seed])
    cases = parse_cases("bcast", "1,2", 1)
    assert measure._timed_rounds(Alone(), timer.times_us, cases) == {case: [[1]] for case in cases}
