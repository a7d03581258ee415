"""A fixed CPU clock, through cpufreq."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from joulefront.energy.knobs.base import Applied, KnobStatus, Refused, Write, nearest, own_group
from joulefront.energy.knobs.cpufreq import (
    CEILING,
    FLOOR,
    INTEL_DRIVERS,
    INTEL_STEP_KHZ,
    NO_CEILING,
    SPEED,
    Limits,
    numbers,
)
from joulefront.energy.knobs.sysfs import FileKnob
from joulefront.energy.sensors.base import positive_or_none, text_or_empty
from joulefront.machine.topology import usable_cpus
from joulefront.units import counted

_CPUFREQ = "/sys/devices/system/cpu/cpufreq"
_ACPI = "acpi-cpufreq"
# The last is measured on x86, and elsewhere may repeat the request: it can only refute.
_CLOCKS = ("cpuinfo_avg_freq", "cpuinfo_cur_freq", "scaling_cur_freq")
_SPIN_S = 0.05  # several scheduler ticks, on which the kernel renews its measurement
_CLOCK_NOISE = 0.05
_INTEL_TURBO_STEP_KHZ = 1000  # ACPI lists Intel's turbo range as one step, 1 MHz above nominal


@dataclass(frozen=True)
class Policy:
    """CPUs that share one clock setting. Frequencies are in kHz."""

    folder: Path
    driver: str
    cpus: list[int]  # those that this process may use
    shared: bool  # with CPUs that it may not
    low: int
    high: int
    steps: list[int]  # empty where the driver takes any value
    top_step_boosts: bool

    def file(self, name: str) -> str:
        return f"{self.folder}/{name}"


def _policy(folder: Path, cpus: list[int]) -> Policy:
    listed = numbers(folder / "scaling_available_frequencies")
    steps = [step for step in listed if step - _INTEL_TURBO_STEP_KHZ not in listed]
    ends = steps or [
        positive_or_none(folder / f"cpuinfo_{end}_freq")
        or positive_or_none(folder / f"scaling_{end}_freq")
        or 0
        for end in ("min", "max")
    ]
    if not all(ends):
        raise Refused(f"{folder} gives no range of frequencies")
    shared = not set(numbers(folder / "affected_cpus")) <= set(cpus)
    driver = text_or_empty(folder / "scaling_driver") or "cpufreq"
    boosts = steps == listed and driver == _ACPI
    if driver in INTEL_DRIVERS:  # they show the limit that they were given, and round it down
        steps = [*ends, *(khz for khz in range(0, ends[-1], INTEL_STEP_KHZ) if khz > ends[0])]
    return Policy(folder, driver, cpus, shared, min(ends), max(ends), steps, boosts)


def _clock_under_load(cpu: int, file: Path, wanted_khz: int) -> int | None:
    """Keep one CPU busy until its clock is the wanted one, or time is up."""
    allowed = os.sched_getaffinity(0)
    deadline = time.monotonic() + _SPIN_S
    try:
        os.sched_setaffinity(0, {cpu} & allowed or allowed)
        while True:
            khz = positive_or_none(file)
            if time.monotonic() > deadline or (khz and abs(khz / wanted_khz - 1) <= _CLOCK_NOISE):
                return khz
    finally:
        os.sched_setaffinity(0, allowed)


class CpuClock(FileKnob):
    """Equal lower and upper limits fix the clock under every driver and governor."""

    name = "cpu_mhz"
    unit = "MHz"
    scale = 1e3
    slack = 100.0

    @property
    def lock_folder(self) -> Path:
        return self.sysfs / "devices/system/cpu"

    @cached_property
    def _all_cpus(self) -> dict[Path, list[int]]:
        """The CPUs of each policy that is online."""
        root = self.sysfs / "devices/system/cpu"
        cpus: dict[Path, set[int]] = {}
        for link in root.glob("cpu[0-9]*/cpufreq"):
            cpus.setdefault(link.resolve(), set()).add(int(link.parent.name[3:]))
        for folder in root.glob("cpufreq/policy[0-9]*"):
            cpus.setdefault(folder.resolve(), set()).update(numbers(folder / "related_cpus"))
        return {
            folder: sorted(cpus[folder])
            for folder in sorted(cpus, key=lambda folder: sorted(cpus[folder]))
            if self.is_inside(folder) and text_or_empty(folder / "scaling_max_freq")
        }

    @cached_property
    def _policies(self) -> list[Policy]:
        usable = set(usable_cpus())
        policies = [
            _policy(folder, ours)
            for folder, cpus in self._all_cpus.items()
            if (ours := sorted(usable.intersection(cpus)))
        ]
        if not policies:
            raise Refused("no cpufreq driver: a virtual machine, or the firmware owns the clock")
        return policies

    @cached_property
    def _range(self) -> tuple[int, int]:
        return max(p.low for p in self._policies), min(p.high for p in self._policies)

    @cached_property
    def _observed(self) -> dict[float, str]:
        """Each clock is watched once, since that takes longer than setting it."""
        return {}

    def _names(self, policy: Policy) -> list[str]:
        return [SPEED] if Limits(self.sysfs, policy.folder).is_set_by_hand else [FLOOR, CEILING]

    def _writes(self, policy: Policy, khz: int) -> list[Write]:
        limits, names = Limits(self.sysfs, policy.folder), self._names(policy)
        if FLOOR in names and limits.has_other_floor() and khz <= self.read(policy.file(FLOOR)):
            names.remove(FLOOR)  # the ceiling takes that floor down with it
        writes = [Write(policy.file(name), limits.request(name), khz) for name in names]
        # Before Linux 5.4 the lower limit may at no time pass the upper.
        return writes[::-1] if khz > limits.ceiling else writes

    def has_no_ceiling(self) -> bool:
        """For the dvfs policy, which writes the same files: whether to restore `NO_CEILING`.

        Raises `Refused` if what it would overwrite cannot be known.
        """
        policies = self._policies if self._all_cpus else []
        requests = [Limits(self.sysfs, p.folder).request(self._names(p)[-1]) for p in policies]
        return set(requests) == {NO_CEILING}

    def probe(self) -> KnobStatus:
        driver = self._policies[0].driver
        cpus = counted(sum(len(policy.cpus) for policy in self._policies), "CPU")
        granted = "policy*/scaling_m??_freq", "policy*/scaling_setspeed", "policy*/boost", "boost"
        paths = " ".join(f"'{pattern}'" for pattern in granted)
        rules = "/etc/tmpfiles.d/joulefront-cpufreq.conf"
        fix = (
            f"printf 'z {_CPUFREQ}/%s 0664 root {own_group()}\\n' {paths} > {rules}"
            f" && systemd-tmpfiles --create {rules}"
        )
        files = [policy.file(name) for policy in self._policies for name in self._names(policy)]
        low, high = self._range
        return self.access(files, f"{driver} on {cpus}", fix, low / self.scale, high / self.scale)

    def _boost_off(self, policies: Sequence[Policy]) -> list[Write]:
        """The writes that switch turbo off. ACPI's top step allows turbo despite the limits."""
        switches = [policy.folder / "boost" for policy in policies]
        if not all(switch.exists() for switch in switches):
            switches = [self.sysfs / "devices/system/cpu/cpufreq/boost"]
            everyone = len(self._policies) == len(self._all_cpus)
            if text_or_empty(switches[0]) == "1" and not everyone:
                raise Refused(
                    "the top step lets turbo raise the clock, and turbo can only be switched off"
                    " for the whole node, of which this job has a part"
                )
        return [Write(str(switch), 1, 0) for switch in switches if text_or_empty(switch) == "1"]

    def plan(self, asked: float) -> list[Write]:
        khz = self.within(asked, *self._range)
        changes: list[Write] = []
        boosting = []
        for policy in self._policies:
            step = nearest(policy.steps or [khz], khz)
            changes += self._writes(policy, step)
            if policy.top_step_boosts and step == policy.high:
                boosting.append(policy)
        return self._boost_off(boosting) + changes

    def _watch(self, mhz: float) -> str:
        policy = self._policies[0]
        cpu, wanted = policy.cpus[0], round(mhz * self.scale)
        for name in _CLOCKS:
            file = policy.folder / name
            if os.access(file, os.R_OK) and (khz := _clock_under_load(cpu, file, wanted)):
                seen = f"CPU {cpu} ran at {khz / self.scale:.0f} MHz under load"
                if abs(khz - wanted) > max(_CLOCK_NOISE * wanted, self.slack * self.scale):
                    raise Refused(f"the setting was accepted, but {seen}")
                # acpi-cpufreq takes this file from the register that holds the request.
                if name != _CLOCKS[-1] and (name, policy.driver) != ("cpuinfo_cur_freq", _ACPI):
                    return seen
        return "only the request was read back: the driver shows no hardware clock"

    def judge(self, asked: float, changes: Sequence[Write]) -> Applied:
        switches = [change.target for change in changes if change.target.endswith("/boost")]
        if any(map(self.read, switches)):
            raise Refused("turbo stayed on, and would raise the clock above the top step")
        try:
            mhz = self.agreed(self.read_back(changes[len(switches) :]))
        except Refused as refusal:
            if text_or_empty(self.sysfs / "devices/system/cpu/intel_pstate/no_turbo") == "1":
                raise Refused(f"{refusal}; turbo is off on this node") from None
            raise
        if mhz not in self._observed:
            self._observed[mhz] = self._watch(mhz)
        notes = [self._observed[mhz]]
        base = positive_or_none(self._policies[0].folder / "base_frequency")
        if base and mhz * self.scale > base:
            notes.append(f"above {self.show(base)} is turbo, which a busy processor may not hold")
        if any(policy.shared for policy in self._policies):
            notes.append("CPUs outside this job share the clock")
        return Applied(asked, mhz, True, "; ".join(notes))

    def is_ours(self, change: Write) -> bool:
        file = Path(change.target)
        limits = Limits(self.sysfs, file.parent)
        if file.name == SPEED and not limits.is_set_by_hand:
            return False
        now = self.read(change.target)
        return super().is_ours(change) or limits.may_hide(file.name, change.after, now)

    def is_undone(self, change: Write, was_accepted: bool) -> bool:
        file, now = Path(change.target), self.read(change.target)
        limits = Limits(self.sysfs, file.parent)
        if now == change.before or (change.before == NO_CEILING and now >= limits.top):
            return True
        return was_accepted and limits.may_hide(file.name, change.before, now)

    @staticmethod
    def commands(value: float) -> list[str]:
        khz = round(value * 1e3)
        return [
            f"sudo cpupower frequency-set --min {khz} --max {khz}",
            f"if grep -qs '^{khz} ' {_CPUFREQ}/policy0/scaling_available_frequencies;"
            f" then echo 0 | sudo tee {_CPUFREQ}/boost; fi  # the top step would boost",
        ]
