"""The rest of the node for a measured energy, from the best that is known of that node."""

from dataclasses import replace

from joulefront.decision.evaluation import EvaluatedSession
from joulefront.energy.calibration import RestReading
from joulefront.energy.channel import MODELLED
from joulefront.energy.rest import NODE, Rest, calibrated, given_rest, modelled_rest, nothing
from joulefront.energy.totals import Total, covers_gpu, lacks_unused_cards

_RAISED = "a node, by which counters exceeded the model"


def _reading(job: EvaluatedSession, boundary: str) -> RestReading | None:
    """Launches of this study come first, then those of an earlier one, then the idle node."""
    if reading := job.readings.rests.get(boundary):
        return reading
    if stored := job.session.rest_readings.get(boundary):
        return stored
    if not (part_w := job.idle_w.get(boundary)):
        return None
    if node_w := job.idle_w.get(NODE):
        source = "the node's own sensor"
        node_w -= 0 if covers_gpu(boundary) else job.unused_cards_w(()) / job.session.nodes
    elif (node_w := job.settings.idle_w) and not covers_gpu(boundary):
        source = "your idle_w"
    else:
        return None
    return RestReading(node_w - part_w, part_w, 0.0, source, True) if node_w > part_w else None


def _beyond_sensor(job: EvaluatedSession, boundary: str) -> Rest:
    settings, model, readings = job.settings, job.model, job.readings
    if settings.rest_w:
        return given_rest(settings.rest_w, model.cores)
    rest, is_host = modelled_rest(boundary, model), boundary == "gpu"
    is_users = is_host and (settings.idle_w or settings.full_w)
    if not is_users and (reading := _reading(job, boundary)):
        return calibrated(rest, reading)
    if not is_host:
        return rest
    low, high = rest.systematic
    rest = replace(rest, systematic=(max(low, readings.least_share), high))
    return rest.plus(readings.shortfall_w, _RAISED)


def _beyond_model(job: EvaluatedSession, boundary: str, beside_gpus: bool) -> Rest:
    """Its `systematic` is that of the model and this rest together."""
    settings, model, readings = job.settings, job.model, job.readings
    is_whole = boundary == NODE or settings.rest_w == 0
    rest = nothing(model.cores, boundary) if is_whole else _beyond_sensor(job, boundary)
    rest = rest.plus(readings.shortfall_w, _RAISED)
    if beside_gpus and boundary == NODE and settings.rest_w:
        # The GPU cases are charged that much for their host, so this one draws no less.
        rest = rest.plus(
            settings.rest_w - model.idle_w - rest.idle_w, "a node to reach your rest_w"
        )
    low, high = model.systematic
    return replace(rest, systematic=(max(low, readings.least_share), high))


def rest_of(
    kind: Total, job: EvaluatedSession, nodes: int, unused_cards_w: float, beside_gpus: bool = False
) -> Rest | None:
    """What completes an energy of that kind, on so many nodes. None if nothing is to be added.

    `beside_gpus` says that it is set against work on GPUs.
    """
    if kind.method == MODELLED:
        rest = _beyond_model(job, kind.boundary, beside_gpus)
        unused_cards_w *= beside_gpus
    elif kind.boundary == NODE or job.settings.rest_w == 0:
        return None
    else:
        rest = _beyond_sensor(job, kind.boundary)
        unused_cards_w *= lacks_unused_cards(kind)
    rest = rest.of_nodes(nodes).plus(unused_cards_w, "for idle cards")
    return rest if rest.full_w or rest.systematic != job.model.systematic else None
