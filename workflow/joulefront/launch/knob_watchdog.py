"""A process that outlives `kill -9` of the runner, to restore the knobs that it had turned."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from joulefront.energy.knobs.control import recover


@contextmanager
def guarded() -> Iterator[None]:
    """Until our end of its input closes without a word, it is only a sleeping shell."""
    wait = ["/bin/sh", "-c", 'read -r word || exec "$@"', "sh"]
    guardian = subprocess.Popen(
        [*wait, sys.executable, "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        guardian.communicate(b"dismissed\n")


if __name__ == "__main__":
    for sentence in recover():
        print(sentence, file=sys.stderr)
