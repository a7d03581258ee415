"""Power over the time of one launch, above the program's phases."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from joulefront.report import drawing, words
from joulefront.report.blocks import Block, Plot, at_most, first_plots
from joulefront.report.results import Results
from joulefront.store.parquet import Row

_MOST_HOSTS = 4
_MOST_PHASES = 6
_MOST_VECTOR_ROWS = 5000
_MOST_DOTTED = 40
_CURVES_HEIGHT, _LANE_HEIGHT = 160, 15
_DASHES = ("-", "--", "-.", ":")
_COLUMNS = ["host", "kind", "name", "time_s", "end_s", "power_w"]

Parts = list[tuple[str, pd.DataFrame]]  # each sensor or phase, with its rows


def blocks(results: Results) -> Iterator[Block]:
    power, choices = results.frame("power"), results.rows("recommendations")
    if not (sensed := list(power.launch_id[power.power_w.notna()].unique())):
        if choices and not results.is_own_work and all(map(words.is_modelled, choices)):
            yield "There is no power curve, since the energy is modelled."
        return
    cases = results.cases_by_id
    nouns = " or ".join(dict.fromkeys(words.launch(cases[key]) for key in power.case_id.unique()))
    yield (
        f"The sensors' readings in the last {nouns} of each recommended case. Sensors may overlap, "
        "so do not add their curves."
    )
    launches = (power[power.launch_id == launch_id] for launch_id in sensed)
    plots = (_plot(cases[launch.case_id.iloc[0]], launch) for launch in launches)
    yield from first_plots(plots, "launches", "power")


def _plot(case: Row, launch: pd.DataFrame) -> Plot:
    all_hosts = launch.host[launch.power_w.notna()].unique()
    hosts, more_hosts = at_most(_MOST_HOSTS, all_hosts, "nodes", "power")
    rows = launch.loc[launch.host.isin(hosts), _COLUMNS]
    readings, regions = rows[rows.kind == "sensor"], rows[rows.kind == "region"]
    regions = regions[regions.host.isin(regions.host.head(1))]
    by_sensor, by_phase = (each.groupby("name", sort=False) for each in (readings, regions))
    sensors, more_sensors = at_most(len(drawing.SERIES), by_sensor, "sensors", "power")
    phases, more_phases = at_most(_MOST_PHASES, by_phase, "phases", "power")
    caption = ["See which phase draws the power." if phases else "The program marks no phases."]
    caption.append(f"It is one {words.launch(case)}, so there is no interval.")
    if len(hosts) > 1:
        caption.append("Each node has its own line.")
        caption += [f"The phases are those of {host}." for host in regions.host.head(1)]
    if readings.power_w.hasnans:
        caption.append("A break is a stretch with no sound reading.")
    return Plot(
        f"power {case['group']}",
        f"Power: {words.case_name(case)}",
        " ".join([*caption, *more_hosts, *more_sensors, *more_phases]),
        rows.to_dict("records"),
        lambda axes: _draw(axes, sensors, phases, case),
        _CURVES_HEIGHT + _LANE_HEIGHT * len(phases),
    )


def _draw(axes: Axes, sensors: Parts, phases: Parts, case: Row) -> None:
    ranked = None if case["full_steps"] else case["region"]  # the full run is ranked, not a probe
    readings = pd.concat(rows for _, rows in sensors)
    unit, seconds = drawing.time_unit(readings.time_s.max())
    for (name, rows), series, dashes in zip(sensors, drawing.SERIES, cycle(_DASHES)):
        style: dict[str, Any] = series | {"linestyle": dashes, "linewidth": 1.2}
        style["markersize"] = 3 if len(rows) <= _MOST_DOTTED else 0
        for _, curve in rows.groupby("host", sort=False):
            xs, ys = curve.time_s.astype(float) / seconds, curve.power_w.astype(float)
            axes.plot(xs, ys, rasterized=len(readings) > _MOST_VECTOR_ROWS, **style)
        drawing.key(axes, name, **style)
    top = 1.08 * readings.power_w.fillna(0).max() or 1
    axes.set_ylim(0, top)
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= top])
    # Phases may nest, so each has a lane of its own, below zero.
    lane = top * _LANE_HEIGHT / _CURVES_HEIGHT
    for number, (name, rows) in enumerate(phases, 1):
        spans = list(zip(rows.time_s / seconds, (rows.end_s - rows.time_s) / seconds, strict=True))
        colour, is_dense = "#F6D9A0" if name == ranked else "#D5DADF", len(spans) > _MOST_DOTTED
        axes.broken_barh(spans, (-number * lane, 0.85 * lane), color=colour, rasterized=is_dense)
        label = words.one_line(name, 24) + (" (ranked)" if name == ranked else "")
        start, (left, right) = spans[0][0], axes.get_xlim()
        side = "right" if start > left + 0.7 * (right - left) else "left"
        axes.text(start, (0.42 - number) * lane, f" {label} ", ha=side, va="center", clip_on=True)
    axes.set_ylim(-lane * len(phases) * 1.05, top)
    axes.set_xlabel(f"Time from the {words.launch(case)}'s start ({unit})")
    axes.set_ylabel("Measured power of one node (W)")
