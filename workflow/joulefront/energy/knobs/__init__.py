"""Clocks and power caps: set for one launch, read back, and restored.

To add a knob, write a subclass of `Knob` in NAME.py here, and add the key NAME to `Knobs` in
config/programs.py. gpu_cap_w.py is a short example. Under another sysfs root than /sys, only files
below that root may be written, and the GPU knobs are absent.
"""
