"""Knobs of the NVIDIA GPUs that are allocated to this process."""

import os
import re
import shlex
import subprocess
import weakref
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from joulefront.energy.knobs.base import Knob, KnobStatus, Refused, own_group
from joulefront.energy.sensors.base import DENIED, OK, REAL_SYSFS, text_or_empty
from joulefront.energy.sensors.gpus import allocated_gpus, open_nvml
from joulefront.units import counted

# A privileged nvidia-smi for those without root. sudo is never tried unasked: sites report that.
HELPER_VARIABLE = "JOULEFRONT_NVIDIA_SMI"
# The site's word that it locks no clocks, for cards that do not show this themselves.
UNLOCKED_VARIABLE = "JOULEFRONT_GPUS_UNLOCKED"
_CAP_SYS_ADMIN = 21
_HELPER_TIMEOUT_S = 60


class NoAnswer(Refused):
    """The setting may or may not have been made."""


def is_administrator() -> bool:
    """Whether we have CAP_SYS_ADMIN, as the driver demands. Root in a container may not."""
    found = re.search(r"CapEff:\s*(\w+)", text_or_empty(Path("/proc/self/status")))
    return bool(found and int(found[1], 16) >> _CAP_SYS_ADMIN & 1)


def _helper() -> list[str]:
    return shlex.split(os.environ.get(HELPER_VARIABLE, ""))


def _fix() -> str:
    # A wildcard here would also admit `-f FILE`, with which nvidia-smi overwrites any file.
    arguments = "^-i GPU-[0-9a-f-]+ (-rgc|-lgc [0-9]+|-pl [0-9.]+)$"
    group = own_group()
    rule = f"%{'#' * group.isdecimal()}{group} ALL=(root) NOPASSWD: /usr/bin/nvidia-smi {arguments}"
    export = f'export {HELPER_VARIABLE}="sudo -n /usr/bin/nvidia-smi"'
    return (
        f"echo '{rule}' > /etc/sudoers.d/joulefront && chmod 440 /etc/sudoers.d/joulefront"
        f" && echo '{export}' > /etc/profile.d/joulefront.sh"
    )


def smi_line(arguments: str) -> str:
    """nvidia-smi ignores CUDA_VISIBLE_DEVICES, and would set every card that it can see."""
    return f'sudo nvidia-smi ${{CUDA_VISIBLE_DEVICES+--id="$CUDA_VISIBLE_DEVICES"}} {arguments}'


class GpuKnob(Knob):
    @property
    @abstractmethod
    def _range(self) -> tuple[int, int]:
        """The lowest and highest setting that all the cards take, in the device's unit."""

    @property
    def lock_folder(self) -> Path:
        return self.sysfs

    @cached_property
    def _nvml(self) -> Any:
        """Kept open: without persistence mode the driver forgets settings with its last client."""
        if self.sysfs != REAL_SYSFS:
            raise Refused(f"GPUs are controlled only when the sysfs root is {REAL_SYSFS}")
        nvml = open_nvml(self.sysfs)
        weakref.finalize(self, nvml.nvmlShutdown)
        return nvml

    @contextmanager
    def nvml(self) -> Iterator[Any]:
        """The library, with its errors as refusals."""
        nvml = self._nvml
        try:
            yield nvml
        except nvml.NVMLError as error:
            raise Refused(f"NVML: {error}") from None

    @contextmanager
    def card(self, uuid: str) -> Iterator[tuple[Any, Any]]:
        with self.nvml() as nvml:
            yield nvml, nvml.nvmlDeviceGetHandleByUUID(uuid)

    @cached_property
    def uuids(self) -> list[str]:
        with self.nvml() as nvml:
            gpus = allocated_gpus(nvml)
        if not gpus:
            raise Refused("no GPU is allocated")
        if any(gpu.sliced for gpu in gpus):
            raise Refused("a MIG slice shares its card's clock and power with other jobs")
        return [gpu.uuid for gpu in gpus]

    @staticmethod
    def set_by_helper(uuid: str, *arguments: str) -> bool:
        """Make a setting through the privileged nvidia-smi. False if the user has named none."""
        if not (helper := _helper()):
            return False
        try:
            done = subprocess.run(
                [*helper, "-i", uuid, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_HELPER_TIMEOUT_S,
                start_new_session=True,  # out of reach of the terminal's Ctrl-C
            )
        except subprocess.TimeoutExpired:
            raise NoAnswer(f"{helper[0]} gave no answer in {_HELPER_TIMEOUT_S} s") from None
        if done.returncode:
            said = (done.stderr or done.stdout).strip().partition("\n")[0]
            raise Refused(f"{HELPER_VARIABLE}: {said or f'exit status {done.returncode}'}")
        return True

    def probe(self) -> KnobStatus:
        """NVML cannot be asked whether a setting is permitted without making it."""
        low, high = self._range
        state, reason, fix = OK, counted(len(self.uuids), "GPU"), ""
        if helper := _helper():
            reason += f", through `{shlex.join(helper)}`, which was not tried"
        elif not is_administrator():
            state, reason, fix = DENIED, "the driver lets only root set it", _fix()
        return KnobStatus(self.name, state, reason, fix, low / self.scale, high / self.scale)
