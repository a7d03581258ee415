"""The node's power from its management controller (IPMI DCMI), by whichever tool is installed."""

import os
import re
import shutil

from joulefront.energy.sensors.base import DENIED, OK, Discovery, SensorSettings, unusable
from joulefront.energy.sensors.command import PowerCommand

SOURCE = "ipmi"
_TOOLS = (
    ("ipmitool", "dcmi", "power", "reading"),
    ("ipmi-dcmi", "--get-system-power-statistics"),
    ("ipmiutil", "dcmi", "power"),
)
# Not the "average": it covers the controller's own period, which may be days.
_POWER = re.compile(r"(?:Instantaneous power reading|Current Power)\s*:\s*(\d{1,6}) Watts", re.I)
_STATE = re.compile(r"(?:Power reading state is|Power Measurement)\s*:[ \t]*(.*)", re.I)
# One that a driver has found, and those that ACPI and SMBIOS (entries of type 38) announce.
_SIGNS_OF_A_CONTROLLER = (
    "bus/platform/devices/ipmi_bmc.*",
    "bus/acpi/devices/IPI0001:*",
    "firmware/dmi/entries/38-*",
)
_FIX = (
    'echo \'KERNEL=="ipmi*", GROUP="GROUP", MODE="0660"\' > /etc/udev/rules.d/70-ipmi.rules'
    " && udevadm trigger  # members of GROUP then control the management controller"
)


def dcmi_watts(output: str) -> float:
    power, state = _POWER.search(output), _STATE.search(output)
    if state and state[1].strip().lower() not in ("active", "activated"):
        raise ValueError(f"the controller's power reading is {state[1].strip().lower()}")
    if not power or not int(power[1]):
        raise ValueError("the controller gave no power reading")
    return float(power[1])


def discover(settings: SensorSettings) -> Discovery:
    if not any(settings.sysfs.glob("class/ipmi/ipmi*")):  # ipmi_devintf makes this class
        if any(any(settings.sysfs.glob(sign)) for sign in _SIGNS_OF_A_CONTROLLER):
            reason = "the management controller's driver is not loaded"
            return unusable(SOURCE, reason, "modprobe -a ipmi_si ipmi_devintf")
        return unusable(SOURCE, f"no management controller in {settings.sysfs}")
    device = settings.sysfs.parent / "dev/ipmi0"
    if not device.exists():
        return unusable(SOURCE, f"there is no {device}, as in a container that is not given it")
    if not os.access(device, os.R_OK | os.W_OK):
        return unusable(SOURCE, f"{device}: permission denied", _FIX, DENIED)
    found = unusable(SOURCE, "ipmitool, ipmi-dcmi or ipmiutil is needed", "install ipmitool")
    for name, *arguments in _TOOLS:
        if tool := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
            found = PowerCommand([tool, *arguments], dcmi_watts).as_sensor(SOURCE, "node", _FIX)
            if found.status.state == OK:
                return found
    return Discovery(found.status)
