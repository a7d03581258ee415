"""The lock of a folder that runs on several hosts may want, some of them in jobs."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from joulefront.machine.locks import Held, exclusive
from joulefront.schedulers.slurm.liveness import is_job_running, own_job


@contextmanager
def locked(path: Path, refusal: str, otherwise: str = "") -> Iterator[None]:
    """`path` is the lock's file. If another run has it, `Held` has these words and what to do."""
    with ExitStack() as stack:
        try:
            hold = stack.enter_context(exclusive(path, own_job(), is_job_running))
        except Held as advice:
            raise Held(f"{refusal}. {advice}{otherwise}") from None
        if threading.current_thread() is threading.main_thread():
            _remove_before_dying(hold.sign, stack)
        yield


def _remove_before_dying(sign: Path, stack: ExitStack) -> None:
    """After a lost connection the next login may be on another host, which cannot see our end."""
    owner = os.getpid()

    def die(number: int, _: object) -> None:
        if os.getpid() == owner:  # and not a fork
            with suppress(OSError):
                sign.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(number) is signal.SIG_DFL:
            stack.callback(signal.signal, number, signal.signal(number, die))
