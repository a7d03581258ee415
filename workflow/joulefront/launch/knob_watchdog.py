"""A process that outlives `kill -9` of the runner, to restore the knobs that it had turned."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from joulefront.energy.knobs.control import recover


@contextmanager
def guarded() -> Iterator[None]:
    """Keep a sleeping shell that restores the knobs if this process is killed."""
    wait = ["/bin/sh", "-c", 'read -r word || exec "$@"', "sh"]
    watchdog = subprocess.Popen(
        [*wait, sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        watchdog.communicate(b"dismissed\n")


if __name__ == "__main__":
    for sentence in recover():
        print(sentence, file=sys.stderr)
