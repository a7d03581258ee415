"""What the NVIDIA cards of a profiled launch do, from NVML's samples."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any

from joulefront.energy.sensors.base import Unavailable, text_or_empty
from joulefront.energy.sensors.gpus import Gpu, allocated_gpus, event_reasons, open_nvml
from joulefront.store.profile import (
    CLOCK_SETTING,
    HEAT,
    POWER_BRAKE,
    POWER_CAP,
    GpuProfile,
    Slowing,
)

INTERVAL_S = 0.2
LAG_S = 1.0  # NVML's utilisation is the mean over a period of up to this length
_PATIENCE_S = 5.0
# NVML's reasons for a lowered clock. The first that applies is taken. 0x8 comes with either of
# the first two, and alone it means that the power drawn has tripped a protection.
_CAUSES = ((HEAT, 0x20 | 0x40), (POWER_BRAKE, 0x80 | 0x8), (POWER_CAP, 0x4), (CLOCK_SETTING, 0x2))
_MPS_SERVER = "nvidia-cuda-mps"  # as Linux shortens it; the server works for the launch


@dataclass(frozen=True)
class Sample:
    time_s: float  # since the launch began
    busy: float  # the share of the time in which a kernel ran
    mhz: int
    reasons: int = 0
    processes: frozenset[int] = frozenset()
    shares: dict[int, float] | None = None  # `busy` by process, if NVML had new figures


def _at_work(samples: Sequence[Sample]) -> Sequence[Sample]:
    """From the card's first real work to its last, less the two ends, which the lag blurs."""
    if not (levels := sorted(sample.busy for sample in samples if sample.busy)):
        return []
    usual = levels[len(levels) * 3 // 4]  # starting CUDA shows as a little work too
    times_s = [sample.time_s for sample in samples if sample.busy >= usual / 2]
    return [each for each in samples if times_s[0] + LAG_S <= each.time_s <= times_s[-1] - LAG_S]


def _slowings(samples: Sequence[Sample]) -> dict[str, Slowing]:
    """By cause. That of no cause has an empty name."""
    spells = defaultdict(list)
    for before, sample in pairwise(samples):
        cause = next((name for name, bits in _CAUSES if sample.reasons & bits), "")
        if sample.busy:
            spells[cause].append((sample.busy * (sample.time_s - before.time_s), sample.mhz))
    slowings = {}
    for cause, pairs in spells.items():
        busy_s = sum(seconds for seconds, _ in pairs)
        slowings[cause] = Slowing(busy_s, sum(seconds * mhz for seconds, mhz in pairs) / busy_s)
    return slowings


def summary(uuid: str, samples: Sequence[Sample], others: Collection[int] = ()) -> GpuProfile:
    """`others` are the processes that are not the launch's."""
    samples = [each for each in samples if each.time_s >= LAG_S]  # before, the last launch shows
    at_work = _at_work(samples)
    slowings = _slowings(at_work)
    unslowed = slowings.pop("", None)
    shares = [each.shares for each in samples if each.shares is not None]
    of_others = [sum(some.get(pid, 0) for pid in others) for some in shares]
    return GpuProfile(
        uuid=uuid,
        sampled_s=samples[-1].time_s - samples[0].time_s if samples else 0.0,
        busy=fmean([each.busy for each in samples] or [0]),
        working_s=at_work[-1].time_s - at_work[0].time_s if at_work else 0.0,
        busy_at_work=fmean([each.busy for each in at_work] or [0]),
        processes=max((len(each.processes.difference(others)) for each in samples), default=0),
        others=len({pid for each in samples for pid in each.processes if pid in others}),
        others_busy=min(fmean(of_others), 1) if of_others else None,
        slowings=slowings,
        free_mhz=unslowed.mhz if unslowed else None,
    )


class _Card:
    def __init__(self, nvml: Any, gpu: Gpu) -> None:
        self._nvml, self._handle, self._uuid = nvml, gpu.handle, gpu.uuid
        self._since_us = int(time.time() * 1e6)
        self.samples: list[Sample] = []
        self._top_mhz = self._ask("MaxClockInfo", nvml.NVML_CLOCK_GRAPHICS)
        self._limits_mw = self._ask("EnforcedPowerLimit"), self._ask("PowerManagementDefaultLimit")
        self.earlier = self._processes()

    def _ask(self, what: str, *arguments: object) -> Any:
        """None where this card or driver does not tell."""
        try:
            return getattr(self._nvml, f"nvmlDeviceGet{what}")(self._handle, *arguments)
        except self._nvml.NVMLError:
            return None

    def _processes(self) -> frozenset[int]:
        pids = (process.pid for process in self._ask("ComputeRunningProcesses") or ())
        return frozenset(p for p in pids if text_or_empty(Path(f"/proc/{p}/comm")) != _MPS_SERVER)

    def _shares(self) -> dict[int, float] | None:
        if not (found := self._ask("ProcessUtilization", self._since_us)):
            return None
        self._since_us = max(each.timeStamp for each in found)
        return {each.pid: each.smUtil / 100 for each in found}

    def sample(self, time_s: float) -> None:
        nvml, reasons = self._nvml, 0
        busy = nvml.nvmlDeviceGetUtilizationRates(self._handle).gpu / 100
        with suppress(nvml.NVMLError):
            reasons = event_reasons(nvml, self._handle)
        mhz = self._ask("ClockInfo", nvml.NVML_CLOCK_GRAPHICS) or 0
        self.samples.append(Sample(time_s, busy, mhz, reasons, self._processes(), self._shares()))

    def profile(self, others: Collection[int]) -> GpuProfile:
        found = summary(self._uuid, list(self.samples), others)
        found.top_mhz = self._top_mhz
        found.cap_w, found.usual_cap_w = (mw and mw / 1e3 for mw in self._limits_mw)
        return found


class GpuWatch:
    """Samples the launch's cards until it is stopped. A driver that hangs holds up nothing else.

    `uuids` are those cards, or empty for all that are allocated.
    """

    def __init__(self, sysfs: Path, uuids: Collection[str], is_ours: Callable[[int], bool]) -> None:
        self._is_ours = is_ours
        self._cards: list[_Card] = []
        self._ours: dict[int, bool] = {}
        self.refusal = ""  # why there are no samples
        self._ready, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, args=[sysfs, uuids], daemon=True)
        self._thread.start()
        if not self._ready.wait(_PATIENCE_S):
            self.refusal = "NVML did not answer"

    def _run(self, sysfs: Path, uuids: Collection[str]) -> None:
        try:
            nvml = open_nvml(sysfs)
            try:
                self._watch(nvml, uuids)
            finally:
                nvml.nvmlShutdown()
        except Exception as error:  # whatever a driver does, the launch goes on
            self.refusal = str(error) if isinstance(error, Unavailable) else f"NVML: {error}"
        self._ready.set()

    def _watch(self, nvml: Any, uuids: Collection[str]) -> None:
        gpus = [gpu for gpu in allocated_gpus(nvml) if not uuids or gpu.uuid in uuids]
        if not gpus:
            raise Unavailable("no NVIDIA card is allocated")
        if any(gpu.sliced for gpu in gpus):
            raise Unavailable("NVML does not tell how busy a MIG slice is")
        self._cards = [_Card(nvml, gpu) for gpu in gpus]
        began = time.monotonic()
        self._ready.set()
        while not self._stopping.wait(INTERVAL_S):
            for card in self._cards:
                card.sample(time.monotonic() - began)
                for pid in card.samples[-1].processes - self._ours.keys():
                    self._ours[pid] = self._is_ours(pid)

    def _others(self) -> set[int]:
        """In a container NVML's ids may be the host's. Then only who came first is known."""
        ours = dict(self._ours)
        earlier = {pid for card in self._cards for pid in card.earlier}
        return earlier | {pid for pid in ours if not ours[pid] and any(ours.values())}

    def stop(self) -> list[GpuProfile]:
        if not self._stopping.is_set():
            self._stopping.set()
            self._thread.join(_PATIENCE_S)
        if self._thread.is_alive():
            self.refusal = "NVML did not answer"
        return [] if self.refusal else [card.profile(self._others()) for card in self._cards]
