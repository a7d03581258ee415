"""Run a study of `tune` as its user would: by `joulefront run`."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from joulefront.cases.spec import Spec
from joulefront.config.reading import YamlDocument
from joulefront.errors import JoulefrontError
from joulefront.launch import outputs
from joulefront.launch.terminal import plain_text
from joulefront.pipeline.jobs import PlannedPipeline, is_older
from joulefront.report.results import Results
from joulefront.tune import study_text
from joulefront.tune.length import TRIAL_S, Question
from joulefront.tune.study import Understanding

_NOT_FOR_A_TRIAL = ("layout", "scaling", "search", "bind", "alternatives", "current")


def run_pipeline(arguments: Sequence[str], is_silent: bool = False) -> tuple[int, str]:
    """Its exit status, and its summary. If it `is_silent`, that also holds its other lines."""
    command = [sys.executable, "-m", "joulefront", "run", *arguments]
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if is_silent else None,
        text=True,
        errors="replace",
    ) as child:

        def pass_on(number: int, _: object) -> None:
            # Ctrl-C at a terminal reaches the child too, and a second one would cut its clean-up.
            if number != signal.SIGINT or not sys.stderr.isatty():
                child.send_signal(number)

        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
        earlier = {number: signal.signal(number, pass_on) for number in heeded}
        try:
            said, _ = child.communicate()
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
    return (128 - child.returncode if child.returncode < 0 else child.returncode), said


def has_fresh_tables(pipeline: PlannedPipeline) -> bool:
    """Whether the tables are those of this study, and of all that its journal holds."""
    files, plan = pipeline.files, pipeline.plan
    return (
        all(path.exists() for path in (files.tabulated, files.spec, *pipeline.searched))
        and Spec.read(files.spec).study == plan.study
        and not is_older(files.tabulated, [files.spec, *plan.journal.files()])
    )


def _trial_config(found: Understanding) -> dict[str, Any]:
    assert found.config
    ((name, program),) = found.config["programs"].items()
    once = {key: value for key, value in program.items() if key not in _NOT_FOR_A_TRIAL}
    today = dict(program["current"])
    ways = {key: today.pop(key) for key in program.get("alternatives", ())}
    today = {key: value for key, value in today.items() if key not in program.get("knobs", ())}
    once.setdefault("after", "true")  # which also guards the user's files outside the study
    once |= today | ({"alternatives": ways} if ways else {})
    return {
        "programs": {name: once},
        "timeout": TRIAL_S,
        "repeats": {"warmup": 0, "min": 1, "max": 1, "profile": 0},
        "results": str(found.folder.path / "trial"),
    }


def require_short(found: Understanding, verbose: bool) -> float:
    """Launch the job once as it is today, and stop it if it is long. Returns the node-hours."""
    assert found.length
    folder, config = found.folder, _trial_config(found)
    path, results = folder.path / "trial.yaml", folder.path / "trial"
    heading = ["One launch, which shows whether the run is short enough to be tuned whole."]
    texts = {name: text for name, text in found.texts().items() if name != folder.config}
    folder.write(texts | {path: study_text.config_text(config, heading)})
    pipeline = found.planned(YamlDocument.read([path]))
    if pipeline.plan.open_cases() or not has_fresh_tables(pipeline):
        arguments = [str(pipeline.files.tabulated), *folder.run_arguments(path)]
        status, said = run_pipeline(arguments + ["--verbose"] * verbose, is_silent=not verbose)
        if status > 1 or not has_fresh_tables(pipeline):
            last = "\n".join(said.strip().splitlines()[-8:]).removeprefix("error: ")
            raise JoulefrontError(f"the first launch was not made: {last}")
    tables = Results(results)
    case = tables.rows("cases")[0]
    if case["status"] == "timeout":
        log = outputs.folder_of(results, case["program"], case["case_id"]) / outputs.FAILURE_LOG
        lines = log.read_text(errors="replace").splitlines()[1:] if log.exists() else []
        last_lines = [plain_text(line)[:100] for line in lines if line.strip()][-3:]
        printed = "".join(f"\n  {line}" for line in last_lines)
        raise Question(
            f"{found.length.doubt}. It was stopped after {TRIAL_S} s"
            + (f", and its last lines were:{printed}" if printed else ", and had printed nothing")
        )
    if case["status"] != "ok":
        raise JoulefrontError(f"{found.job.place} fails as it is: {case['reason']}")
    return float(case["launch_time_s"] * case["nodes"] / 3600)
