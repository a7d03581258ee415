"""Run the parts' steps within the budget, judge their targets, and keep one JSON file current."""

import importlib
import json
import math
import pkgutil
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from bench import Figure

from gpu_checks import Results, Step, Target, parts
from gpu_checks.running import NOT_RUN, PASSED, SKIPPED, Outcome, run
from joulefront.errors import BadInput, suggestion
from joulefront.files import write_text

BUDGET_S = 460  # with the start and the end, under 8 minutes
_RESERVED_SHARE = 0.1  # of the later steps' limits


class Part(NamedTuple):
    steps: Sequence[Step]
    targets: Sequence[Target] = ()


def _part(name: str) -> Part:
    """One that cannot be imported becomes a step which shows why."""
    module_name = f"{parts.__name__}.{name}"
    try:
        module = importlib.import_module(module_name)
    except Exception:
        return Part([Step(f"importing {name}", (module_name,), 30)])
    return Part(module.STEPS, getattr(module, "TARGETS", ()))


def chosen_parts(names: Sequence[str]) -> list[Part]:
    """All, if none is named. The ceilings always run, since other parts' targets refer to them."""
    known = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    for name in names:
        if name not in known:
            raise BadInput(f"unknown part '{name}'; {suggestion(name, known)}")
    return [_part(name) for name in dict.fromkeys(["ceilings", *(names or known)])]


def _judged(target: Target, results: Results) -> dict[str, Any]:
    try:
        value = float(target.value(results))
    except (LookupError, TypeError, ArithmeticError):  # a step or a figure is missing, or null
        value = math.nan
    figure = Figure(target.name, value, target.at_least, target.at_most)
    if not math.isfinite(value):
        return asdict(figure) | {"value": None, "met": False, "status": "unmeasured"}
    return asdict(figure) | {"met": figure.met, "status": "met" if figure.met else "missed"}


def judge_targets(chosen: Sequence[Part], results: Results) -> list[dict[str, Any]]:
    return [_judged(target, results) for part in chosen for target in part.targets]


def print_targets(targets: Sequence[dict[str, Any]]) -> None:
    for target in targets:
        value = "" if target["value"] is None else f"{target['value']:.3g}"
        print(f"{target['name']:<56} {value:>8}  {target['status']}", file=sys.stderr)


def check(
    chosen: Sequence[Part], machine: dict[str, Any], path: Path, budget_s: float = BUDGET_S
) -> bool:
    """Whether every step passed or was skipped, and every target was met."""
    start = time.monotonic()
    steps = [step for part in chosen for step in part.steps]
    steps.sort(key=lambda step: bool(step.sanitizer))
    outcomes = {step.name: Outcome(NOT_RUN, "the script was ended before it") for step in steps}

    def record() -> dict[str, Any]:
        passes = ((name, each) for name, each in outcomes.items() if each.status == PASSED)
        targets = judge_targets(chosen, {name: each.result or {} for name, each in passes})
        passed = all(outcome.status in (PASSED, SKIPPED) for outcome in outcomes.values())
        document = {
            "passed": passed and all(target["met"] for target in targets),
            "time_s": round(time.monotonic() - start, 1),
            "machine": machine,
            "targets": targets,
            "steps": {name: asdict(outcome) for name, outcome in outcomes.items()},
        }
        write_text(path, json.dumps(document, indent=1) + "\n")
        return document

    document = record()
    for done, step in enumerate(steps, 1):
        left_s = start + budget_s - time.monotonic()
        # So that a few steps which hang cannot use up the time of all the others.
        reserved_s = _RESERVED_SHARE * sum(later.limit_s for later in steps[done:])
        outcome = outcomes[step.name] = run(step, max(left_s - reserved_s, left_s / 4))
        line = f"{step.name:<56} {outcome.time_s:>6.1f} s  {outcome.status}  {outcome.reason}"
        print(line.rstrip(), file=sys.stderr)
        document = record()
    print_targets(document["targets"])
    return bool(document["passed"])
