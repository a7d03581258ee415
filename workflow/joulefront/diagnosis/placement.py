"""Whether each thread had a CPU to itself."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from joulefront.cases.case import Case
from joulefront.diagnosis.findings import NOT_ASSESSED, OK, WARNING, Advice, Check, Gain, fault
from joulefront.diagnosis.profiled_case import ProfiledCase
from joulefront.diagnosis.profiled_run import ProfiledRun, RankTimes, wanted_s
from joulefront.machine.topology import format_cpu_list, parse_cpu_list
from joulefront.search.trials import CaseChange
from joulefront.store.profile import NodeProfile, Thread
from joulefront.units import counted

_OVERLOAD = 1.1
_LIGHT_INTERFERENCE, _HEAVY_INTERFERENCE = 0.05, 0.2
_UNPINNED = {"OMP_PROC_BIND": "false", "KMP_AFFINITY": "none"}
_SPINNING = "What waiting threads spin away may come on top of the gain."
_TOO_MANY_THREADS = (
    "The program starts more threads than `threads` gives it. Make it, and libraries such as BLAS, "
    "follow OMP_NUM_THREADS, or give it fewer ranks."
)


@cache
def _cpus(listed: str) -> frozenset[int]:
    return frozenset(parse_cpu_list(listed))


def _allowed(threads: list[Thread]) -> set[int]:
    return {cpu for thread in threads for cpu in _cpus(thread.cpus)}


@dataclass
class _Crowd:
    """Threads of one node that can run nowhere but on these CPUs."""

    node: NodeProfile
    cpus: frozenset[int]
    threads: list[Thread]

    @property
    def _is_timed(self) -> bool:
        """Whether Linux told how long each thread waited for a CPU."""
        return all(thread.queued_s is not None for thread in self.threads)

    @property
    def queued_share(self) -> float:
        if not self._is_timed:
            return max(1 - len(self.cpus) / len(self.threads), 0)
        return 1 - sum(thread.cpu_s for thread in self.threads) / sum(map(wanted_s, self.threads))

    def size(self, run: ProfiledRun) -> int:
        """How many of its threads want a CPU at a time."""
        if not self._is_timed:
            return len(self.threads)
        return max(round(run.demand(self.threads)), len(self.cpus) + 1)

    def is_too_large(self, run: ProfiledRun) -> bool:
        # Processes that run one after another are many, but want no more than one CPU.
        if self._is_timed and run.demand(self.threads) <= _OVERLOAD * len(self.cpus):
            return False
        # An MPI's helper thread waits in the queue too, but takes no CPU time from the others.
        times_s = sorted((thread.cpu_s for thread in self.threads), reverse=True)
        return sum(times_s) > _OVERLOAD * sum(times_s[: len(self.cpus)])


def _rivals(rank: RankTimes, brief_too: bool) -> list[Thread]:
    """The rank's busy threads. Brief ones can count too, if their waits for a CPU were timed."""
    timed = all(thread.queued_s is not None for thread in rank.seen.threads)
    return rank.seen.threads if brief_too and timed else rank.busy


def _whole_nodes(run: ProfiledRun, brief_too: bool = False) -> Iterator[_Crowd]:
    for node in run.profile.nodes:
        ranks = (rank for rank in run.ranks if rank.seen.host == node.host)
        threads = [thread for rank in ranks for thread in _rivals(rank, brief_too)]
        yield _Crowd(node, frozenset(cpu for core in node.cores for cpu in core), threads)


def _confined(run: ProfiledRun) -> Iterator[_Crowd]:
    for whole in _whole_nodes(run, brief_too=True):
        for cpus in {_cpus(thread.cpus) for thread in whole.threads}:
            yield _Crowd(whole.node, cpus, [t for t in whole.threads if _cpus(t.cpus) <= cpus])


def _worst(run: ProfiledRun, *, whole_node: bool) -> _Crowd | None:
    crowds = _whole_nodes(run, brief_too=True) if whole_node else _confined(run)
    too_large = [crowd for crowd in crowds if crowd.is_too_large(run)]
    return max(too_large, key=lambda crowd: crowd.queued_share, default=None)


def _lost_s(run: ProfiledRun, *, whole_node: bool) -> float:
    crowd = _worst(run, whole_node=whole_node)
    return crowd.queued_share * run.span_s if crowd else 0.0


def oversubscription(case: Case, cpus: int, gain: Gain | None = None) -> Advice:
    layout = case.layout
    change, action = None, _TOO_MANY_THREADS
    if layout.cpus_per_node > cpus and not case.weak_series:
        fitting = {"threads": max(cpus // layout.ranks_per_node, 1)}
        fitting |= {"ranks": cpus * layout.nodes} if layout.ranks_per_node > cpus else {}
        keys = " and ".join(f"`{name}: {count}`" for name, count in fitting.items())
        change, action = CaseChange(layout=fitting), f"Use {keys}, or more nodes."
    title = "Oversubscription: more threads than CPUs"
    return Advice("oversubscription", title, action, gain, change)


def _oversubscription(subject: ProfiledCase) -> Check:
    crowd = _worst(subject.typical, whole_node=True)
    if crowd and (gain := subject.gain(partial(_lost_s, whole_node=True))):
        evidence = (
            f"About {crowd.size(subject.typical)} busy threads shared "
            f"{counted(len(crowd.cpus), 'CPU')} on {crowd.node.host}, and waited for one "
            f"{crowd.queued_share:.0%} of their time. {_SPINNING}"
        )
        advice = oversubscription(subject.case, len(crowd.cpus), gain)
        return fault("oversubscription", evidence, advice)
    whole = max(_whole_nodes(subject.typical), key=lambda each: len(each.threads))
    text = f"{counted(len(whole.threads), 'busy thread')} on {counted(len(whole.cpus), 'CPU')}."
    return Check("oversubscription", OK, text)


def _binding(subject: ProfiledCase) -> Check:
    run = subject.typical
    gain = subject.gain(lambda run: _lost_s(run, whole_node=False))
    if gain and (crowd := _worst(run, whole_node=False)):
        count = len(crowd.cpus)
        evidence = (
            f"About {crowd.size(run)} busy threads were bound to CPU{'s' * (count > 1)} "
            f"{format_cpu_list(sorted(crowd.cpus))} of {crowd.node.host}, and waited for a CPU "
            f"{crowd.queued_share:.0%} of their time. {_SPINNING}"
        )
        action = (
            "Remove what pins them: OMP_PLACES, OMP_PROC_BIND, GOMP_CPU_AFFINITY or KMP_AFFINITY, "
            "a `taskset` or `numactl` in the command, or the program's own calls. Give `threads` "
            "as many as a rank starts."
        )
        title = f"Threads are bound to {'one core' if count == 1 else 'too few cores'}"
        change = CaseChange(env=_UNPINNED) if subject.case.layout.threads > 1 else None
        return fault("binding", evidence, Advice("shared_cpus", title, action, gain, change))
    for whole in _whole_nodes(run):
        allowed = _allowed(whole.threads)
        cores = sum(not allowed.isdisjoint(core) for core in whole.node.cores)
        if cores < min(len(whole.threads), len(allowed), len(whole.node.cores)):
            text = f"Its threads share {counted(cores, 'core')} through SMT, while others idle."
            return Check("binding", WARNING, text)
        ranks = (rank for rank in run.ranks if rank.seen.host == whole.node.host)
        users = Counter(cpu for rank in ranks for cpu in _allowed(rank.busy))
        if max(users.values(), default=0) > 1:
            text = "Its ranks are not bound apart, so Linux may move them away from their memory."
            return Check("binding", WARNING, text)
    pinned = all(len(_cpus(t.cpus)) == 1 for rank in run.ranks for t in rank.busy)
    where = "Each thread has its own CPU" if pinned else "Threads move freely on their rank's CPUs"
    return Check("binding", OK, f"{where}.")


def _other_work(subject: ProfiledCase) -> Check:
    share, stolen = subject.share(lambda r: r.queued_s), subject.share(lambda r: r.stolen_s)
    text = f"Other processes kept its threads from a CPU {share:.1%} of the time."
    text += f" A hypervisor took {stolen:.1%}." if stolen else ""
    if share > _HEAVY_INTERFERENCE and (gain := subject.gain(lambda run: run.queued_s)):
        action = (
            "End the other work on the node, or ask for exclusive nodes, and measure again. If the "
            "program prints a lot, that work may be its launcher passing the output on: print less."
        )
        advice = Advice("other_work", "Other work takes its CPUs", action, gain)
        return fault("other work", text, advice)
    if share + stolen > _LIGHT_INTERFERENCE:
        return Check("other work", WARNING, f"{text} That may hide a small fault of its own.")
    return Check("other work", OK, text)


def is_crowded(subject: ProfiledCase) -> bool:
    losses = (partial(_lost_s, whole_node=whole_node) for whole_node in (True, False))
    return bool(subject.runs) and any(map(subject.gain, losses))


def checks(subject: ProfiledCase) -> Iterator[Check]:
    if not subject.is_crowded and not any(rank.busy for rank in subject.typical.ranks):
        why = "No busy thread was seen: the program sleeps, is linked statically, or ends by _exit."
        yield Check("binding", NOT_ASSESSED, why)
        return
    for examine in (_oversubscription, _binding, _other_work):
        yield (check := examine(subject))
        if check.advice:  # it explains the waits that the next would find
            return
