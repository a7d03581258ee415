"""What the guided search is given, what it is told of a probe, and what it asks for."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

WAVES = 3


@dataclass(frozen=True)
class Space:
    """The cases to choose among, the limits, and what probing costs. A share is of the full run."""

    factors: Sequence[Mapping[str, object]]  # one for each case
    pools: Sequence[Hashable]  # for each case, the allocation that can probe it
    domains: Sequence[int] = ()  # the cores of a NUMA domain, a socket and a node, where known
    current: int | None = None  # always probed, and first in its job
    deadline: float | None = None
    energy_budget: float | None = None
    power_limit: float | None = None
    least_share: float = 0.01  # of the shortest probe; 1 for a program that is launched whole
    confirm_share: float = 0.03  # the winner's longer probe is at least this
    start_s: float = 0.0  # what each probe takes besides its steps
    job_s: float = 0.0  # what each job takes besides its probes
    margin: float = 0.0  # limits are judged this share above an estimate, besides its own error
    exhaustive: bool = False  # probe every case at least once, in the first wave
    # A case without a longer probe displaces one with it only if it leads by this many standard
    # errors. At 0, cases that tie can each need a longer probe in turn.
    tie_errors: float = 0.0


@dataclass(frozen=True)
class Observed:
    """The result of one probe."""

    case: int
    share: float
    time_s: float  # of the full run
    energy_j: float  # of the full run
    error: float  # the standard error of the logarithms of both
    cost: float  # node-seconds
    failed: bool = False  # then the figures mean nothing, and the case is not asked for again
    confirms: bool = False


class Probe(NamedTuple):
    case: int
    share: float
    confirms: bool  # whether it is the winner's longer probe
