"""A progress bar with the time left; plain lines where there is no terminal."""

import time
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from joulefront.units import format_duration

_PLAIN_EVERY_S = 10


class Display:
    """Drawn only between launches: nothing of ours runs beside a measurement."""

    def __init__(self, log: Path | None) -> None:
        self._log = log
        self._console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        self._bar = Progress(
            BarColumn(bar_width=24),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("")
        self._printed = -float("inf")

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def show(self, done: int, left: int, left_s: float | None, next_up: str) -> None:
        when = "time left unknown" if left_s is None else f"about {format_duration(left_s)} left"
        self.draw(done, done + left, f"{done}/{done + left} launches, {when}", next_up)

    def draw(self, done: int, total: int, text: str, next_up: str = "") -> None:
        if self._console.is_terminal:
            text = f"{text}  {next_up}"[: max(self._console.width - 26, 20)]
            self._bar.update(self._task, completed=done, total=total, description=text)
            self._bar.refresh()
        elif time.monotonic() - self._printed >= _PLAIN_EVERY_S:
            self._printed = time.monotonic()
            self.say(text)

    def say(self, text: str) -> None:
        self._console.print(text)

    def log(self, text: str) -> None:
        if self._log:
            with self._log.open("a", encoding="utf-8") as file:
                print(time.strftime("%F %T"), text.strip(), file=file)
