"""The rest of the node for a measured energy, from the best that is known of that node."""

from dataclasses import replace

from joulefront.decision.evaluation import EvaluatedSession
from joulefront.decision.node_readings import CARDS, HOST
from joulefront.energy.calibration import RestReading
from joulefront.energy.channel import MODELLED
from joulefront.energy.rest import NODE, Rest, calibrated, given_rest, modelled_rest, nothing
from joulefront.energy.totals import Total, covers_gpu, lacks_unused_cards


def _reading(job: EvaluatedSession, boundary: str) -> RestReading | None:
    """Launches of this study come first, then those of an earlier one, then the idle node."""
    if boundary == CARDS and (job.settings.idle_w or job.settings.full_w):
        return None  # the user has described the host
    if reading := job.readings.rests.get(boundary):
        return reading
    stored = job.session.rest_readings.get(boundary)
    if stored and stored.session_id not in job.readings.sessions:  # else it no longer holds
        return replace(stored, source=f"{stored.source} in an earlier study")
    if not (part_w := job.idle_w.get(boundary)):
        return None
    if node_w := job.idle_w.get(NODE):
        source, in_part = "the node's own sensor", job.idle_gpu_w if covers_gpu(boundary) else ()
        node_w -= job.unused_cards_w(in_part) / job.session.nodes
    elif (node_w := job.settings.idle_w) and not covers_gpu(boundary):
        source = "your idle_w"
    else:
        return None
    return RestReading(node_w - part_w, part_w, 0.0, source, True) if node_w > part_w else None


def _beyond_sensor(job: EvaluatedSession, boundary: str, uses_gpu: bool) -> Rest:
    if watts := job.settings.rest_w:
        rest = given_rest(watts, job.model.cores)
    elif reading := _reading(job, boundary):
        rest = calibrated(modelled_rest(boundary, job.model), reading)
    else:
        rest = modelled_rest(boundary, job.model)
    if boundary != CARDS and covers_gpu(boundary):
        return rest
    lacking = HOST if boundary == CARDS else CARDS
    return job.readings.raised(rest, lacking, uses_gpu, lambda load: rest.watts(load, 0))


def _beyond_model(job: EvaluatedSession, boundary: str, gpu_job: EvaluatedSession | None) -> Rest:
    """Its `systematic` is that of the model and this rest together."""
    model, rest_w = job.model, job.settings.rest_w
    rest = nothing(model.cores, boundary)
    if gpu_job and rest_w:
        # The GPU cases are charged that much for their host, so this one draws no less.
        rest = rest if boundary == NODE else modelled_rest(boundary, model)
        idle_w = model.idle_w + rest.watts(0, model.idle_w)
        rest = rest.plus(rest_w - idle_w, "a node to reach your rest_w")
    elif boundary != NODE:
        rest = rest if rest_w == 0 else _beyond_sensor(job, boundary, uses_gpu=False)
    elif gpu_job and gpu_job.session.node == job.session.node and _reading(gpu_job, CARDS):
        # What was measured of the GPU cases' host holds for these cases too.
        host = _beyond_sensor(gpu_job, CARDS, uses_gpu=True)
        idle_w, full_w = host.idle_w - model.idle_w, host.full_w - model.full_w
        basis = f"the host of the GPU cases, {host.basis}"
        rest = replace(rest, idle_w=idle_w, full_w=full_w, basis=basis)
    return replace(rest, systematic=model.systematic)


def rest_of(
    kind: Total,
    job: EvaluatedSession,
    *,
    uses_gpu: bool,
    unused_cards_w: float,
    nodes: int = 1,
    gpu_job: EvaluatedSession | None = None,
) -> Rest | None:
    """What completes an energy of that kind, on so many nodes. None if nothing is to be added.

    `gpu_job` is one of the work on GPUs that it is set against, if there is any.
    """
    model = job.model
    if kind.method == MODELLED:
        beyond = _beyond_model(job, kind.boundary, gpu_job)

        def whole_w(load: float) -> float:
            return model.watts(load) + beyond.watts(load, model.watts(load))

        rest = job.readings.raised(beyond, beyond.boundary, uses_gpu, whole_w)
        unused_cards_w *= bool(gpu_job)
    elif kind.boundary == NODE or job.settings.rest_w == 0:
        return None
    else:
        rest = _beyond_sensor(job, kind.boundary, uses_gpu)
        unused_cards_w *= lacks_unused_cards(kind)
    rest = rest.of_nodes(nodes).with_cards(unused_cards_w)
    return rest if rest.basis or rest.systematic != model.systematic else None
