"""From a study's lists to its cases, refusing what cannot run before any time is spent."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import TypeVar

from joulefront.cases.case import Case
from joulefront.cases.expansion import builds, candidates, template
from joulefront.cases.expansion.current import with_current
from joulefront.cases.expansion.filling import completed, forget_files, point_of
from joulefront.cases.expansion.layouts import layouts
from joulefront.cases.expansion.parallelism import parallelism
from joulefront.cases.expansion.tuning import tuned_cases
from joulefront.cases.spec import Spec
from joulefront.cases.target import Target
from joulefront.config.programs import LAYOUT_FACTORS, Experiment, Program
from joulefront.config.reading import Keys, Mistake
from joulefront.config.settling import at
from joulefront.config.site import DEFAULT_MPI
from joulefront.errors import BadInput
from joulefront.workloads.catalogue import BENCHMARKS

MAX_CASES = 100_000

_LACKS = {
    "ranks": "no threads, so only its ranks are varied",
    "threads": "no MPI, so only its threads are varied",
    "serial": "neither MPI nor threads, so it has one layout",
}

T = TypeVar("T")


def expand(spec: Spec, target: Target) -> tuple[list[Case], list[str]]:
    """The cases, and a sentence for each combination that is left out."""
    forget_files()
    cases: list[Case] = []
    skipped: list[str] = []
    for name, settings in spec.study.experiments().items():
        keys = ("programs" if isinstance(settings, Program) else "benchmarks", name)
        own, refusals = [], []
        for case in _combinations(spec, name, target, keys, skipped, len(cases)):
            try:
                own.append(completed(case, spec, target, keys))
            except Mistake as mistake:  # such as ranks that do not divide a benchmark's lattice
                if isinstance(settings, Program) or not settings.layout:
                    raise
                refusals.append((case, mistake))
        for case, refusal in refusals:
            if all(other.work != case.work for other in own):
                raise refusal
        complete = partial(completed, spec=spec, target=target, keys=keys)
        cases += with_current(own, target, keys, complete)
        with at(*keys, "tune"):
            cases += tuned_cases(own, target, skipped)
    builds.refuse_clashes(cases)
    return cases, skipped


def _combinations(
    spec: Spec, name: str, target: Target, keys: Keys, skipped: list[str], so_far: int
) -> Iterator[Case]:
    settings = spec.study.experiments()[name]
    work, alternatives = _factor_levels(name, settings)
    knobs = settings.knobs.model_dump(exclude_none=True, exclude={"wait"})
    for knob_name in knobs:
        with at(*keys, "knobs", knob_name):
            target.require(knob_name)
    lists = [*work.values(), *alternatives.values(), *knobs.values()]
    lists += [getattr(settings, factor) or [1] for factor in (*LAYOUT_FACTORS, "bind", "mpi")]
    lists += [settings.knobs.wait or [1], range(candidates.MOST if settings.layout else 1)]
    if (total := so_far + math.prod(map(len, lists))) > MAX_CASES:
        raise Mistake(keys, f"{total:,} cases are more than the limit of {MAX_CASES:,}")
    if settings.layout == "auto":
        settings = _with_what_it_uses(spec, name, work | alternatives, skipped)
    mpis = _mpis(name, settings, target, keys)
    waits = _waits(settings, mpis, target, keys)
    fitting = {}
    for device, on_device in _by_device(settings, work | alternatives, target).items():
        fitting[device], obstacles = layouts(on_device, target, keys)
        skipped += [f"{name}: left out, as {why}" for why in obstacles if spec.lists_corners]
    for job, way in product(_crossed(work), _crossed(alternatives)):
        suited = fitting.get(None) or fitting[{**job, **way}["device"]]
        for (layout, bind), mpi, knob, wait in product(suited, mpis, _crossed(knobs), waits):
            case = Case(name, settings, layout, (), job, way, knob, mpi, wait, bind=bind)
            if reason := not isinstance(settings, Program) and BENCHMARKS[name].skip(
                point_of(case)
            ):
                skipped.append(f"{name}: {reason}")
            else:
                yield case


def _with_what_it_uses(
    spec: Spec, name: str, levels: dict[str, list[str]], notes: list[str]
) -> Experiment:
    """The spec remembers the answer, so that every node comes to the same cases."""
    settings = spec.study.experiments()[name]
    if not isinstance(settings, Program):
        kind = "hybrid" if BENCHMARKS[name].uses_mpi else "threads"
    else:
        mpis = {"mpi": settings.mpi or [DEFAULT_MPI]}
        if (key := f"parallelism of {name}") not in spec.system:
            spec.system[key] = parallelism(settings, _crossed(levels | mpis))
        if lack := _LACKS.get(kind := spec.system[key]):
            notes.append(f"{name}: it seems to use {lack}; `layout: hybrid` overrules this")
    if kind == "serial":
        return settings.model_copy(update={"layout": None})
    return settings.model_copy(update={"layout": kind})


def _by_device(
    settings: Experiment, levels: dict[str, list[str]], target: Target
) -> dict[str | None, Experiment]:
    """A benchmark's `device` decides whether its ranks get GPUs."""
    if isinstance(settings, Program) or "device" not in levels:
        return {None: settings}
    gpus = {"cpu": [0], "gpu": [count for count in settings.gpus if count] or [1]}
    if "auto" in levels["device"]:
        gpus["auto"] = gpus["gpu" if target.shape("gpu").gpus else "cpu"]
    return {each: settings.model_copy(update={"gpus": gpus[each]}) for each in levels["device"]}


def _crossed(levels: Mapping[str, Sequence[T]]) -> list[dict[str, T]]:
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


def _factor_levels(
    name: str, settings: Experiment
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    if isinstance(settings, Program):
        used = template.placeholders("\n".join(settings.templates))
        built_with = template.placeholders(settings.build or "")
        if settings.build and "build" in used - built_with:
            raise Mistake(("programs", name, "build"), "it writes nothing to {build}, which is run")
        used |= built_with
        places = "none of `run`, `env` and `build`" if settings.build else "neither `run` nor `env`"
        for kind in ("sweep", "alternatives"):
            for factor in getattr(settings, kind).keys() - used:
                cause = f"{{{factor}}} appears in {places}, so it would do nothing"
                raise Mistake(("programs", name, kind, factor), cause)
        return settings.sweep, settings.alternatives
    by_role: dict[str, dict[str, list[str]]] = {"sweep": {}, "alternative": {}}
    for key, option in BENCHMARKS[name].options.items():
        if values := getattr(settings, key):
            by_role[option.role][key] = values
    return by_role["sweep"], by_role["alternative"]


def _mpis(name: str, settings: Experiment, target: Target, keys: Keys) -> Sequence[str | None]:
    if not settings.has_launcher:
        if settings.mpi:
            raise Mistake((*keys, "mpi"), "a launcher is used only with `ranks` or `nodes`")
        return [None]
    names = settings.mpi or [DEFAULT_MPI]
    if not isinstance(settings, Program) and not BENCHMARKS[name].uses_mpi:
        return [None]
    with at(*keys, "mpi" if settings.mpi else "ranks"):
        for each in names:
            target.launcher_of(each)
    return names


def _waits(
    settings: Experiment, mpis: Sequence[str | None], target: Target, keys: Keys
) -> Sequence[str | None]:
    if not (waits := settings.knobs.wait):
        return [None]
    with at(*keys, "knobs", "wait"):
        if None in mpis:
            raise BadInput("only MPI ranks wait: it needs an MPI program, and `ranks` or `nodes`")
        if "dvfs" in waits:
            if settings.knobs.cpu_mhz:
                raise BadInput("`dvfs` moves the clock, so it cannot go with `cpu_mhz`")
            target.require("cpu_mhz")
    return waits
