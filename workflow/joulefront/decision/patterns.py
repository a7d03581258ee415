"""Read a launch's output: its check and its metrics.

Reference: formats, Metrics
`check` and `metrics` search the first and last 4 MiB of a launch's output, as a terminal would show
it. Colours are removed, and only the last form of a redrawn line counts.

A metric can be a number as in a [table](#table-files), a Fortran number such as `1.5D+03`, or a
quantity such as `900ms`, `1.5 kWh` or `01:30:00`. Quantities are converted to s, J, W, Hz or B. If
the last match is ambiguous (`1,234`, `5M`, `1:30`) or not finite, the launch gets a warning and no
metric.

A program may instead print one line of JSON with `verified`, its figures, and their `units`.

A `rate` must be work over `ms`, `s`, `min`, `h` or `day`, for the whole launch. A time for each
step, or a rate for each node, is refused. A launch without a rate above zero is `invalid`.
"""

import json
import math
import re
from typing import Any

from joulefront.cases.case import Case
from joulefront.config.programs import Experiment
from joulefront.decision.metric_values import Unreadable, read_value
from joulefront.files import digest
from joulefront.launch.process import GAP, KEPT_BYTES
from joulefront.launch.terminal import plain_text
from joulefront.store.records import Reading

_TOO_LONG = f"only the first and last {KEPT_BYTES // 2**20} MiB of output are read, so print less"
_LEAST_RATE = 1e-100  # dividing by less could overflow
_READER_VERSION = 2  # raise it when the same output reads differently: stored output is read again


def patterns_digest(settings: Experiment) -> str:
    rate = [settings.ranked_rate.metric] if settings.ranked_rate else []
    return digest([settings.check, settings.metrics, _READER_VERSION, *rate])


def rate_in(reading: Reading, settings: Experiment) -> tuple[float, str] | None:
    """The value and the unit of the rate that cases are ranked on, if the launch gave one."""
    name = settings.ranked_rate and settings.ranked_rate.metric
    return next(((v, unit) for each, v, unit in reversed(reading.metrics) if each == name), None)


def objection_to_rate(reading: Reading, settings: Experiment) -> str:
    """A launch that states no rate, or none above zero, cannot show that it did any work."""
    if not settings.ranked_rate:
        return ""
    name = settings.ranked_rate.metric
    if not (found := rate_in(reading, settings)):
        why = (text for text in reading.warnings if f"metric '{name}'" in text)
        return f"it gave no rate: {next(why, f'its output has no metric {name!r}')}"
    value, unit = found
    if unit in ("s", "J", "W"):
        return f"its rate '{name}' is {value:g} {unit}, which is not work over time"
    return "" if value > _LEAST_RATE else f"its rate '{name}' is {value:g}, so it did no work"


def read_output(output: str, case: Case) -> Reading:
    reading = Reading(patterns_digest(case.settings))
    if case.is_building:
        return reading
    output = GAP.join(map(plain_text, output.split(GAP)))
    result = _result_line(output)
    if result:
        reading.metrics += [
            (name, value, unit)
            for name, unit in result["units"].items()
            if isinstance(unit, str) and (name + unit).isprintable()
            if (value := _finite(result.get(name))) is not None
        ]
    _, gap, end = output.rpartition(GAP)
    for name, pattern in case.settings.metrics.items():
        if not (matches := re.findall(pattern, output, re.MULTILINE)):
            reading.warnings.append(f"the pattern of metric '{name}' found nothing")
            continue
        try:
            reading.metrics.append((name, *read_value(matches[-1], matches)))
        except Unreadable as why:
            found = matches[-1][:40]
            reading.warnings.append(f"the pattern of metric '{name}' found '{found}', {why}")
        else:
            if gap and not re.search(pattern, end, re.MULTILINE):
                reading.warnings.append(f"metric '{name}' may not be the last: {_TOO_LONG}")
    check = case.settings.check
    if check and not re.search(check, output, re.MULTILINE):
        reading.objection = f"the output does not match the check '{check}'"
        reading.objection += f"; {_TOO_LONG}" if gap else ""
    elif result and result["verified"] is not True:
        reading.objection = "the program found its own answer wrong"
    elif case.builtin:
        reading.objection = _objection_to_benchmark(result, case)
    else:
        reading.objection = objection_to_rate(reading, case.settings)
    return reading


def _objection_to_benchmark(result: dict[str, Any] | None, case: Case) -> str:
    if not result:
        return "the benchmark printed no result"
    if result.get("ranks", case.layout.ranks) != case.layout.ranks:
        return f"the benchmark ran on {result['ranks']} ranks, not {case.layout.ranks}"
    if (result.get("device") == "gpu") != bool(case.layout.gpus):
        return (
            f"the benchmark ran on the {result.get('device', 'CPU')}, with gpus={case.layout.gpus}"
        )
    if result.get("threads", case.layout.threads) < case.layout.threads:
        return f"the benchmark got {result['threads']} threads, not {case.layout.threads}"
    return ""


def _result_line(output: str) -> dict[str, Any] | None:
    """The last line that is a JSON object with `verified`; `units` names its metrics."""
    if '"verified"' not in output:
        return None
    for line in reversed(output.splitlines()):
        if line.startswith("{") and '"verified"' in line:
            try:
                result = json.loads(line)
            except (ValueError, RecursionError):
                continue
            if isinstance(result.get("verified"), bool):
                units = result.get("units")
                return dict(result, units=units if isinstance(units, dict) else {})
    return None


def _finite(figure: object) -> float | None:
    if isinstance(figure, bool) or not isinstance(figure, int | float):
        return None
    value = float(str(figure))  # a whole number beyond a float's range becomes infinity
    return value if math.isfinite(value) else None
