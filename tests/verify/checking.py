"""Measure the programs of some checks in this process, on stand-ins for absent hardware."""

import itertools
import socket
import sys
import uuid
from dataclasses import replace
from pathlib import Path

from joulefront.cases.plan import Plan
from joulefront.machine.topology import usable_cores
from joulefront.native.build import build
from joulefront.runner import job
from joulefront.verify import nodes
from joulefront.verify.evidence import Evidence
from joulefront.verify.setting import Setting, node_kinds
from studies import ONCE
from support import ROOT, missing

STAND_INS = Path(__file__).with_name("standin")


def card(number):
    """The UUID that the stand-in for CUDA's driver gives."""
    letter = ord(socket.gethostname()[-1])
    return f"GPU-{uuid.UUID(bytes=bytes([number, letter, *[0] * 14]))}"


def cuda_driver(folder):
    """The variables with which a process finds that stand-in."""
    folder.mkdir()
    (folder / "libcuda.so.1").symlink_to(build(STAND_INS / "libcuda.c", shared=True))
    return {"LD_LIBRARY_PATH": str(folder)}


def by_name(checks):
    return {check.name: check for check in checks}


def states(checks):
    return {check.name: check.state for check in checks}


class Checker:
    def __init__(self, study, sysfs, monkeypatch):
        if usable_cores() < 2:
            missing("the checks need two cores")
        self.study, self.sysfs, self._patch = study, sysfs, monkeypatch
        self.state = sysfs.with_name("state")
        self._numbers = itertools.count()

    def nodes(self, device="cpu", load_s=0.6):
        """Two of this computer's cores are enough."""
        setting = Setting.read(None, self.sysfs)
        scheduler = setting.scheduler()
        pool = scheduler.pool
        scheduler.pool = lambda device: replace(pool(device), cpus=2, cores=2)
        return {each.device: each for each in node_kinds(scheduler, setting, load_s)}[device]

    def set(self, variables):
        for name, value in variables.items():
            self._patch.setenv(name, value)

    def on_the_stand_in(self):
        """From now on the probe notes its load, and its speed is that of `set_speed`."""
        self.state.mkdir()
        self.set_speed(1)
        self.set({"STANDIN_STATE": str(self.state), "PYTHONPATH": str(ROOT / "tests")})
        self._patch.setattr(nodes, "PROBE", [sys.executable, str(STAND_INS / "probe.py")])

    def set_speed(self, speed):
        (self.state / "speed").write_text(str(speed))

    def is_loaded(self, device):
        return any(self.state.glob(f"{device}-*"))

    def measure(self, programs, *only):
        results = self.study.folder / f"results-{next(self._numbers)}"
        self.study.configure(
            programs={name: programs[name] for name in only or programs},
            repeats=ONCE,
            energy={"sysfs": str(self.sysfs)},
            results=str(results),
        )
        spec = self.study.plan().spec
        for allocation in Plan(spec).allocations().values():
            job.run(Plan(spec), allocation, None)
        return Evidence.read(results)
