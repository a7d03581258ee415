"""One profiled launch, as the times of its ranks and threads."""

from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from joulefront import lowpower
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.search.profiling import BRIEF_S, mpi_span_s, works_outside_mpi
from joulefront.store.profile import LaunchProfile, RankProfile, Thread

_BUSY = 0.1  # of its rank's time, for a thread to count as one of the workers


def wanted_s(thread: Thread) -> float:
    """How long it had a CPU, or waited for one."""
    return thread.cpu_s + (thread.queued_s or 0)


@dataclass
class RankTimes:
    seen: RankProfile
    mpi: lowpower.Rank | None
    team: int  # the threads that it was given

    @property
    def wall_s(self) -> float:
        """Its time from MPI_Init to MPI_Finalize if they were seen, or else its whole time."""
        return (self.mpi or self.seen).wall_s

    @property
    def mpi_s(self) -> float:
        return min(self.mpi.mpi_s, self.wall_s) if self.mpi else 0.0

    @property
    def outside_s(self) -> float:
        return self.wall_s - self.mpi_s

    @cached_property
    def busy(self) -> list[Thread]:
        return [each for each in self.seen.threads if wanted_s(each) >= _BUSY * self.wall_s]

    @property
    def queued_s(self) -> float:
        """How long its mean thread waited for a CPU, less the share that lies before MPI_Init."""
        whole_s = fmean([thread.queued_s or 0 for thread in self.busy] or [0])
        return whole_s * min(self.wall_s / self.seen.wall_s, 1)

    @property
    def blocked_s(self) -> float:
        """The time in which it slept or waited for a device, and did not want a CPU."""
        threads = self.seen.threads
        in_turn_s = sum(wanted_s(thread) for thread in threads if thread.is_main)
        active_s = max(in_turn_s, self.seen.cpu_s / self.team, *map(wanted_s, threads))
        active_s -= min(self.unseen_cpu_s, self.seen.wall_s - self.wall_s)  # not in `wall_s`
        return max(self.wall_s - active_s - (self.mpi.asleep_s if self.mpi else 0), 0)

    @property
    def unseen_cpu_s(self) -> float:
        """Its CPU time before MPI_Init and after MPI_Finalize."""
        return self.seen.cpu_s - self.mpi.cpu_s if self.mpi else 0.0

    @property
    def has_regions(self) -> bool:
        """Whether OpenMP's regions tell its threads' work. Otherwise their CPU time is used."""
        return bool(self.seen.regions) and not self.seen.has_tasks

    @property
    def is_threaded(self) -> bool:
        cpu_s = (self.mpi or self.seen).cpu_s
        others_s = sum(thread.cpu_s for thread in self.seen.threads if not thread.is_main)
        return bool(self.seen.regions) or others_s > _BUSY * cpu_s or cpu_s > 1.1 * self.wall_s

    @cached_property
    def _alone_s(self) -> float:
        """Its time outside MPI in which only its first thread worked."""
        others = [thread for thread in self.seen.threads if not thread.is_main]
        if self.has_regions:  # a library may run threads of its own between the regions
            helping_s = sum(thread.cpu_s for thread in others if not thread.work_s)
            alone_s = self.outside_s - self.seen.parallel_s - helping_s / max(self.team - 1, 1)
            alone_s = max(alone_s, 0) + self.seen.alone_s
        else:
            times_s = list(map(wanted_s, others))
            alone_s = self.outside_s - max([*times_s, sum(times_s) / self.team])
        return min(max(alone_s, 0), self.outside_s)

    @cached_property
    def useful_s(self) -> float:
        """Its time of useful work, summed over its threads."""
        if self.has_regions:
            between_s = max(self.outside_s - self.seen.parallel_s, 0)
            threads = self.seen.threads
            found_s = between_s + sum(t.work_s or t.cpu_s * (not t.is_main) for t in threads)
        else:
            found_s = (self.mpi or self.seen).cpu_s - self.mpi_s
        return min(max(found_s, self.outside_s), self.team * self.outside_s)

    @property
    def idle_s(self) -> float:
        """How long its mean thread was idle outside MPI."""
        return self.outside_s - self.useful_s / self.team

    @property
    def serial_idle_s(self) -> float:
        """The part of `idle_s` in which the first thread worked alone."""
        return min(self._alone_s * (1 - 1 / self.team), self.idle_s)


class ProfiledRun:
    def __init__(self, evaluated: EvaluatedLaunch) -> None:
        assert evaluated.launch.profile
        self.launch = evaluated.launch
        self.profile: LaunchProfile = evaluated.launch.profile
        self.metrics = {name: value for name, value, _ in evaluated.reading.metrics}
        timed = lowpower.Profile(self.launch.waits)
        self.has_mpi = timed.complete and len(timed.ranks) == len(self.profile.ranks)
        self.mpi_is_brief = 0 < mpi_span_s(self.launch) < BRIEF_S
        self.has_mpi &= not (self.mpi_is_brief and works_outside_mpi(self.launch))
        by_rank = {rank.rank: rank for rank in timed.ranks} if self.has_mpi else {}
        team = evaluated.entry.factors["threads"]
        self.ranks = [
            RankTimes(seen, by_rank.get(-1 if seen.rank is None else seen.rank), team)
            for seen in self.profile.ranks
        ]
        self.span_s = max(rank.wall_s for rank in self.ranks)
        self.slowest = max(self.ranks, key=lambda rank: rank.outside_s)
        self.mean_outside_s = fmean(rank.outside_s for rank in self.ranks)
        self.useful_s = sum(rank.useful_s for rank in self.ranks)
        self.cores = team * len(self.ranks)

    def demand(self, threads: list[Thread]) -> float:
        """How many of the threads want a CPU at a time, leaving out the program's start."""
        whole_s = sum(rank.seen.cpu_s for rank in self.ranks)
        unseen = sum(rank.unseen_cpu_s for rank in self.ranks) / whole_s if whole_s else 0.0
        return sum(map(wanted_s, threads)) * (1 - unseen) / self.span_s

    @property
    def calls(self) -> list[lowpower.Call]:
        return [call for rank in self.launch.waits for call in rank.calls.values()]

    @property
    def queued_s(self) -> float:
        """What other work may have cost the worst-hit rank, and so have left the others waiting."""
        return max(rank.queued_s for rank in self.ranks)

    @property
    def stolen_s(self) -> float:
        """The time that a hypervisor took from the mean CPU of the worst-hit node."""
        most_s = max(node.stolen_s / sum(map(len, node.cores)) for node in self.profile.nodes)
        return most_s * self.span_s / self.launch.time_s
