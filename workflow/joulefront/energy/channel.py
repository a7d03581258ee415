"""What one stream of readings measures, and how far it can be trusted."""

from dataclasses import dataclass

COUNTER = "counter"
INTEGRATED = "integrated"
MODELLED = "modelled"
MIXED = "mixed"  # a measured part of a node, plus the modelled rest


@dataclass(frozen=True)
class Channel:
    source: str
    name: str  # the part measured; two methods for one part share the name
    boundary: str
    method: str  # COUNTER: readings are cumulative energy. INTEGRATED: they are power.
    unit: float  # joules or watts in a reading of 1
    max_w: float  # more than this is a fault of the sensor
    update_s: float  # how often the hardware has a new value
    interval_s: float  # how often it is read
    shortest_s: float  # a shorter region is flagged
    wraps_at: float | None = None  # in the readings' unit
    may_mirror: str | None = None  # another channel, which may be the same counter
    shared_with: str = ""  # what else the sensor covers, which is not ours
    systematic: tuple[float, float] | None = None  # true / measured lies between these

    @property
    def label(self) -> str:
        return f"{self.source} {self.name}"

    @property
    def wrap_s(self) -> float | None:
        """The least time in which the counter can go round once."""
        return self.wraps_at * self.unit / self.max_w if self.wraps_at else None


def power_channel(source: str, name: str, boundary: str, unit: float, update_s: float) -> Channel:
    """A sensor that tells power. A region should span ten of its values."""
    return Channel(
        source,
        name,
        boundary,
        INTEGRATED,
        unit,
        max_w=30_000.0,
        update_s=update_s,
        interval_s=min(max(update_s, 0.1), 1.0),
        shortest_s=10 * max(update_s, 0.1),
    )
