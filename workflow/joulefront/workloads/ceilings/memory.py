"""How much memory the streaming arrays take."""

from joulefront.errors import JoulefrontError

MIB = 2**20
# A cache that holds on to a part of a cyclic stream can serve 1/16 of it at most.
WANTED_CACHES = 16
LEAST_CACHES = 4
SMALLEST_BYTES = 512 * MIB
ASSUMED_CACHE_BYTES = 64 * MIB  # where Linux does not tell


def working_set_bytes(cache_bytes: int | None, available: int | None) -> int:
    """Far more than the last-level cache, and at most half of the available memory."""
    cache_bytes = cache_bytes or ASSUMED_CACHE_BYTES
    wanted = max(WANTED_CACHES * cache_bytes, SMALLEST_BYTES)
    if available is None:
        return wanted
    if available // 2 < LEAST_CACHES * cache_bytes:
        raise JoulefrontError(
            f"too little memory to measure bandwidth past {cache_bytes // MIB:,} MiB of cache: "
            f"{available // MIB:,} MiB are available, and "
            f"{2 * LEAST_CACHES * cache_bytes // MIB:,} MiB are needed"
        )
    return min(wanted, available // 2)
