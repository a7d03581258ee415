"""Locks that keep other work away from a measurement, and a second run out of a folder."""

import errno
import fcntl
import json
import os
import random
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

import msgspec

from joulefront.errors import JoulefrontError
from joulefront.files import private_temp_folder, write_text
from joulefront.machine.lock_holder import Holder, flock_reach

_TRIES, _PAUSE_S = 4, 0.1


class Held(JoulefrontError):
    """Another run has the lock. The message says what to do, and has no full stop."""


@contextmanager
def machine(*, alone: bool) -> Iterator[None]:
    """Measuring holds this computer `alone`; building and plotting share it."""
    mode = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    usual = private_temp_folder()
    with ExitStack() as stack:
        # $TMPDIR may lie on a file system without locks, and /dev/shm has them.
        for path in (usual / "machine.lock", Path(f"/dev/shm/{usual.name}.lock")):
            with suppress(OSError):
                descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                stack.callback(os.close, descriptor)
                _wait_for(descriptor, mode)
                break
        yield


def _wait_for(descriptor: int, mode: int) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        print("Waiting for another joulefront job on this computer to end.", file=sys.stderr)
        fcntl.flock(descriptor, mode)


@contextmanager
def exclusive(
    path: Path, job: str | None, is_job_running: Callable[[str, float], bool | None]
) -> Iterator[None]:
    """Hold a lock on any file system, or raise `Held`.

    flock may fail, or hold on one host only. So each run also puts a file beside `path` that says
    who it is, and then looks for those of others. Of two that start at once, at least one sees the
    other. A file is removed by another run only if its writer is known to have ended.
    """
    own = path.with_name(f"{path.name}.holder-{os.urandom(8).hex()}")
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            reach = flock_reach(path.parent)
        except BlockingIOError:
            raise Held("Wait for it") from None
        except OSError:
            reach = None
        holder = Holder.this_process(reach, job)
        try:
            for tries_left in reversed(range(_TRIES)):
                write_text(own, json.dumps(asdict(holder)))
                if not (advice := _obstacle(path, own, holder, is_job_running)):
                    break
                if not tries_left:
                    raise Held(advice)
                own.unlink()  # the other may have seen us, and be stepping back as well
                time.sleep(random.uniform(0, 2 * _PAUSE_S))
            yield
        finally:
            own.unlink(missing_ok=True)


def _obstacle(
    lock: Path, own: Path, asker: Holder, is_job_running: Callable[[str, float], bool | None]
) -> str | None:
    """What to do about another holder, if there is one."""
    for path in set(lock.parent.glob(f"{lock.name}.holder-{'[0-9a-f]' * 16}")) - {own}:
        try:
            other = msgspec.json.decode(path.read_bytes(), type=Holder)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ESTALE):  # it has just ended
                continue
            raise
        except msgspec.DecodeError:  # it was written whole, so its host has crashed since
            path.unlink(missing_ok=True)
            continue
        is_running = other.is_running(asker)
        if is_running is None and other.job and other.user == asker.user:
            is_running = is_job_running(other.job, other.since)
        who = f"process {other.pid} on {other.host}" + f", in {other.job}" * bool(other.job)
        if is_running:
            return f"Wait for it ({who})"
        if is_running is None:
            began = time.strftime("%Y-%m-%d %H:%M", time.localtime(other.since))
            return (
                f"It began at {began} as {who}, and the locks of this file system do not show "
                f"whether it has ended. If it has, delete {path}. Else wait for it"
            )
        path.unlink(missing_ok=True)
    return None
