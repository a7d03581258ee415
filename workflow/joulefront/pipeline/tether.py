"""Snakemake leaves its jobs running when it is killed, so each watches for that itself."""

import os
import signal
import threading
import time
from contextlib import suppress

VARIABLE = "JOULEFRONT_PARENT"
_EVERY_S = 1


def end_with_snakemake() -> None:
    """Poll for Snakemake. The kernel reports only a parent's end, and ours is a shell."""

    def watch(pid: int) -> None:
        with suppress(OSError):
            while True:
                os.kill(pid, 0)
                time.sleep(_EVERY_S)
        os.kill(os.getpid(), signal.SIGTERM)

    if pid := os.environ.pop(VARIABLE, ""):
        threading.Thread(target=watch, args=[int(pid)], daemon=True).start()
