"""Locks that keep other work away from a measurement, and a second run out of a folder."""

import errno
import fcntl
import json
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO, NamedTuple

from joulefront.errors import JoulefrontError
from joulefront.files import private_temp_folder, write_text
from joulefront.machine.lock_holder import Holder, flock_reach

_TRIES, _PAUSE_S = 4, 0.1
_BEATS = 10  # in the time for which a holder may be silent

IsJobRunning = Callable[[str, float], bool | None]  # a job, and since when


class Held(JoulefrontError):
    """Another run has the lock. The message says what to do, and has no full stop."""


class Hold(NamedTuple):
    file: BinaryIO  # the locked one. Over SMB, it can be read and written only through this
    sign: Path  # the file that names the holder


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
    path: Path,
    job: str | None = None,
    is_job_running: IsJobRunning = lambda *_: None,
    silence_s: float | None = None,
) -> Iterator[Hold]:
    """Hold a lock on any file system, or raise `Held`.

    flock may fail, or hold on one host only. So each run also puts a file beside `path` that says
    who it is, and then looks for those of others. Of two that start at once, at least one sees the
    other. A file is removed by another run only if its writer is known to have ended.

    With `silence_s`, a holder also shows that it lives, and counts as ended if it fails to for so
    long. It may only have been suspended, so before each write it must see that its `sign` exists.
    """
    own = path.with_name(f"{path.name}.holder-{os.urandom(8).hex()}")
    with path.open("a+b") as lock, _beating(own, silence_s):
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            reach = flock_reach(path.parent)
        except BlockingIOError:
            raise Held("Wait for it") from None
        except OSError:
            reach = None
        holder = Holder.this_process(path.parent, reach, job)
        try:
            for tries_left in reversed(range(_TRIES)):
                write_text(own, json.dumps(asdict(holder)))
                if not (advice := _obstacle(path, own, holder, is_job_running, silence_s)):
                    break
                if not tries_left:
                    raise Held(advice)
                own.unlink(missing_ok=True)  # the other may have seen us, and be stepping back too
                time.sleep(random.uniform(0, 2 * _PAUSE_S))
            yield Hold(lock, own)
        finally:
            own.unlink(missing_ok=True)


@contextmanager
def _beating(own: Path, silence_s: float | None) -> Iterator[None]:
    """Let the file grow by spaces. Unlike its times, its content is the same for all hosts."""
    over = threading.Event()

    def beat(pause_s: float) -> None:
        while not over.wait(pause_s):
            with suppress(OSError), own.open("r+b") as file:
                file.seek(0, os.SEEK_END)
                file.write(b" ")

    if silence_s:
        threading.Thread(target=beat, args=[silence_s / _BEATS], daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _content(path: Path) -> bytes | None:
    """None if its holder has just ended, or stepped back."""
    try:
        return path.read_bytes()
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ESTALE):
            return None
        raise


def _changes(path: Path, text: bytes, within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while _content(path) == text:
        if time.monotonic() > deadline:
            return False
        time.sleep(within_s / _BEATS / 2)
    return True


def _obstacle(
    lock: Path, own: Path, asker: Holder, is_job_running: IsJobRunning, silence_s: float | None
) -> str | None:
    """What to do about another holder, if there is one."""
    for path in set(lock.parent.glob(f"{lock.name}.holder-{'[0-9a-f]' * 16}")) - {own}:
        if (text := _content(path)) is None:
            continue
        if not (other := Holder.parse(text)):  # it was written whole, so its host has crashed since
            path.unlink(missing_ok=True)
            continue
        is_running = other.is_running(asker)
        if is_running is None and other.job and other.user == asker.user:
            is_running = is_job_running(other.job, other.since)
        if is_running is None and silence_s:
            is_running = _changes(path, text, silence_s)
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
