"""What MPI costs a program."""

from collections.abc import Iterator
from statistics import fmean, median

from joulefront.diagnosis import findings
from joulefront.diagnosis.efficiency import median_efficiency, mpi_obstacle
from joulefront.diagnosis.findings import NOT_ASSESSED, OK, WARNING, Advice, Check, Gain, fault
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun
from joulefront.search.profiling import works_outside_mpi
from joulefront.search.trials import CaseChange
from joulefront.units import format_duration, three_digits

_SMALL_BYTES = 4096  # below this, a message's cost is its latency
_SLOW_LINK = 0.5e9  # bytes a second
_SLEEPABLE_S = 0.5e-3
_HANDING_OUT = ("Bcast", "Scatter", "Scatterv")


def _imbalance_s(run: ProfiledRun) -> float:
    return run.slowest.outside_s - run.mean_outside_s


def _communicating_s(run: ProfiledRun) -> float:
    return run.span_s - run.slowest.outside_s


def _main_call(run: ProfiledRun) -> str:
    times_s = {"Finalize": sum(run.span_s - rank.wall_s for rank in run.ranks)}
    for call in run.calls:
        times_s[call.name] = times_s.get(call.name, 0) + (call.time_s or 0)
    return f"MPI_{max(times_s, key=times_s.__getitem__)}"


def _is_serial(run: ProfiledRun) -> bool:
    """Rank 0 works alone if the others wait for what it hands out, or are level with each other."""
    first, *others = (rank.outside_s for rank in run.ranks)
    is_level = len(others) > 1 and max(others) - min(others) < 0.2 * (first - max(others))
    hands_out = _main_call(run).removeprefix("MPI_") in _HANDING_OUT
    return first > max(others) and (is_level or hands_out)


def _load_balance(subject: ProfiledCase) -> Check:
    run, balance = subject.typical, median_efficiency(subject, "load_balance")
    text = (
        f"The load balance is {balance:.2f}: rank {run.slowest.seen.rank} "
        f"computes for {format_duration(run.slowest.outside_s)}, and the mean rank for "
        f"{format_duration(run.mean_outside_s)}."
    )
    if not (gain := subject.gain(_imbalance_s, own_fault=True)):
        return Check("load balance", subject.doubt(_imbalance_s), text)
    text += f" The others wait in {_main_call(run)}."
    if _is_serial(run):
        title = "A serial section on rank 0 leaves the ranks in imbalance"
        action = "Share out, or overlap, what rank 0 does alone; or use fewer ranks."
        return fault("load balance", text, Advice("serial_section", title, action, gain))
    action = "Divide the work more evenly: change the decomposition, or balance it as it runs."
    title = "Load imbalance between the ranks"
    if run.slowest is run.ranks[0]:
        title += ", or a serial section on rank 0" * (len(run.ranks) == 2)
        action += " If rank 0 does some work alone, share that out."
    return fault("load balance", text, Advice("rank_imbalance", title, action, gain))


def _communication(subject: ProfiledCase) -> Check:
    run, efficiency = subject.typical, median_efficiency(subject, "communication")
    sending = [call for call in run.calls if call.bytes]
    size = sum(call.bytes for call in sending) / max(sum(call.count for call in sending), 1)
    # Polls, which are not timed, carry no message.
    calls = sum(call.count for call in run.calls if call.time_s is not None) / len(run.ranks)
    text = (
        f"The communication efficiency is {efficiency:.2f}. A rank makes "
        f"{three_digits(calls / run.span_s)} calls a second, a message has {three_digits(size)} "
        f"bytes on average, and {_main_call(run)} takes the most time."
    )
    if not (gain := subject.gain(_communicating_s, own_fault=True)):
        return Check("communication", subject.doubt(_communicating_s), text)
    lost_s = _communicating_s(run)
    sent = max(sum(call.bytes for call in rank.calls.values()) for rank in run.launch.waits)
    if size < _SMALL_BYTES and lost_s < findings.FREQUENT_S * calls:
        finding, title = "small_messages", "A flood of small messages"
        action = "Pack them into fewer and larger ones, and join or thin out the collectives."
    elif sent > 0.2 * _SLOW_LINK * lost_s:
        finding, title = "large_transfers", "Moving data takes much of its time"
        action = (
            "Send less (more threads and fewer ranks shrink halos), overlap transfers with work, "
            "or sweep the library's algorithms and eager limits."
        )
    else:
        finding, title = "dependencies", "The ranks wait for each other in turns"
        action = (
            "The work is even overall, but not at each moment. Balance each step, post receives "
            "early, and remove barriers and chains of blocking calls."
        )
    return fault("communication", text, Advice(finding, title, action, gain))


def _spinning(subject: ProfiledCase) -> Iterator[Check]:
    def spun(run: ProfiledRun) -> float:
        long_s = sum(
            call.time_s or 0
            for call in run.calls
            if call.blocking and (call.time_s or 0) > _SLEEPABLE_S * call.count
        )
        # An MPI that sleeps of itself uses less CPU time than its ranks have time.
        asleep_s = sum(rank.blocked_s for rank in run.ranks) + run.queued_s * len(run.ranks)
        return max(long_s - asleep_s, 0) / sum(rank.cpu_s for rank in run.profile.ranks)

    shares = [min(spun(run), 1) for run in subject.runs]
    if subject.case.wait not in ("lowpower", "dvfs") and min(shares) > findings.LEAST_LOSS:
        title = "Waiting ranks keep their cores busy"
        action = "Let them sleep, with `knobs: {wait: [lowpower]}` or `joulefront lowpower`."
        gain, change = Gain(shares, findings.CPU_TIME), CaseChange(wait="lowpower")
        text = f"Long waits in MPI use {median(shares):.0%} of the CPU time."
        yield fault("waiting", text, Advice("spinning", title, action, gain, change))


def _mpi(subject: ProfiledCase) -> Iterator[Check]:
    run, ranks = subject.typical, subject.case.layout.ranks
    if not subject.case.mpi:
        yield Check("MPI", NOT_ASSESSED, "It is started without `ranks`, so it uses no MPI.")
    elif ranks > 1 and not run.profile.lacks.get("mpi") and run.ranks[0].seen.rank is None:
        title = f"Its {ranks} ranks may be copies that do the same work"
        action = "Unless each picks its own part, leave out `ranks`, or build it with MPI."
        yield findings.unused("ranks", ranks, title, action)
    elif reason := next(filter(None, map(mpi_obstacle, subject.runs)), ""):
        yield Check("MPI", NOT_ASSESSED, reason)
    elif ranks == 1:
        yield Check("MPI", NOT_ASSESSED, "One rank has no other to wait for.")
    else:
        found = [_load_balance(subject), _communication(subject)]
        yield from found
        if any(check.advice for check in found):
            yield from _spinning(subject)


def _around_mpi(subject: ProfiledCase) -> Check:
    def lone_share(run: ProfiledRun) -> float:
        times_s = [rank.unseen_cpu_s for rank in run.ranks]
        # Some MPIs spin in MPI_Init while other work keeps a rank from its CPU.
        delayed_s = max(
            sum(thread.queued_s or 0 for thread in rank.seen.threads if thread.is_main)
            - rank.queued_s
            for rank in run.ranks
        )
        return (max(times_s) - fmean(times_s) - max(delayed_s, 0)) / run.launch.time_s

    run, shares = subject.typical, list(map(lone_share, subject.runs))
    unseen_s = max(rank.unseen_cpu_s for rank in run.ranks)
    text = (
        f"{1 - run.span_s / run.launch.time_s:.0%} of a launch lies before MPI_Init or after "
        "MPI_Finalize, outside the efficiencies. A rank works there for up to "
        f"{format_duration(unseen_s)}."
    )
    if min(shares) < findings.LEAST_LOSS:
        return Check("start and end", WARNING if works_outside_mpi(run.launch) else OK, text)
    title = "A serial section before MPI_Init or after MPI_Finalize"
    action = "Share that work out, or move it to a job of its own on one core."
    return fault("start and end", text, Advice("serial_section", title, action, Gain(shares)))


def checks(subject: ProfiledCase) -> Iterator[Check]:
    yield from _mpi(subject)
    if all(run.has_mpi for run in subject.runs):
        yield _around_mpi(subject)
