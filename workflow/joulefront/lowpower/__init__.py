"""Low-power waiting for any MPI program: a preloaded PMPI library, and what it records."""

from joulefront.lowpower.library import library_for
from joulefront.lowpower.loader import POLICIES, environment
from joulefront.lowpower.profile import Call, Profile, Rank, read_profile

__all__ = ["POLICIES", "Call", "Profile", "Rank", "environment", "library_for", "read_profile"]
