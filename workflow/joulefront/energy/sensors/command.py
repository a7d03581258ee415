"""A sensor that is read by running a program."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from joulefront.energy.channel import power_channel
from joulefront.energy.sensors.base import Discovery, Probe, tried

TIMEOUT_S = 5.0


class PowerCommand:
    """Runs without a shell, and leaves no process behind when it times out or is closed."""

    def __init__(self, arguments: Sequence[str], watts_in: Callable[[str], float]) -> None:
        self._arguments = arguments
        self._watts_in = watts_in
        self._running: subprocess.Popen[bytes] | None = None

    def watts(self) -> float:
        name = self._arguments[0]
        with subprocess.Popen(
            self._arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            self._running = process
            try:
                output, errors = process.communicate(timeout=TIMEOUT_S)
            except subprocess.TimeoutExpired:
                self.stop()
                raise ValueError(f"{name} did not answer and exit in {TIMEOUT_S:g} s") from None
            finally:
                self._running = None
        if process.returncode:
            last_words = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
            raise ValueError(f"{name} failed with status {process.returncode}: {last_words}")
        return self._watts_in(output.decode(errors="replace"))

    def stop(self) -> None:
        if process := self._running:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)

    def as_sensor(self, source: str, boundary: str, fix: str) -> Discovery:
        """Try it once. A program that needs over a second is asked that much less often."""
        probe = Probe(power_channel(source, source, boundary, 1.0, 1.0), self.watts, source)
        began = time.monotonic()
        status = tried(source, [probe], fix).status
        took_s = round(time.monotonic() - began, 1)
        if took_s > 1:
            slower = replace(probe.channel, interval_s=took_s, shortest_s=10 * took_s)
            probe = replace(probe, channel=slower)
        return Discovery(status, [probe], self.stop)
