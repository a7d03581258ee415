"""NVML's energy counter against its integrated power, while the GPU streams for 10 s."""

import sys
import time

from gpu_checks import Results, Step, Target
from gpu_checks.readings import kept
from joulefront.energy.account import account
from joulefront.energy.channel import COUNTER, INTEGRATED
from joulefront.energy.marks import TIMED, Region
from joulefront.energy.sampler import Sampler, SensorSettings
from joulefront.native.gpu.device import Device
from joulefront.workloads.gpu import device_result
from joulefront.workloads.result import Result, conclude

LOAD_S = 10.0
WARM_UP_S = 1.5  # a power reading can be the mean of the last second


def _load(device: Device, seconds: float) -> None:
    source, copied = (device.zeros(4 * device.cache_bytes, "u1") for _ in range(2))
    end = time.time() + seconds
    while time.time() < end:
        for _ in range(50):
            device.copy(copied, source)
        device.synchronize()


def measure(device: Device, settings: SensorSettings) -> Result:
    with Sampler(settings) as sampler:
        sampler.begin()
        _load(device, WARM_UP_S)
        start = time.time()
        _load(device, LOAD_S)
        region = Region(TIMED, ((start, time.time()),), None)
        trace = sampler.end()
    rows = account(trace, [region])
    ours = [row for row in rows if (row.channel, row.region) == (device.uuid, TIMED)]
    metrics = {f"{row.method}_j": (row.energy_j, "J") for row in ours if row.energy_j}
    reasons = [row.reason for row in ours if row.reason]
    reasons += [one.reason for one in sampler.statuses if one.source == "nvml"]
    lacking = " or ".join(way for way in (COUNTER, INTEGRATED) if f"{way}_j" not in metrics)
    details = {
        "fault": lacking and f"NVML gave no {lacking} energy for {device.uuid}: {reasons}",
        "readings": [kept(trace.to_json(), [vars(region)], rows)],
    }
    return device_result(device, not lacking, metrics | {"time_s": (region.time_s, "s")}, details)


def agreement(results: Results) -> float:
    return float(results["energy"]["counter_j"] / results["energy"]["integrated_j"])


STEPS = [Step("energy", ("gpu_checks.parts.energy",), 30)]
TARGETS = [Target("NVML's counter / its integrated power", agreement, at_least=0.9, at_most=1.1)]

if __name__ == "__main__":
    sys.exit(conclude(lambda: measure(Device(), SensorSettings()), as_json=True))
