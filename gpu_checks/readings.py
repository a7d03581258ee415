"""NVML's raw readings, as the script's file keeps them for tests/device/test_gpu_study.py."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from joulefront.energy.account import Energy
from joulefront.energy.sensors.nvml import SOURCE


def kept(
    trace: dict[str, Any], regions: list[dict[str, Any]], energy: Iterable[Energy]
) -> dict[str, Any]:
    """One launch's trace and regions as the journal holds them, and the energy that they gave."""
    series = [each for each in trace["series"] if each["channel"]["source"] == SOURCE]
    rows = [asdict(row) for row in energy if row.source == SOURCE]
    return {"trace": trace | {"series": series}, "regions": regions, "energy": rows}
