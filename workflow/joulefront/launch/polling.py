"""Look at a node while a launch runs, ever more rarely, so that a long launch is not disturbed."""

import threading
from collections.abc import Callable

_FIRST_PAUSE_S, _LAST_PAUSE_S = 0.02, 2.0


class Polling:
    def __init__(self, look: Callable[[], None]) -> None:
        self._look = look
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def _repeat(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._over.wait(pause_s):
            pause_s = min(1.15 * pause_s, _LAST_PAUSE_S)
            self._look()

    def stop(self) -> None:
        self._over.set()
        if self._thread.is_alive():
            self._thread.join()
