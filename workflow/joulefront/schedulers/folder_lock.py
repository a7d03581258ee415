"""The lock of a folder that runs on several hosts may want, some of them in jobs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from joulefront.machine.locks import Held, exclusive
from joulefront.schedulers.slurm.liveness import is_job_running, own_job


@contextmanager
def locked(path: Path, refusal: str, otherwise: str = "") -> Iterator[None]:
    """`path` is the lock's file. If another run has it, `Held` has these words and what to do."""
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive(path, own_job(), is_job_running))
        except Held as advice:
            raise Held(f"{refusal}. {advice}{otherwise}") from None
        yield
