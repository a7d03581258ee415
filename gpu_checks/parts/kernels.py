"""Every kernel against its NumPy oracle, by the command that users have."""

from gpu_checks import sanitized, workload

# The ceilings' arrays are too large for a sanitizer.
_SMALL = workload("kernels", "gpu_check offload qcd", 90)

STEPS = [workload("kernels", "gpu_check", 150), *sanitized(_SMALL, "memcheck", "racecheck")]
