"""Run the parts' steps within the budget, judge their targets, and keep one JSON file current."""

import importlib
import json
import pkgutil
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from gpu_checks import Results, Step, parts
from gpu_checks.running import NOT_RUN, PASSED, SKIPPED, Outcome, run
from joulefront.errors import BadInput, suggestion
from joulefront.files import write_text

BUDGET_S = 460  # with the start and the end, under 8 minutes


def chosen_parts(names: Sequence[str]) -> list[ModuleType]:
    """All, if none is named. The ceilings always run, since other parts' targets refer to them."""
    known = [module.name for module in pkgutil.iter_modules(parts.__path__)]
    for name in names:
        if name not in known:
            raise BadInput(f"unknown part '{name}'; {suggestion(name, known)}")
    chosen = dict.fromkeys(["ceilings", *(names or known)])
    return [importlib.import_module(f"{parts.__name__}.{name}") for name in chosen]


def _targets(modules: Sequence[ModuleType], results: Results) -> Iterator[dict[str, Any]]:
    for module in modules:
        for target in getattr(module, "TARGETS", ()):
            try:
                figure = target(results)
            except KeyError as lacking:
                yield {"name": f"a target that needs {lacking}", "value": None, "met": False}
            else:
                yield asdict(figure) | {"met": figure.met}


def check(
    modules: Sequence[ModuleType], machine: dict[str, Any], path: Path, budget_s: float = BUDGET_S
) -> bool:
    """Whether every step passed or was skipped, and every target was met."""
    start = time.monotonic()
    steps: list[Step] = [step for module in modules for step in module.STEPS]
    steps.sort(key=lambda step: bool(step.sanitizer))
    outcomes = {step.name: Outcome(NOT_RUN, "the script was ended before it") for step in steps}

    def record() -> dict[str, Any]:
        results = {name: outcome.result for name, outcome in outcomes.items() if outcome.result}
        targets = list(_targets(modules, results))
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
    for step in steps:
        outcome = outcomes[step.name] = run(step, start + budget_s - time.monotonic())
        line = f"{step.name:<56} {outcome.time_s:>6.1f} s  {outcome.status}  {outcome.reason}"
        print(line.rstrip(), file=sys.stderr)
        document = record()
    for target in document["targets"]:
        value = "none" if target["value"] is None else f"{target['value']:.3g}"
        verdict = "met" if target["met"] else "MISSED"
        print(f"{target['name']:<56} {value:>8}  {verdict}", file=sys.stderr)
    return bool(document["passed"])
