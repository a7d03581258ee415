"""The device interface does on a GPU what it does on the emulator."""

from gpu_checks import sanitized, tests

_INTERFACE = tests("device interface", "tests/device/test_interface.py", 30)

STEPS = [_INTERFACE, *sanitized(_INTERFACE, "memcheck")]
