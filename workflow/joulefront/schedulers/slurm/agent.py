"""A node monitor that runs as one task of a job step, outside MPI.

srun hands each request to all the tasks, and merges their answers. It keeps only short lines
whole, so an answer travels in pieces, each with its task's number.
"""

import base64
import os
import pickle
import signal
import sys
import zlib
from collections.abc import Iterator
from typing import Any

from joulefront.energy.knobs.control import recover
from joulefront.errors import JoulefrontError
from joulefront.launch.node_monitor import NodeMonitor

PREFIX = b"joulefront-agent"
_PIECE_BYTES = 900


def packed(value: object) -> bytes:
    return base64.b64encode(zlib.compress(pickle.dumps(value), 1))


def unpacked(data: bytes) -> Any:
    return pickle.loads(zlib.decompress(base64.b64decode(data)))


def _answer(value: object) -> None:
    data, task = packed(value), os.environ.get("SLURM_PROCID", "0").encode()
    pieces = [data[start : start + _PIECE_BYTES] for start in range(0, len(data), _PIECE_BYTES)]
    for piece in [*pieces, b"."]:
        sys.stdout.buffer.write(b"%s %s %s\n" % (PREFIX, task, piece))
    sys.stdout.buffer.flush()


def _requests() -> Iterator[Any]:
    return map(unpacked, sys.stdin.buffer)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that the knobs are restored
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    for sentence in recover():
        print(sentence, file=sys.stderr)
    requests = _requests()
    with NodeMonitor(next(requests)) as monitor:
        for method, arguments in requests:
            try:
                _answer(getattr(monitor, method)(*arguments))
            except (JoulefrontError, OSError) as error:
                _answer(JoulefrontError(str(error)))


if __name__ == "__main__":
    main()
