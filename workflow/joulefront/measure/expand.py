"""From a study's lists to its cases, refusing what cannot run before any time is spent."""

import math
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import TypeVar

import joulefront
from joulefront.config.programs import LAYOUT_FACTORS, Experiment, Program
from joulefront.config.reading import Keys, Mistake
from joulefront.config.site import DEFAULT_MPI
from joulefront.config.study import Study
from joulefront.errors import BadInput, suggestion
from joulefront.lowpower.library import SOURCE
from joulefront.lowpower.programs import linked_mpi
from joulefront.measure import template
from joulefront.measure.case import Case
from joulefront.measure.layouts import layouts
from joulefront.measure.scaling import grown, scale_of
from joulefront.measure.target import OnCluster, Target
from joulefront.workloads.benchmark import Point
from joulefront.workloads.catalogue import BENCHMARKS

MAX_CASES = 100_000

_LAUNCHERS = {"mpiexec", "mpirun", "srun"}
_INTERPRETER = re.compile(r"(python|pypy|perl|ruby)[\d.]*|(ba|da|z|k)?sh|Rscript|julia|node")

T = TypeVar("T")


def expand(study: Study, target: Target, lists_corners: bool) -> tuple[list[Case], list[str]]:
    """The cases, and a sentence for each combination that is left out."""
    _which.cache_clear()
    _require_preloadable.cache_clear()
    cases: list[Case] = []
    skipped: list[str] = []
    for name, settings in study.experiments().items():
        keys = ("programs" if isinstance(settings, Program) else "benchmarks", name)
        work, alternatives = _factor_levels(name, settings)
        knobs = settings.knobs.model_dump(exclude_none=True, exclude={"wait"})
        for knob_name in knobs:
            with _at(*keys, "knobs", knob_name):
                target.require(knob_name)
        mpis = _mpis(name, settings, target, keys)
        waits = _waits(settings, mpis, target, keys)
        lists = [*work.values(), *alternatives.values(), *knobs.values(), mpis, waits]
        lists += [getattr(settings, factor) or [1] for factor in LAYOUT_FACTORS]
        if (total := len(cases) + math.prod(map(len, lists))) > MAX_CASES:
            raise Mistake(keys, f"{total:,} cases are more than the limit of {MAX_CASES:,}")
        fitting = {}
        for device, on_device in _by_device(settings, work | alternatives, target).items():
            fitting[device], obstacles = layouts(on_device, target, keys)
            skipped += [f"{name}: left out, as {why}" for why in obstacles if lists_corners]
        complete = _program_case if isinstance(settings, Program) else _benchmark_case
        for job, way in product(_crossed(work), _crossed(alternatives)):
            suited = fitting.get(None) or fitting[{**job, **way}["device"]]
            for layout, mpi, knob, wait in product(suited, mpis, _crossed(knobs), waits):
                case = Case(name, settings, layout, (), job, way, knob, mpi, wait)
                if reason := not isinstance(settings, Program) and BENCHMARKS[name].skip(
                    _point(case)
                ):
                    skipped.append(f"{name}: {reason}")
                else:
                    cases.append(complete(_grown(case, keys), keys))
                    _refuse_inner_launcher(cases[-1], target, keys)
    return cases, skipped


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


def _refuse_inner_launcher(case: Case, target: Target, keys: Keys) -> None:
    """On a cluster even a program without `ranks` is a step, confined to its threads' cores."""
    if case.mpi or isinstance(target, OnCluster):
        for path in case.inputs:
            if path.stem in _LAUNCHERS and os.access(path, os.X_OK):
                cause = f"leave '{path.name}' out: give `ranks`, and joulefront adds the launcher"
                raise Mistake((*keys, "run"), cause)


def _grown(case: Case, keys: Keys) -> Case:
    scaling = case.settings.scaling
    if not (scaling and scaling.grow):
        return case
    with _at(*keys, "scaling", "grow"):
        for name in set(scaling.grow) - case.work.keys():
            raise BadInput(f"'{name}' has no value to start from; {suggestion(name, case.work)}")
        work = grown(case.work, scaling.grow, scale_of(scaling, case.layout))
    return replace(case, work=work, weak_series=case.group, ranked=False)


def _crossed(levels: Mapping[str, Sequence[T]]) -> list[dict[str, T]]:
    return [dict(zip(levels, values, strict=True)) for values in product(*levels.values())]


@contextmanager
def _at(*keys: str | int) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise Mistake(keys, str(error)) from None


def _factor_levels(
    name: str, settings: Experiment
) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    if isinstance(settings, Program):
        texts = [settings.run] if isinstance(settings.run, str) else settings.run
        used = template.placeholders("\n".join([*texts, *settings.env.values()]))
        for kind in ("sweep", "alternatives"):
            for factor in getattr(settings, kind).keys() - used:
                cause = f"{{{factor}}} appears in neither `run` nor `env`, so it would do nothing"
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
    with _at(*keys, "mpi" if settings.mpi else "ranks"):
        for each in names:
            target.launcher_of(each)
    return names


def _waits(
    settings: Experiment, mpis: Sequence[str | None], target: Target, keys: Keys
) -> Sequence[str | None]:
    if not (waits := settings.knobs.wait):
        return [None]
    with _at(*keys, "knobs", "wait"):
        if None in mpis:
            raise BadInput("only MPI ranks wait: it needs an MPI program, and `ranks` or `nodes`")
        if "dvfs" in waits:
            if settings.knobs.cpu_mhz:
                raise BadInput("`dvfs` moves the clock, so it cannot go with `cpu_mhz`")
            target.require("cpu_mhz")
    return waits


def _values(case: Case) -> dict[str, object]:
    return {**case.work, **case.alternatives, **vars(case.layout)}


def _with_surroundings(case: Case, keys: Keys, argv: Sequence[str], files: list[Path]) -> Case:
    values = _values(case)
    with _at(*keys, "env"):
        env = {name: template.fill(text, values) for name, text in case.settings.env.items()}
    with _at(*keys, "inputs"):
        declared = [Path(template.fill(text, values)).expanduser() for text in case.settings.inputs]
        for path in declared:
            if not os.access(path, os.R_OK):
                raise BadInput(f"{path}: no such file, or it cannot be read")
    library = [SOURCE.parent] if case.policy else []
    return replace(case, argv=tuple(argv), env=env, inputs=(*files, *declared, *library))


def _program_case(case: Case, keys: Keys) -> Case:
    program = case.settings
    assert isinstance(program, Program)
    values = _values(case)
    with _at(*keys, "run"):
        if program.shell:
            script = program.run if isinstance(program.run, str) else " ".join(program.run)
            script = template.fill_script(script, values)
            argv, files = ["sh", "-c", script], _files_run_by_script(script)
        else:
            words = _split(program.run) if isinstance(program.run, str) else program.run
            argv = [template.fill(word, values) for word in words]
            if not argv:
                raise BadInput("the command is empty")
            argv[0] = os.path.expanduser(argv[0])  # noqa: PTH111 (Path would drop a leading ./)
            files = _files_run_by(argv, template.fill(program.env.get("PATH", ""), values))
            if case.policy:
                _require_preloadable(str(files[0].absolute()))
    return _with_surroundings(case, keys, argv, files)


@lru_cache(maxsize=1024)
def _require_preloadable(program: str) -> None:
    linked_mpi([program], os.environ)


_split = lru_cache(maxsize=64)(template.split)


@lru_cache(maxsize=1024)
def _which(program: str, path: str) -> Path:
    if found := shutil.which(program, path=path or None):
        return Path(found)
    if "/" not in program:
        hint = f"; for the file in this folder, write ./{program}" if Path(program).exists() else ""
        raise BadInput(f"'{program}' is not on PATH{hint}")
    problem = "is not executable" if Path(program).exists() else "does not exist"
    raise BadInput(f"'{program}' {problem}")


def _files_run_by(argv: Sequence[str], path: str = "") -> list[Path]:
    """The executable and, for an interpreter, its script."""
    files = [_which(argv[0], path)]
    if _INTERPRETER.fullmatch(files[0].name) and not {"-c", "-e", "-m"} & set(argv[1:3]):
        script = next((word for word in argv[1:] if not word.startswith("-")), "")
        if os.path.isfile(script):  # noqa: PTH113 (Path raises for a name that is too long)
            files.append(Path(script))
        elif re.fullmatch(r"\S+\.(py|sh|pl|rb|R|jl|js)", script):
            raise BadInput(f"'{script}' does not exist")
    return files


def _files_run_by_script(script: str) -> list[Path]:
    """Those programs of a shell script that can be told without running it."""
    files = []
    for command in re.split(r"[|;&\n()]+", script):
        words = [word.strip("'\"") for word in command.split() if "=" not in word]
        try:
            files += _files_run_by(words) if words else []
        except BadInput:
            continue  # a builtin, or a file that the script makes
    return files


def _point(case: Case) -> Point:
    layout = case.layout
    return Point({**case.work, **case.alternatives}, layout.ranks, layout.threads, layout.gpus)


def _benchmark_case(case: Case, keys: Keys) -> Case:
    benchmark = BENCHMARKS[case.program]
    point = _point(case)
    with _at(*keys):
        argv = [sys.executable, "-m", benchmark.module, *benchmark.arguments(point)]
    packages, names = Path(joulefront.__file__).parents[1], (benchmark.module, *benchmark.builds_on)
    sources = [packages / name.replace(".", "/") for name in names]
    files = [Path(value) for key, value in point.options.items() if benchmark.options[key].is_file]
    ranked = case.ranked and benchmark.does_fixed_work(point)
    case = replace(case, builtin=True, ranked=ranked, guess_s=benchmark.guess_s(point))
    return _with_surroundings(case, keys, argv, [*sources, *files])
