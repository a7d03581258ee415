"""Run the builds that a job's cases need, before any of them is launched."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from joulefront.cases.case import Case
from joulefront.cases.plan import FAILED, Plan
from joulefront.decision.evaluation import EvaluatedLaunch
from joulefront.files import digest, write_text
from joulefront.launch.terminal import plain_text
from joulefront.machine.locks import Held
from joulefront.runner.progress import Display
from joulefront.runner.recorder import Recorder
from joulefront.schedulers.folder_lock import locked
from joulefront.search.strategy import LaunchRequest

_LEAST_TIMEOUT_S = 3600
_LONGEST_PAUSE_S = 15
_DIAGNOSTIC = re.compile(r"\berror\b|undefined reference|not found|No such file", re.IGNORECASE)


@contextmanager
def _alone(folder: Path, patience_s: float) -> Iterator[None]:
    """Lock the builds, which jobs of different node counts share while they run at once."""
    folder.mkdir(parents=True, exist_ok=True)
    began = time.monotonic()
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(locked(folder / "lock", f"another job is building in {folder}"))
                break
            except Held:
                if (waited_s := time.monotonic() - began) > patience_s:
                    raise
                time.sleep(min(0.1 + waited_s / 10, _LONGEST_PAUSE_S))
        yield


def _stamps(plan: Plan, cases: list[Case], node_type: str) -> dict[Path, str]:
    """For each product of one build, the file that says what it was made from."""
    generation = max(map(plan.generation, cases))
    state = digest([sorted({plan.build_state(case) for case in cases}), generation, node_type])
    builds = (case.build for case in cases if case.build)
    return {build.folder.parent / f"{digest(build.product)}.done": state for build in builds}


def _is_built(stamps: dict[Path, str], cases: list[Case]) -> bool:
    programs = {case.argv[0] for case in cases if "/" in case.argv[0]}
    return all(path.exists() and path.read_text() == state for path, state in stamps.items()) and (
        all(os.access(program, os.X_OK) for program in programs)
    )


def _failure(plan: Plan, evaluated: EvaluatedLaunch, log: Path) -> str | None:
    """Write the build's log. If it failed, return the first error, which tells the most."""
    raw = plan.journal.raw(evaluated.job.session.session_id, evaluated.launch.raw) or {"output": ""}
    output = plain_text(raw["output"])
    write_text(log, output)
    if evaluated.launch.outcome == "ok":
        return None
    first = next(filter(_DIAGNOSTIC.search, output.splitlines()), evaluated.launch.reason)
    return f"the build failed: {''.join(filter(str.isprintable, first.strip()))[:300]} (see {log})"


def built(
    plan: Plan, recorder: Recorder, due: list[Case], display: Display, left_s: float
) -> list[Case]:
    """Build the cases, and return those that can be launched. The others are closed as failed."""
    users: dict[Path, list[Case]] = {}
    for case in plan.cases.values():
        if case.build:
            users.setdefault(case.build.folder, []).append(case)
    failures: dict[Path, str | None] = {}
    for case in due:
        if not case.build or (folder := case.build.folder) in failures:
            continue
        failures[folder], stamps = None, _stamps(plan, users[folder], plan.node_type(case))
        timeout_s = max(plan.study.timeout_of(case.settings), _LEAST_TIMEOUT_S)
        with _alone(folder.parent, min(left_s, len(users) * timeout_s)):
            if _is_built(stamps, users[folder]):
                continue
            for path in stamps:
                path.unlink(missing_ok=True)
            folder.mkdir(exist_ok=True)
            display.note(f"Building: {case.build.script}")
            display.show(f"Building: {case.build.script}")
            patient = case.settings.model_copy(update={"timeout": timeout_s})
            making = replace(case, settings=patient, is_building=True)
            evaluated = recorder.launch(LaunchRequest(making, "build", 0), left_s)
            left_s -= evaluated.launch.time_s
            failures[folder] = _failure(plan, evaluated, folder.with_suffix(".log"))
            for path, state in {} if failures[folder] else stamps.items():
                write_text(path, state)
    ready = []
    for case in due:
        if failure := case.build and failures[case.build.folder]:
            display.fail(f"{case}: {failure}")
            recorder.append(plan.closed(case, FAILED, failure))
        else:
            ready.append(case)
    return ready
