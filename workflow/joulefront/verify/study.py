"""A study of the probe, which `joulefront run` measures as it would a user's."""

import os
import signal
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import yaml

from joulefront.config.reading import YamlDocument
from joulefront.files import write_text
from joulefront.pipeline.execution import check_can_start
from joulefront.pipeline.jobs import MEASURE, Invocation, PlannedPipeline
from joulefront.runner.cost import cost
from joulefront.schedulers.base import Scheduler
from joulefront.store.journal import Journal
from joulefront.store.records import LaunchOutline
from joulefront.verify.evidence import Evidence
from joulefront.verify.nodes import Programs
from joulefront.verify.setting import Setting

_ONCE = {"warmup": 0, "min": 1, "max": 1, "profile": 0}
_RESULTS = Path("results")
_MOST_HANGS = 3  # with no launch that worked; every other one would wait as long
_LOG_LINES = 40


class ProbeStudy:
    def __init__(
        self, folder: Path, setting: Setting, scheduler: Scheduler, programs: Programs
    ) -> None:
        """Nothing is written yet. Raises `BadInput` if the scheduler would refuse its jobs."""
        self._folder, self._setting = folder, setting
        self._config = {"programs": programs, "repeats": _ONCE, "energy": setting.energy}
        config = YamlDocument(deepcopy(self._config) | {"results": str(folder / _RESULTS)})
        asked = Invocation(config, setting.site, executor=setting.executor, surveyed=scheduler)
        pipeline = PlannedPipeline(asked)
        check_can_start(pipeline)
        self.cost = cost(pipeline.plan)
        # Tables and a report would only take time: the judges read the journal.
        self._targets = [str(path.relative_to(folder)) for path in pipeline.stamps[MEASURE]]
        self._log = folder / _RESULTS / "logs/verify.log"
        self._child: subprocess.Popen[bytes] | None = None
        self._is_stopping = self.has_hung = False

    def write(self) -> None:
        texts = {
            "config/config.yaml": yaml.safe_dump(self._config),
            "profile/config.yaml": self._setting.snakemake,
            "profile/site.yaml": yaml.safe_dump(self._setting.site.data),
        }
        for name, text in texts.items():
            write_text(self._folder / name, text)

    def start(self) -> None:
        self.write()
        self._log.parent.mkdir(parents=True)
        options = ["--profile", "profile", "--keep-going"]
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                [sys.executable, "-m", "joulefront", "run", *self._targets, *options],
                cwd=self._folder,
                env=os.environ | {"PWD": str(self._folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,  # a second Ctrl-C would cut its clean-up short
            )

    @property
    def status(self) -> int | None:
        """The run's exit status, or None while it runs."""
        assert self._child
        return self._child.poll()

    def stop(self) -> None:
        """As Ctrl-C does: its launch is ended, its knobs restored and its jobs cancelled."""
        if self._child and self.status is None and not self._is_stopping:
            self._is_stopping = True
            os.killpg(self._child.pid, signal.SIGINT)

    def close(self) -> None:
        self.stop()
        if self._child:
            self._child.wait()

    def progress(self) -> int | None:
        """The launches made so far, or None before the job has begun. Stops a run that hangs."""
        journal = Journal(self._folder / _RESULTS)
        records = (record for _, record in journal.records(outline=True))
        outcomes = [each.outcome for each in records if isinstance(each, LaunchOutline)]
        if outcomes.count("timeout") >= _MOST_HANGS and "ok" not in outcomes:
            self.has_hung = True
            self.stop()
        return len(outcomes) if journal.files() else None

    def evidence(self) -> Evidence:
        return Evidence.read(self._folder / _RESULTS)

    def last_lines(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines()[-_LOG_LINES:]

    def failure(self) -> str:
        """Why the run ended early. Its logs are not kept, and so are not named."""
        if self.has_hung:
            return f"it was stopped, since {_MOST_HANGS} launches hung and none worked"
        lines = (line for line in self.last_lines() if line.startswith("error: "))
        errors = [line.removeprefix("error: ").partition(" See ")[0].rstrip(".") for line in lines]
        return errors[0] if errors else f"`joulefront run` ended with status {self.status}"
