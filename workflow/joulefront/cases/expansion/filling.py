"""Give a combination of factors its command, its variables and its inputs."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import joulefront
from joulefront.cases.case import Case
from joulefront.cases.expansion import builds, template
from joulefront.cases.expansion.arguments import arguments
from joulefront.cases.expansion.executables import files_run_by, files_run_by_script, which
from joulefront.cases.expansion.scaling import grown, scale_of
from joulefront.cases.spec import Spec
from joulefront.cases.target import Target
from joulefront.config.programs import Program
from joulefront.config.reading import Keys, Mistake
from joulefront.config.settling import at
from joulefront.errors import BadInput, suggestion
from joulefront.lowpower.library import SOURCE
from joulefront.lowpower.programs import linked_mpi
from joulefront.machine import launchers, shell
from joulefront.machine.layout import Layout
from joulefront.workloads.benchmark import Point
from joulefront.workloads.catalogue import BENCHMARKS

_SHELL_WORD = re.compile(
    r"cd|source|export|set|unset|ulimit|umask|exec|eval|time|module|for|while|if|case|[.{!]|\(.*"
)
_NO_LAUNCHER = "leave '{}' out: give `ranks`, and joulefront adds the launcher"


def forget_files() -> None:
    """Forget which programs were found, since they may have changed since the last expansion."""
    which.cache_clear()
    _require_preloadable.cache_clear()


def completed(case: Case, spec: Spec, target: Target, keys: Keys) -> Case:
    case = _grown(case, keys)
    if not isinstance(case.settings, Program):
        return _benchmark_case(case, keys)
    if text := case.settings.build:
        with at(*keys, "build"):
            build = builds.build_of(text, case, _values(case), target, spec)
        case = replace(case, build=build)
    case = _program_case(case, keys)
    _refuse_inner_launcher(case, target, keys)
    return case


def _refuse_inner_launcher(case: Case, target: Target, keys: Keys) -> None:
    """Refuse an `mpirun` in the command where joulefront starts it through a launcher too."""
    if case.mpi or target.scheduler.serial_launcher:
        for path in case.inputs:
            if path.stem in launchers.COMMANDS and os.access(path, os.X_OK):
                raise Mistake((*keys, "run"), _NO_LAUNCHER.format(path.name))


def _grown(case: Case, keys: Keys) -> Case:
    scaling = case.settings.scaling
    if not (scaling and scaling.grow):
        return case
    with at(*keys, "scaling", "grow"):
        for name in set(scaling.grow) - case.work.keys():
            raise BadInput(f"'{name}' has no value to start from; {suggestion(name, case.work)}")
        work = grown(case.work, scaling.grow, scale_of(scaling, case.layout))
    return replace(case, work=work, weak_series=case.group, ranked=False)


def _values(case: Case) -> dict[str, object]:
    folder = {"build": case.build.folder} if case.build else {}
    mpi = {"mpi": case.mpi} if case.mpi else {}
    return {**case.work, **case.alternatives, **vars(case.layout), **mpi, **folder}


def _with_surroundings(
    case: Case, keys: Keys, argv: Sequence[str], files: list[Path], values: Mapping[str, object]
) -> Case:
    with at(*keys, "env"):
        env = {name: template.fill(text, values) for name, text in case.settings.env.items()}
    with at(*keys, "inputs"):
        declared = [Path(template.fill(text, values)).expanduser() for text in case.settings.inputs]
        for path in declared:
            if not os.access(path, os.R_OK):
                raise BadInput(f"{path}: no such file, or it cannot be read")
    library = [SOURCE.parent] if case.policy else []
    return replace(case, argv=tuple(argv), env=env, inputs=(*files, *declared, *library))


def with_steps(case: Case, steps: int) -> Case:
    """The case with another number for `{steps}`."""
    filled = _program_case(case, (), steps)
    return replace(case, argv=filled.argv, env=filled.env, before=filled.before, after=filled.after)


def _program_case(case: Case, keys: Keys, steps: int | None = None) -> Case:
    program = case.settings
    assert isinstance(program, Program)
    values = _values(case)
    if program.steps:
        values["steps"] = program.steps if steps is None else steps
    with at(*keys, "run"):
        if program.shell:
            script = program.run if isinstance(program.run, str) else " ".join(program.run)
            script = template.fill_script(script, values)
            argv, files = shell.argv(script), files_run_by_script(script)
        else:
            argv = arguments(program.run, values)
            if not argv:
                raise BadInput("the command is empty")
            argv[0] = os.path.expanduser(argv[0])  # noqa: PTH111 (Path would drop a leading ./)
            if _SHELL_WORD.fullmatch(argv[0]) and not shutil.which(argv[0]):
                raise BadInput(f"'{argv[0]}' needs a shell: {template.CURE}")
            if case.mpi and argv[0] in launchers.COMMANDS:  # even if it is not on PATH
                raise BadInput(_NO_LAUNCHER.format(argv[0]))
            if case.build or program.before:  # what it runs may not exist yet
                files = files_run_by_script(shlex.join(argv))
            else:
                files = files_run_by(argv, template.fill(program.env.get("PATH", ""), values))
            if case.policy and not (case.build or program.before):
                _require_preloadable(str(files[0].absolute()))
    scripts = {}
    for key in ("before", "after"):
        with at(*keys, key):
            scripts[key] = template.fill_script(getattr(program, key) or "", values)
    if program.before:  # it may replace what is there now, and the trace shows what is run
        files = [path for path in files if path.stem in launchers.COMMANDS]
    case = replace(case, before=scripts["before"], after=scripts["after"])
    if build := case.build:
        files = [*(path for path in files if builds.is_given(path, build.folder)), *build.sources]
    case = _with_surroundings(case, keys, argv, files, values)
    if build and not any(str(build.folder) in text for text in [*argv, *case.env.values()]):
        line = shell.script_of(argv) or shlex.join(argv)
        product = os.path.normpath(argv[0]) if "/" in argv[0] else line
        case = replace(case, build=replace(build, product=product))
    return case


@lru_cache(maxsize=1024)
def _require_preloadable(program: str) -> None:
    linked_mpi([program], os.environ)


def point_of(case: Case) -> Point:
    layout = case.layout
    return Point({**case.work, **case.alternatives}, layout.ranks, layout.threads, layout.gpus)


def _benchmark_case(case: Case, keys: Keys) -> Case:
    benchmark = BENCHMARKS[case.program]
    point = point_of(case)
    with at(*keys):
        argv = [sys.executable, "-m", benchmark.module, *benchmark.arguments(point)]
    packages, names = Path(joulefront.__file__).parents[1], (benchmark.module, *benchmark.builds_on)
    sources = [packages / name.replace(".", "/") for name in names]
    files = [Path(value) for key, value in point.options.items() if benchmark.options[key].is_file]
    ranked = case.ranked and benchmark.does_fixed_work(point)
    case = replace(case, builtin=True, ranked=ranked, guess_s=benchmark.guess_s(point))
    return _with_surroundings(case, keys, argv, [*sources, *files], _values(case))


def with_layout(case: Case, layout: Layout) -> Case:
    """The case with its command filled for another layout."""
    complete = _benchmark_case if case.builtin else _program_case
    return complete(replace(case, layout=layout), ())
