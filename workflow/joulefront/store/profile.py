"""What the journal holds of a profiled launch. A field, once released, keeps its meaning."""

from dataclasses import dataclass, field

_LEAST_OWN = 0.25  # of a window: a larger correction would be mostly its own error
# What can hold a GPU's clock down.
HEAT, POWER_BRAKE = "heat", "the power supply"
POWER_CAP, CLOCK_SETTING = "a power cap", "a clock setting"


@dataclass
class Thread:
    is_main: bool  # the first of its process
    cpu_s: float
    queued_s: float | None  # ready to run while its CPU was taken
    work_s: float  # in OpenMP's parallel regions, barriers left out
    io_bytes: int
    cpus: str  # those that it was allowed, as `0-3,8`


@dataclass
class RankProfile:
    """One rank, with all the processes that it started."""

    host: str
    rank: int | None  # None: no call of MPI_Init was seen
    wall_s: float
    cpu_s: float
    system_s: float
    minor_faults: int
    major_faults: int
    threads: list[Thread]
    parallel_s: float  # in OpenMP's parallel regions
    alone_s: float  # the part of that in `single` and `critical`
    regions: int  # and barriers
    has_tasks: bool
    counters: dict[str, float]


@dataclass
class PageSample:
    """The pages that one process touched in a short window."""

    window_s: float
    touched_bytes: int  # those that it had not touched just before
    resident_bytes: int
    huge_bytes: int

    def bytes_per_s(self, marking_s_per_byte: float = 0.0) -> float:
        """From memory. The time that went to marking small pages is not the program's own."""
        small_bytes = self.touched_bytes * (1 - self.huge_bytes / self.resident_bytes)
        own_s = max(self.window_s - marking_s_per_byte * small_bytes, _LEAST_OWN * self.window_s)
        return self.touched_bytes / own_s


@dataclass
class Slowing:
    """A GPU's work while one cause held its clock down."""

    busy_s: float
    mhz: float


@dataclass
class GpuProfile:
    """One card. It is busy while any kernel runs, however little of the card that uses."""

    uuid: str
    sampled_s: float
    busy: float  # as a share of that time
    working_s: float  # from its first work to its last
    busy_at_work: float  # as a share of that
    processes: int  # the most of the launch's that had it open at once
    others: int  # processes that are not the launch's
    others_busy: float | None
    slowings: dict[str, Slowing]  # by cause
    free_mhz: float | None  # its clock at work, while nothing held that down
    top_mhz: float | None = None
    cap_w: float | None = None
    usual_cap_w: float | None = None


@dataclass
class NodeProfile:
    """The whole node during the launch. Times are summed over its CPUs."""

    host: str
    cores: list[list[int]]  # the usable CPUs, by core
    io_wait_s: float
    stolen_s: float  # by the hypervisor
    swapped_bytes: int
    settings: dict[str, str]
    pages: list[PageSample]
    has_paused: bool  # a process, to sample its pages
    gpus: list[GpuProfile] = field(default_factory=list)
    no_gpus: str = "the profile has none"  # why, if the launch has GPUs and that list is empty


@dataclass
class LaunchProfile:
    ranks: list[RankProfile]
    nodes: list[NodeProfile]
    lacks: dict[str, str] = field(default_factory=dict)  # why `mpi` or `counters` are missing


@dataclass
class Ceiling:
    """What one node can do on so many threads."""

    host: str
    threads: int
    bandwidth_gbs: float
    peak_gflops: float
    marking_s_per_byte: float  # for one thread; see `PageSample`
