"""What threads cost a program."""

from collections.abc import Iterator

from joulefront.diagnosis.efficiency import hides_waits, median_efficiency
from joulefront.diagnosis.findings import FREQUENT_S, NOT_ASSESSED, Advice, Check, fault, unused
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun
from joulefront.units import format_duration


def _serial_s(run: ProfiledRun) -> float:
    return run.slowest.serial_idle_s


def _uneven_s(run: ProfiledRun) -> float:
    return run.slowest.idle_s - run.slowest.serial_idle_s


def _serial_section(subject: ProfiledCase) -> Check:
    rank = subject.typical.slowest
    alone = rank.serial_idle_s / (1 - 1 / rank.team) / rank.wall_s
    text = f"One of {rank.team} threads works alone for {alone:.0%} of the time."
    if not rank.has_regions:
        text += " That is by the threads' CPU time, in which spinning counts as work."
    if gain := subject.gain(_serial_s):
        action = (
            "Parallelise the code between the regions and in `single` and `critical`, or use more "
            "ranks and fewer threads."
        )
        advice = Advice("serial_section", "A serial section leaves threads idle", action, gain)
        return fault("serial section", text, advice)
    return Check("serial section", subject.doubt(_serial_s), text)


def _thread_balance(subject: ProfiledCase) -> Check:
    seen, balance = subject.typical.slowest.seen, median_efficiency(subject, "thread_balance")
    text = f"While in parallel, threads work {balance:.0%} of the time."
    if not (gain := subject.gain(_uneven_s, own_fault=True)):
        return Check("thread balance", subject.doubt(_uneven_s), text)
    if seen.regions and seen.parallel_s < FREQUENT_S * seen.regions:
        text += f" They meet every {format_duration(seen.parallel_s / seen.regions)} on average."
        action = "Join loops, drop barriers with `nowait`, or parallelise an outer loop."
        advice = Advice("small_regions", "Its parallel loops are too small", action, gain)
    else:
        action = "Divide the loops more evenly, as with `schedule(dynamic)`, and look at `master`."
        advice = Advice("thread_imbalance", "Load imbalance between the threads", action, gain)
    return fault("thread balance", text, advice)


def checks(subject: ProfiledCase) -> Iterator[Check]:
    layout, slowest = subject.case.layout, subject.typical.slowest
    if layout.threads == 1:
        yield Check("threads", NOT_ASSESSED, "It runs with one thread to a rank.")
    elif layout.gpus:
        yield Check("threads", NOT_ASSESSED, "Threads that wait for a GPU would look idle.")
    elif any(map(hides_waits, subject.runs)):
        yield Check("threads", NOT_ASSESSED, "Its time in MPI would look like serial work.")
    elif not slowest.has_regions and slowest.seen.cpu_s < slowest.wall_s / 2:
        yield Check("threads", NOT_ASSESSED, "It had no CPU, or slept, for most of its time.")
    elif not any(rank.is_threaded for run in subject.runs for rank in run.ranks):
        title = f"It is given {layout.threads} threads, and runs on one"
        action = "Use `threads: 1`, or build it with OpenMP and switch its threads on."
        yield unused("threads", layout.threads, title, action)
    else:
        yield from (_serial_section(subject), _thread_balance(subject))
