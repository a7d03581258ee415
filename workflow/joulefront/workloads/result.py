"""What every built-in benchmark prints, and how it ends.

Reference: benchmarks, All benchmarks

`verified` says whether the answer was right. If it was not, the exit status is 1. Bad input gives
status 2. With `--json`, `units` gives each metric's unit. A GPU result names its `device`,
`gpu_name` and `gpu_uuid`. With only NumPy, SciPy and a C compiler, you can run a benchmark as
`python -m joulefront.workloads.NAME`.
"""

import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from joulefront.errors import JoulefrontError

Metrics = dict[str, tuple[float, str]]  # by name, the value and its unit


def aligned(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """As `text_table.table_lines`, whose library a bare GPU machine does not have."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    forms = [f"{'>' if i in right else '<'}{width}" for i, width in enumerate(widths)]
    return ["  ".join(map(format, row, forms)).rstrip() for row in rows]


def _figure(value: float, unit: str) -> str:
    return str(value) if isinstance(value, bool) else f"{value:.6g} {unit}"


@dataclass
class Result:
    """With `--json`: one line holding the details, the metrics, their `units` and `verified`."""

    verified: bool
    metrics: Metrics = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)

    def as_json(self) -> str:
        values = {name: value for name, (value, _) in self.metrics.items()}
        units = {name: unit for name, (_, unit) in self.metrics.items()}
        return json.dumps({**self.details, **values, "units": units, "verified": self.verified})

    def as_text(self) -> str:
        rows = {name: str(value) for name, value in self.details.items()}
        rows |= {name: _figure(value, unit) for name, (value, unit) in self.metrics.items()}
        rows["verified"] = "yes" if self.verified else "NO"
        return "\n".join(aligned(list(rows.items())))


def conclude(work: Callable[[], Result], *, as_json: bool, speaks: bool = True) -> int:
    """Do the work and return the exit status. Only the rank that `speaks` prints."""
    try:
        result = work()
    except JoulefrontError as error:
        if speaks:
            print(f"error: {error}", file=sys.stderr)
        return error.exit_status
    if speaks:
        print(result.as_json() if as_json else result.as_text(), flush=True)
    return 0 if result.verified else 1
