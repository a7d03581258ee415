"""The QCD model's prediction to 4,096 ranks, beside the measured points that test it."""

import math
from contextlib import suppress
from functools import partial

from matplotlib.axes import Axes

from joulefront.errors import BadInput
from joulefront.report import drawing, recommendation, words
from joulefront.report.blocks import Plot
from joulefront.report.sections.qcd_model import Prediction, ScalingModel
from joulefront.store.parquet import Row
from joulefront.store.rows import columns, cores, figure_columns, figure_of
from joulefront.units import counted, format_duration

MOST_RANKS = 4096
_TRUSTED_MISS = 0.25
_PARTS = {"kernels": "kernels", "halos": "halos", "sums": "global sums", "python": "Python"}

ASSUMPTIONS = (
    "Dashed curves are predictions, not measurements. The kernels' time of the smallest case is "
    "scaled by the measured read bandwidth of the nodes; each halo message and global sum costs "
    "its measured latency, with no overlap; Python's time stays as it is. The model knows nothing "
    "of blocks that fit a cache or are too small for full vectors, nor of a crowded network."
)
NO_NETWORK = (
    "Latency was measured inside one node only, so beyond one node the prediction takes the "
    "network to be as fast as shared memory. That is optimistic: run `collectives` on two nodes."
)


def _curve(model: ScalingModel) -> dict[int, tuple[int, Prediction]]:
    """The nodes and the prediction for each count of ranks, with the base case's threads."""
    base, curve = model.base, {}
    per_node = base["cores_per_node"] or cores(base) // base["nodes"]
    for ranks in sorted({base["ranks"], *(2**n for n in range(MOST_RANKS.bit_length()))}):
        nodes = max(base["nodes"], math.ceil(ranks * base["threads"] / per_node))
        if ranks >= base["ranks"]:
            with suppress(BadInput):
                curve[ranks] = nodes, model.predict(nodes, ranks, base["threads"])
    return curve


def _verdict(model: ScalingModel, cases: list[Row], predicted: list[Prediction]) -> str:
    misses = [
        (sum(seconds) / case["time_s"] - 1, case["label"])
        for case, seconds in zip(cases, predicted, strict=True)
        if case is not model.base
    ]
    if not misses:
        return "Unchecked: no other layout was measured."
    miss, label = max(misses, key=lambda pair: abs(pair[0]))
    text = (
        f"Checked against {counted(len(misses), 'other measured layout')}, on at most "
        f"{counted(max(case['ranks'] for case in cases), 'rank')}: the model is furthest off for "
        f"{label}, by {miss:+.0%}."
    )
    return text if abs(miss) <= _TRUSTED_MISS else f"{text} So do not rely on it here."


def plot(name: str, model: ScalingModel, cases: list[Row]) -> Plot:
    curve, threads = _curve(model), model.base["threads"]
    at_cases = [model.predict(case["nodes"], case["ranks"], case["threads"]) for case in cases]
    most = max(curve)
    nodes, last = curve[most]
    largest = _PARTS[max(Prediction._fields, key=lambda part: getattr(last, part))]
    caption = [
        f"Prediction: on {counted(most, 'rank')} ({counted(nodes, 'node')}) it would take "
        f"{format_duration(sum(last))}, {sum(last) / model.base['time_s']:.1%} of the time with "
        f"{model.base['label']}; the largest part would be {largest}.",
        "The lattice cannot be divided further." if most < MOST_RANKS else "",
        _verdict(model, cases, at_cases),
        "Dashed curves are the model's, and have no interval.",
        words.bars(figure_of(case, "time", "_s") for case in cases),
    ]

    def predicted(seconds: Prediction) -> Row:
        parts = {f"predicted_{part}_s": value for part, value in seconds._asdict().items()}
        return {"predicted_time_s": sum(seconds)} | parts

    data = [
        {"kind": "measured"}
        | columns(case, "nodes", "ranks", "threads")
        | predicted(seconds)
        | figure_columns("time", "_s", figure_of(case, "time", "_s"))
        for case, seconds in zip(cases, at_cases, strict=True)
    ] + [
        {"kind": "prediction", "nodes": nodes, "ranks": ranks, "threads": threads}
        | predicted(seconds)
        for ranks, (nodes, seconds) in curve.items()
    ]
    by_cores = {ranks * threads: seconds for ranks, (_, seconds) in curve.items()}
    each = f" of {threads} threads" if threads > 1 else ""
    title = f"Prediction to {counted(most, 'rank')}{each}: {name}"
    draw = partial(_draw, curve=by_cores, cases=cases)
    return Plot(f"qcd prediction {name}", title, " ".join(filter(None, caption)), data, draw)


def _draw(axes: Axes, curve: dict[int, Prediction], cases: list[Row]) -> None:
    totals = [sum(seconds) for seconds in curve.values()]
    unit, size = drawing.time_unit(min(totals))
    times = [drawing.scaled(figure_of(case, "time", "_s"), size) for case in cases]
    points = [(drawing.exact(cores(case)), time) for case, time in zip(cases, times, strict=True)]
    tips = [words.tip(case["label"], f"Time: {recommendation.time(case)}") for case in cases]
    drawing.marks(axes, points, tips, label="measured", marker="o", color=drawing.INK)
    axes.plot(list(curve), [s / size for s in totals], "--", color=drawing.INK)
    drawing.key(axes, "predicted time", linestyle="--", color=drawing.INK)
    for (part, label), style in zip(_PARTS.items(), drawing.SERIES, strict=False):
        shown = {n: s / size for n, seconds in curve.items() if (s := getattr(seconds, part))}
        if shown:
            line = {"linestyle": "--", "linewidth": 1, "markersize": 3, **style}
            axes.plot(list(shown), list(shown.values()), **line)
            drawing.key(axes, f"predicted: {label}", **line)
    axes.set(xlabel="Cores (ranks \N{MULTIPLICATION SIGN} threads)", ylabel=f"Time ({unit})")
    drawing.log_axis(axes, "x", list(curve))
    drawing.log_axis(axes, "y")
