"""What to do about a fault that `doctor --verify` finds, in a scheduler's own terms."""

from pkgutil import resolve_name

_CURES = {"slurm": "joulefront.schedulers.slurm.cures:CURES"}


def of(scheduler: str, fault: str) -> str:
    """Empty if the scheduler has no cure of its own for that fault."""
    return str(resolve_name(_CURES[scheduler]).get(fault, "")) if scheduler in _CURES else ""
