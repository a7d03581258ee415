"""The GPU's ceilings. Other parts divide by `results["ceilings"]["gpu_copy_gbs"]`."""

from gpu_checks import workload

STEPS = [workload("ceilings", "ceilings all --device gpu", 30)]
