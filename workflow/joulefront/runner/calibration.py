"""Fit the model to what a sensor saw in one job, for later studies that have no sensor."""

from collections import defaultdict
from contextlib import suppress

from joulefront.decision.evaluation import EvaluatedLaunch, EvaluatedSession
from joulefront.energy.channel import MODELLED
from joulefront.energy.model import cpu_load, fit_calibration, save_calibration
from joulefront.energy.totals import best


class Calibrator:
    def __init__(self, job: EvaluatedSession) -> None:
        self._job = job
        self._points: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)

    def add(self, evaluated: EvaluatedLaunch) -> None:
        """The model knows nothing of knobs or GPUs, so launches that use them teach it nothing."""
        launch = evaluated.launch
        if launch.knobs or evaluated.entry.factors["gpus"]:
            return
        total = best(evaluated.whole_totals, uses_gpu=False)
        if total and total.method != MODELLED and not total.flags:
            nodes = len(launch.hosts)
            load = cpu_load(evaluated.cpu_s / nodes, launch.time_s, self._job.model.cores)
            watts = total.energy_j / nodes / launch.time_s
            self._points[total.boundary, total.source].append((load, watts))

    def save(self) -> None:
        if not self._points:
            return
        (boundary, source), points = max(self._points.items(), key=lambda item: len(item[1]))
        idle = [(0.0, self._job.idle_w[boundary])] if boundary in self._job.idle_w else []
        if calibration := fit_calibration(idle + points, boundary, source):
            with suppress(OSError):  # a full cache must not end a study
                save_calibration(self._job.session.node_type, calibration)
