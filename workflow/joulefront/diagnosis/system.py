"""What the node cost a program: its clock, memory, storage, noise and peers."""

from collections.abc import Iterator
from statistics import median

from joulefront.decision.rate import ranked
from joulefront.diagnosis import machine
from joulefront.diagnosis.findings import (
    LEAST_LOSS,
    NOT_ASSESSED,
    OK,
    WARNING,
    Advice,
    Check,
    fault,
)
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun
from joulefront.search.trials import CaseChange
from joulefront.stats.intervals import MIN_SAMPLES
from joulefront.units import three_digits

_NOISY = 0.05
_FAULT_S = 3e-6  # no page fault takes longer, even in a virtual machine
_SLOWEST_STORAGE = 1e6  # bytes a second: a program that moves less is blocked by something else
_MIB = 2**20


def noise(subject: ProfiledCase) -> Check:
    times_s = list(ranked(subject.case, subject.evidence.measured).values())
    if len(times_s) < MIN_SAMPLES:
        return Check("noise", NOT_ASSESSED, f"It takes {MIN_SAMPLES} launches to tell.")
    middle_s = median(times_s)
    spread = median(abs(each - middle_s) for each in times_s) / middle_s
    text = (
        f"Half of the launches are within {spread:.1%} of the median, and the fastest is "
        f"{1 - min(times_s) / middle_s:.1%} below it."
    )
    return Check("noise", WARNING if spread > _NOISY else OK, text)


def _clock(subject: ProfiledCase) -> Iterator[Check]:
    settings = subject.typical.profile.nodes[0].settings
    lowest, highest = (settings.get(name, "") for name in ("lowest_khz", "highest_khz"))
    is_turned = subject.case.knobs or subject.case.wait == "dvfs"
    is_known = lowest.isdigit() and highest.isdigit()
    if is_turned or not (is_known and machine.holds_lowest_clock(settings)):
        return
    slowing = 1 - int(lowest) / int(highest)
    if gain := subject.gain(lambda run: slowing * run.span_s):
        action = (
            "Ask for the governor `schedutil` or `performance` (with Slurm, `--cpu-freq`), or "
            "sweep `knobs.cpu_mhz`: the lowest clock is seldom the thriftiest."
        )
        evidence = f"The governor holds {int(lowest) // 1000} of {int(highest) // 1000} MHz."
        yield fault("clock", evidence, Advice("governor", "The clock is held low", action, gain))


def _blocked_s(run: ProfiledRun) -> float:
    return max(rank.blocked_s for rank in run.ranks)


def _swapped_bytes(run: ProfiledRun) -> int:
    """Swapping counts only if the program had major faults, since other programs swap too."""
    has_faulted = any(rank.major_faults for rank in run.profile.ranks)
    return sum(node.swapped_bytes for node in run.profile.nodes) * has_faulted


def _swapping(subject: ProfiledCase) -> Check:
    swapped = median(map(_swapped_bytes, subject.runs))
    if not swapped:
        return Check("swapping", OK, "None of its pages came back from swap.")
    text = f"The nodes swapped {three_digits(swapped / _MIB)} MiB during a launch."
    if gain := subject.gain(lambda run: _blocked_s(run) * (_swapped_bytes(run) > 16 * _MIB)):
        action = "Use more nodes, fewer ranks on each, or a smaller input."
        return fault("swapping", text, Advice("swapping", "It swaps", action, gain))
    return Check("swapping", WARNING, text)


def _io_bytes(run: ProfiledRun) -> int:
    return sum(thread.io_bytes for rank in run.profile.ranks for thread in rank.threads)


def _io_wait_s(run: ProfiledRun) -> float:
    """Linux does not count a wait for a network file system as one for I/O."""
    counted_s = max(node.io_wait_s for node in run.profile.nodes)
    # Interpreters and MPI read tens of megabytes as they start.
    moved = _io_bytes(run) - 64 * _MIB * len(run.ranks)
    return min(_blocked_s(run), max(counted_s, moved / _SLOWEST_STORAGE))


def _io(subject: ProfiledCase) -> Check:
    blocked = subject.share(_blocked_s)
    text = (
        f"A rank was blocked for {blocked:.0%} of the time, and all read and wrote "
        f"{three_digits(_io_bytes(subject.typical) / _MIB)} MiB."
    )
    if not subject.case.layout.gpus and (gain := subject.gain(_io_wait_s)):
        action = "Write less often and in larger pieces, or use node-local or parallel storage."
        return fault("I/O wait", text, Advice("io_wait", "It waits for I/O", action, gain))
    if blocked > LEAST_LOSS:
        return Check("I/O wait", WARNING, f"{text} It may sleep, or wait for a device or a lock.")
    return Check("I/O wait", OK, text)


def _faulting_s(run: ProfiledRun) -> float:
    seen = run.slowest.seen
    return min(seen.system_s, _FAULT_S * seen.minor_faults) / max(len(run.slowest.busy), 1)


def _page_faults(subject: ProfiledCase) -> Check:
    run = subject.typical
    text = (
        f"Its busiest rank had {run.slowest.seen.minor_faults:,} page faults, which took at most "
        f"{subject.share(_faulting_s):.0%} of the time."
    )
    # Up to a gigabyte is touched once by any program, in a second or less.
    if run.slowest.seen.minor_faults < 2**18 or not (gain := subject.gain(_faulting_s)):
        return Check("page faults", OK, text)
    tunables = ["glibc.malloc.mmap_max=0", f"glibc.malloc.trim_threshold={2**40}"]
    if machine.huge_page_mode(run.profile.nodes[0].settings) == "madvise":
        tunables.append("glibc.malloc.hugetlb=1")
    action = "Reuse large arrays, or let malloc keep its memory and ask for huge pages."
    change = CaseChange(env={"GLIBC_TUNABLES": ":".join(tunables)})
    advice = Advice("page_faults", "Page faults take much of its time", action, gain, change)
    return fault("page faults", text, advice)


def _peers(subject: ProfiledCase) -> Iterator[Check]:
    layout = subject.case.layout
    if layout.nodes == 1:
        return
    most = max((each.threads for each in subject.ceilings), default=0)
    probes = [each for each in subject.ceilings if each.threads == most]
    if len(hosts := {each.host for each in probes}) < 2:
        yield Check("slow node", NOT_ASSESSED, "The nodes could not be probed.")
        return
    shortfalls: list[tuple[float, str, str]] = []
    for name, unit in (("peak_gflops", "Gflop/s"), ("bandwidth_gbs", "GB/s")):
        best = {h: max(getattr(each, name) for each in probes if each.host == h) for h in hosts}
        host = min(best, key=best.__getitem__)
        usual = median(rate for other, rate in best.items() if other != host)
        text = f"{host} reaches {three_digits(best[host])} {unit}, its peers {three_digits(usual)}."
        shortfalls.append((1 - best[host] / usual, host, text))
    shortfall, host, text = max(shortfalls)

    def lost_s(run: ProfiledRun) -> float:
        return shortfall * max((r.outside_s for r in run.ranks if r.seen.host == host), default=0)

    if shortfall > LEAST_LOSS and (gain := subject.gain(lost_s)):
        action = f"Leave it out (with Slurm, `--exclude={host}`), and tell the site."
        advice = Advice("slow_node", f"Node {host} is slower than its peers", action, gain)
        yield fault("slow node", text, advice)
    else:
        yield Check("slow node", WARNING if shortfall > LEAST_LOSS else OK, text)


def checks(subject: ProfiledCase) -> Iterator[Check]:
    yield from _clock(subject)
    yield (swapping := _swapping(subject))
    if not swapping.advice:
        yield _io(subject)
    yield _page_faults(subject)
    yield from _peers(subject)
