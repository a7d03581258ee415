"""WRF."""

import math
import re
from datetime import datetime
from fractions import Fraction

from joulefront.tune.codes.base import ProgramCall, RunFacts, whole_number
from joulefront.tune.input_files import NotSure

EXECUTABLE = re.compile(r"wrf(\.exe)?")
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def read(call: ProgramCall) -> RunFacts:
    facts = RunFacts("wrf", "WRF")
    try:
        text = re.sub(r"!.*", "", call.files.text("namelist.input")).lower()
        # Of a list, the first value is that of the outermost domain.
        values = dict(re.findall(r"(\w+)(?:\(1\))?\s*=\s*(?:\d+\*)?([^\s,/]+)", text))
        for key in ("nproc_x", "nproc_y", "nio_tasks_per_group"):
            if values.get(key, "0") not in ("0", "-1"):
                facts.keeps_ranks = f"{key} of namelist.input depends on their number"
        facts.steps, facts.steps_source = _steps(values), "the times of namelist.input"
    except NotSure as doubt:
        facts.steps_source = str(doubt)
    return facts


def _steps(values: dict[str, str]) -> int:
    def number(key: str, usual: str = "0") -> int:
        return whole_number(values.get(key, usual), f"{key} of namelist.input")

    def date(end: str) -> datetime:
        year, month, day = (number(f"{end}_{part}", "") for part in ("year", "month", "day"))
        hour, minute, second = (number(f"{end}_{part}") for part in ("hour", "minute", "second"))
        try:
            return datetime(year, month, day, hour, minute, second)
        except (ValueError, OverflowError):
            raise NotSure(f"the {end} of namelist.input is no date") from None

    if values.get("use_adaptive_time_step", "f").lstrip(".").startswith("t"):
        raise NotSure("namelist.input has an adaptive time step")
    if number("dfi_opt"):
        raise NotSure("namelist.input has a digital filter, which adds steps")
    fraction = Fraction(number("time_step_fract_num"), number("time_step_fract_den", "1") or 1)
    step_s = number("time_step", "") + fraction
    # WRF goes by the end's date only where no length is given.
    run_s = sum(number(f"run_{unit}") * size for unit, size in _SECONDS.items())
    run_s = run_s or int((date("end") - date("start")).total_seconds())
    if run_s <= 0 or not step_s:
        raise NotSure("namelist.input gives the run or its steps no length")
    return math.ceil(run_s / step_s)
