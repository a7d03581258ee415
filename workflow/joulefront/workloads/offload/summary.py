"""What the command prints for one version, and for several."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Any

from joulefront.errors import BadInput, JoulefrontError
from joulefront.units import format_duration, three_digits
from joulefront.workloads.offload.measure import FAILED, SKIPPED, VERIFIED, VariantRun
from joulefront.workloads.offload.suite import CUDA, OPENACC, TEN, VERSIONS
from joulefront.workloads.result import Result, aligned

_TIMES = ("kernel_s", "transfer_s", "total_s")


@dataclass
class _Table(Result):
    lines: Sequence[str] = ()

    def as_text(self) -> str:
        return "\n".join(self.lines)


def result(outcomes: Sequence[VariantRun], size: str) -> Result:
    if all(outcome.status == SKIPPED for outcome in outcomes):
        raise BadInput(f"{outcomes[0].variant}: {outcomes[0].reason}")
    if len(outcomes) == 1:
        (only,) = outcomes
        if only.status == FAILED:
            raise JoulefrontError(f"{only.variant}: {only.reason}")
        return Result(True, only.metrics, {**asdict(only.variant), "size": size, **only.details})
    devices = {outcome.details["device"] for outcome in outcomes if outcome.details}
    ratios = _ratios(outcomes)
    details = {
        "device": " and ".join(sorted(devices)) or None,
        "size": size,
        "ratios": ratios or None,
        "versions": [_entry(outcome) for outcome in outcomes],
    }
    verified = not any(outcome.status == FAILED for outcome in outcomes)
    return _Table(verified, {}, details, [*_lines(outcomes, size), *_ratio_lines(ratios)])


def _entry(outcome: VariantRun) -> dict[str, Any]:
    entry = asdict(outcome.variant) | {"status": outcome.status, "reason": outcome.reason or None}
    values = {name: value for name, (value, _) in outcome.metrics.items()}
    return entry | dict.fromkeys(_TIMES) | outcome.details | values


def _ratios(outcomes: Sequence[VariantRun]) -> dict[str, dict[str, dict[str, float]]]:
    """CUDA's time over OpenACC's, by version, benchmark and kind of time."""
    timed = {
        tuple(asdict(o.variant).values()): o.metrics for o in outcomes if "total_s" in o.metrics
    }
    ratios: dict[str, dict[str, dict[str, float]]] = {}
    for (name, model, version), ours in timed.items():
        if model == CUDA and (theirs := timed.get((name, OPENACC, version))):
            row = {time: ours[time][0] / theirs[time][0] for time in _TIMES}
            ratios.setdefault(version, {})[name] = row
    for rows in ratios.values():
        if rows.keys() >= set(TEN):
            means = {time: geometric_mean(rows[name][time] for name in TEN) for time in _TIMES}
            rows["mean of the ten"] = means
    return ratios


def _lines(outcomes: Sequence[VariantRun], size: str) -> list[str]:
    rows: list[Sequence[str]] = [
        (f"one pass, size {size}", "kernels", "transfers", "total", "copies", "")
    ]
    reasons: dict[str, int] = {}
    for outcome in outcomes:
        figures = {name: value for name, (value, _) in outcome.metrics.items()}
        times = (format_duration(figures[time]) if time in figures else "-" for time in _TIMES)
        if outcome.status == VERIFIED:
            where = outcome.details.get("gpu_name") or f"the {outcome.details['device']}"
            copies = f"{figures['uploads'] + figures['downloads']:.0f}"
            note = f"verified on {where} ({outcome.details['compiler']})"
        else:
            number = reasons.setdefault(outcome.reason, len(reasons) + 1)
            copies, note = "-", f"{outcome.status} [{number}]"
        rows.append((str(outcome.variant), *times, copies, note))
    return [*aligned(rows, range(1, 5)), *(f"[{n}] {reason}" for reason, n in reasons.items())]


def _ratio_lines(ratios: dict[str, dict[str, dict[str, float]]]) -> list[str]:
    if not ratios:
        return ["No ratio: that takes both models on a GPU."]
    rows = [
        (f"{name}, {version}", *map(three_digits, row.values()))
        for version in VERSIONS
        for name, row in ratios.get(version, {}).items()
    ]
    title = "CUDA's time / OpenACC's, from one launch each. The mean is geometric"
    return ["", title, *aligned([("", "kernels", "transfers", "total"), *rows], range(1, 4))]
