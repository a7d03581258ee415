from joulefront.cases.case import Layout
from report.constructed import text_of

LOSING = {"latency.bcast.4096": 4, "emulated.bcast.4096": 2}


def measured(study, values, ranks=2, **options):
    case = study.case(1, 1, "mpi", layout=Layout(1, ranks), on_front=None)
    study.metrics(case, values, **options)


def test_only_a_clear_loss_to_the_emulation_is_flagged(study):
    within_the_intervals = {"latency.reduce.8": 130, "emulated.reduce.8": 100}
    within_a_microsecond = {"latency.barrier.0": 0.9, "emulated.barrier.0": 0.3}
    measured(study, LOSING | within_the_intervals | within_a_microsecond | {"least_calls": 500})
    page = text_of(study.page())
    assert "lose to their own emulation by other collectives: 1 of 3." in page
    assert (
        "bcast, 4 KiB 4.00 µs 95%: 3.84 µs to 4.16 µs scatterv, then allgatherv 2.00 µs 95%" in page
    )
    assert "Oversubscribed" not in page
    assert "few of its slowest calls" not in page


def test_oversubscribed_and_thinly_sampled_cases_are_marked_and_not_judged(study):
    measured(study, LOSING | {"oversubscribed": 1, "least_calls": 2}, ranks=8)
    measured(study, LOSING | {"oversubscribed": 0}, shares=[1, 1])
    page = text_of(study.page())
    assert f"mostly the scheduler's, not MPI's: mpi, {Layout(1, 8)}." in page
    assert f"in a typical launch: 2 calls in mpi, {Layout(1, 8)}." in page
    assert "Not compared with their emulations: 1 collective with fewer than 6 launches" in page
    assert "lose to their own emulation" not in page


def test_an_imbalance_shows_the_time_beyond_the_delay(study):
    measured(study, {"excess.allreduce.8": 50})
    assert "allreduce, 8 B 50.0 µs 95%: 48.0 µs to 52.0 µs" in text_of(study.page())


def test_a_call_that_takes_no_time_beyond_the_delay_is_listed_too(study):
    measured(study, {"excess.bcast.8": -2})
    assert "bcast, 8 B -2.00 µs" in text_of(study.page())
