"""Send Snakemake's lines to a log, and show one line of progress in their place."""

import fcntl
import io
import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from joulefront.pipeline import snakemake_errors
from joulefront.pipeline.run_progress import RunProgress
from joulefront.runner import progress
from joulefront.runner.status_line import StatusLine

if TYPE_CHECKING:
    from joulefront.pipeline.jobs import PlannedPipeline

_TICK_S = 1.0
_INTERRUPTED, _TERMINATED = "Terminating processes on user request", "Will exit after finishing"


class SnakemakeLog(io.StringIO):
    """It holds the first lines in memory: the results folder is not known or locked until later."""

    path: Path | None = None

    def write(self, text: str) -> int:
        if not self.path:
            return super().write(text)
        with suppress(OSError), self.path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
        return len(text)

    def move_to(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self.path = path
        self.write(self.getvalue())


class QuietRun(logging.Filter):
    """A filter on Snakemake's logger. It drops nothing, and learns which jobs begin and end."""

    def __init__(self, logger: logging.Logger, first_lines: str = "") -> None:
        super().__init__()
        self._logger, self._log = logger, SnakemakeLog()
        self._log.write(first_lines)
        self._lock = threading.RLock()  # Snakemake logs from several threads and a signal handler
        self._progress: RunProgress | None = None
        self._submits = self._is_stopping = self._is_interrupted = False
        self._ending = ""
        self._names: dict[int, str] = {}
        self._failed: set[int] = set()
        self._messages: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        for handler in self._logger.handlers:  # Snakemake makes them after we have started it
            if isinstance(handler, logging.StreamHandler) and (
                handler.stream in (sys.stdout, sys.stderr)
            ):
                handler.setStream(self._log)
        with self._lock:
            self._follow(vars(record), record.getMessage())
        return True

    def _follow(self, facts: dict[str, Any], message: str) -> None:
        event = facts.get("event")
        if event == "job_info" and facts["log"] and self._progress:
            name = self._names[facts["jobid"]] = Path(facts["log"][0]).stem
            is_submitted = self._submits and not facts["local"]
            self._progress.begin(facts["jobid"], name, facts["rule_msg"] or "", is_submitted)
        elif event == "job_finished" and self._progress:
            self._progress.end(facts["job_id"], time.monotonic())
        elif event == "job_error":
            self._fail(facts)
        elif message.startswith(_INTERRUPTED):
            self._is_interrupted = True
            if self._submits:
                self._say("Stopping, and cancelling the submitted jobs.")
            elif not (self._progress and self._progress.is_launching):  # that job says it itself
                self._say("Stopped.")
        elif message.startswith(_TERMINATED) and not self._is_stopping:
            self._is_stopping = True
            self._say("Stopping once the running jobs have ended.")
        elif facts["levelno"] >= logging.ERROR:
            if ending := snakemake_errors.ending_of_command(message):
                self._ending = ending
            elif not snakemake_errors.is_consequence(message):
                self._say(message.strip())

    def _fail(self, facts: dict[str, Any]) -> None:
        """Snakemake tells of each failure again at the end."""
        if (number := facts["jobid"]) in self._failed or self._is_interrupted:
            return
        self._failed.add(number)
        if self._progress:
            self._progress.end(number, time.monotonic())
        name, said = self._names.get(number, facts["rule_name"]), facts["rule_msg"]
        logs = [*facts["log"], str(self._log.path)]
        self._say(snakemake_errors.failed_job(name, said or self._ending, logs, bool(said)))
        self._ending = ""

    def _say(self, text: str) -> None:
        if self._progress:
            self._messages.append(text)
        else:
            print(text, file=sys.stderr)

    @contextmanager
    def showing(self, pipeline: "PlannedPipeline") -> Iterator[None]:
        """While Snakemake runs the jobs. The results folder must be locked."""
        folder = (pipeline.files.snakemake / "progress").absolute()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self._log.move_to(pipeline.files.log("snakemake"))
        os.environ[progress.VARIABLE] = str(folder)
        run, over = RunProgress(folder, pipeline.coming_work()), threading.Event()
        self._submits, self._progress = pipeline.submits, run
        with _held_back() as (stream, held):
            line = StatusLine(stream)

            def follow() -> None:
                while not over.wait(_TICK_S):
                    self._refresh(run, line, held)

            (thread := threading.Thread(target=follow, daemon=True)).start()
            try:
                yield
            finally:
                over.set()
                thread.join()
                self._refresh(run, line, held, is_last=True)
                self._progress = None
                shutil.rmtree(folder, ignore_errors=True)

    def _refresh(
        self, run: RunProgress, line: StatusLine, held: "HeldOutput | None", is_last: bool = False
    ) -> None:
        with self._lock:
            now = time.monotonic()
            messages = [*run.messages(now), *(held.lines(is_last) if held else ()), *self._messages]
            self._messages.clear()
            status = ("", "Stopping", None) if self._is_interrupted else run.status(now)
        for message in messages:
            line.say(message)
        if is_last:
            line.clear()
        else:
            line.show(*status)


class HeldOutput:
    """A nameless file for the jobs' standard error. Unlike a pipe, it outlives a killed reader."""

    def __init__(self) -> None:
        try:  # in memory, a full disk cannot swallow the message that tells of it
            self.descriptor = os.memfd_create("joulefront")
        except (AttributeError, OSError):
            with tempfile.TemporaryFile() as file:
                self.descriptor = os.dup(file.fileno())
        fcntl.fcntl(self.descriptor, fcntl.F_SETFL, os.O_APPEND)
        self._offset = 0

    def lines(self, is_last: bool) -> list[str]:
        size = os.fstat(self.descriptor).st_size
        new = os.pread(self.descriptor, size - self._offset, self._offset)
        whole = new if is_last else new[: new.rfind(b"\n") + 1]
        self._offset += len(whole)
        return whole.decode(errors="replace").splitlines()


@contextmanager
def _held_back() -> Iterator[tuple[TextIO, HeldOutput | None]]:
    """On a terminal, what the jobs print must wait until the line of progress has made room."""
    if not StatusLine(sys.stderr).is_live:
        yield sys.stderr, None
        return
    held = HeldOutput()
    encoding = sys.stderr.encoding
    with os.fdopen(os.dup(2), "w", encoding=encoding, errors="backslashreplace") as terminal:
        os.dup2(held.descriptor, 2)
        try:
            yield terminal, held
        finally:
            os.dup2(terminal.fileno(), 2)
            os.close(held.descriptor)


def progress_shown(
    logger: logging.Logger, pipeline: "PlannedPipeline"
) -> AbstractContextManager[None]:
    """It shows nothing unless `joulefront run` has put a `QuietRun` on the logger."""
    quiet = next((each for each in logger.filters if isinstance(each, QuietRun)), None)
    return quiet.showing(pipeline) if quiet else nullcontext()
