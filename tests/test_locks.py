"""A second run is refused on any file system, and a dead one keeps nobody out."""

import errno
import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from joulefront.bags.folder import BagFolder
from joulefront.errors import BadInput, JoulefrontError
from joulefront.machine import locks
from joulefront.machine.lock_holder import Holder, flock_reach
from joulefront.native.build import build
from joulefront.pipeline.files import Files
from joulefront.runner.builder import _alone
from joulefront.workloads.qcd.hmc import history

HOLD = """
import pathlib, sys
from joulefront.schedulers.folder_lock import locked
with locked(pathlib.Path(sys.argv[1]), ""):
    print(flush=True)
    sys.stdin.read()
"""
# For each: the lock's file in its folder, and how to take it.
KINDS = {
    "study": ("state/run.lock", lambda folder: Files(folder).claim()),
    "bag": ("lock", lambda folder: BagFolder(folder).locked()),
    "build": ("lock", lambda folder: _alone(folder, 0)),
}


def fail_flock(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


def take(lock):
    with lock:
        pass


@pytest.mark.parametrize(
    ("kind", "number"),
    [("study", errno.ENOSYS), ("bag", errno.ENOLCK), ("build", errno.EOPNOTSUPP)],
)
def test_without_flock_a_living_run_is_in_the_way_and_a_killed_one_is_not(
    kind, number, tmp_path, monkeypatch
):
    name, lock = KINDS[kind]
    fail_flock(monkeypatch, number)
    take(lock(tmp_path))
    shim = build(Path(__file__).with_name("lockless.c"), [], shared=True)
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, tmp_path / name],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"LD_PRELOAD": str(shim), "FLOCK_ERRNO": str(number)},
    ) as first:
        assert first.stdout.readline() == b"\n"
        with pytest.raises(locks.Held, match=rf"^another .*Wait for it \(process {first.pid} on"):
            take(lock(tmp_path))
        first.kill()
        os.waitid(os.P_PID, first.pid, os.WEXITED | os.WNOWAIT)  # it stays a zombie
        take(lock(tmp_path))
    assert not list(tmp_path.rglob("*holder*"))


def test_a_run_whose_terminal_closes_leaves_no_file_to_keep_other_hosts_out(tmp_path):
    command = ["env", "--default-signal", sys.executable, "-c", HOLD, tmp_path / "lock"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        assert list(tmp_path.glob("*holder*"))
        first.send_signal(signal.SIGHUP)
        assert first.wait() == -signal.SIGHUP
    assert not list(tmp_path.glob("*holder*"))


def left_behind(folder, **changes):
    """The file of a run that differs so from this one."""
    with Files(folder).claim():
        (path,) = folder.glob("state/*holder*")
        facts = json.loads(path.read_text())
    path.write_text(json.dumps(facts | changes))
    return path


ELSEWHERE = {"host": "login2", "boot": "another"}


@pytest.mark.parametrize(
    ("changes", "reach", "has_ended"),
    [
        (ELSEWHERE, "one host", False),
        (ELSEWHERE | {"reach": None}, "lustre", False),
        (ELSEWHERE | {"reach": "disk"}, "nfs", False),  # it runs on the file server
        ({"boot": "another"}, "one host", False),  # a host of our name
        (ELSEWHERE, "lustre", True),
        ({"boot": "another", "since": 0}, "one host", True),  # before a reboot
        ({"namespace": "a container"}, "one host", True),
        ({"reach": None, "start": "1"}, "one host", True),  # its id has been given out again
    ],
)
def test_another_hosts_run_counts_as_ended_only_where_that_is_known(
    changes, reach, has_ended, tmp_path, monkeypatch
):
    monkeypatch.setattr(locks, "flock_reach", lambda _: reach)
    monkeypatch.setattr(locks, "_PAUSE_S", 0)
    path = left_behind(tmp_path, **changes)
    if not has_ended:
        with pytest.raises(locks.Held, match=f"If it has, delete {path}. Else wait"):
            take(Files(tmp_path).claim())
        path.unlink()
    take(Files(tmp_path).claim())
    assert not path.exists()


@pytest.mark.parametrize("changes", [{}, ELSEWHERE], ids=["this host", "another"])
def test_a_copy_of_a_held_folder_is_free_and_a_moved_one_is_not(changes, tmp_path, monkeypatch):
    fail_flock(monkeypatch, errno.ENOLCK)
    monkeypatch.setattr(locks, "_PAUSE_S", 0)
    left_behind(first := tmp_path / "first", **changes)
    take(Files(shutil.copytree(first, tmp_path / "copy")).claim())
    with pytest.raises(locks.Held):
        take(Files(first.rename(tmp_path / "moved")).claim())


def test_a_chain_on_another_host_holds_its_folder_until_it_falls_silent(tmp_path, monkeypatch):
    fail_flock(monkeypatch, errno.ENOSYS)
    monkeypatch.setattr(Holder, "is_running", lambda *_: None)
    monkeypatch.setattr(locks, "_PAUSE_S", 0)
    monkeypatch.setattr(history, "_SILENCE_S", 1)
    table = tmp_path / "history.csv"
    with closing(history.ChainHistory(table)), pytest.raises(BadInput, match="another chain is"):
        history.ChainHistory(table)
    monkeypatch.setattr(history, "_SILENCE_S", 3600)  # it gives no sign, as if killed or suspended
    with closing(history.ChainHistory(table)) as silent:
        monkeypatch.setattr(history, "_SILENCE_S", 0.05)
        with closing(history.ChainHistory(table)) as resumed:
            resumed.append({"trajectory": 1})
            for write in (lambda: silent.append({"trajectory": 7}), silent.sync):
                with pytest.raises(JoulefrontError, match="took it over"):
                    write()
    assert table.read_text() == "trajectory\n1\n"


def test_a_file_that_a_crash_emptied_keeps_nobody_out(tmp_path):
    left_behind(tmp_path).write_bytes(bytes(200))
    take(Files(tmp_path).claim())


def test_of_runs_that_start_at_once_no_two_get_in(tmp_path, monkeypatch):
    fail_flock(monkeypatch, errno.ENOLCK)
    start, inside, most = threading.Barrier(6), [], []

    def contend(_):
        start.wait()
        with suppress(locks.Held), Files(tmp_path).claim():
            inside.append(1)
            time.sleep(0.02)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(contend, range(18)))
    assert set(most) == {1}


@pytest.mark.parametrize(
    ("system", "reach"),
    [
        ("lustre 10.0.0.1@o2ib:/s rw,checksum,flock,lazystatfs", "lustre"),
        ("lustre 10.0.0.1@o2ib:/s rw,checksum,localflock", "one host"),
        ("nfs4 server:/s rw,vers=4.2,local_lock=none", "nfs"),
        ("nfs server:/s rw,vers=3,nolock,local_lock=all", "one host"),
        ("nfs server:/s rw,vers=3,local_lock=flock", "one host"),
        ("gpfs s rw", "one host"),
    ],
)
def test_how_far_flock_reaches(system, reach):
    mounts = (
        "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "2 1 0:40 / /my\\040scratch rw shared:5 - autofs map rw\n"
        f"3 2 0:41 / /my\\040scratch rw shared:6 - {system}\n"
    )
    assert flock_reach(Path("/my scratch/study"), mounts) == reach
    assert flock_reach(Path("/my scratch2"), mounts) == "disk"


def test_a_temporary_folder_without_flock_stops_no_measurement(monkeypatch):
    fail_flock(monkeypatch, errno.ENOSYS)
    opened, real = [], os.open
    monkeypatch.setattr(os, "open", lambda path, *_: opened.append(path) or real(os.devnull, 0))
    take(locks.machine(alone=True))
    assert opened[-1].parent == Path("/dev/shm")
