"""The kinds of sensor: each is a module with SOURCE and `discover`, listed in `kinds`.

To add a sensor, write a module here with a `discover(settings)`, add its name to `KINDS`, and
describe it in the docstring of kinds.py. amd_energy.py is a short example. Under another sysfs root
than /sys, only the sensors of that tree may be used.
"""
