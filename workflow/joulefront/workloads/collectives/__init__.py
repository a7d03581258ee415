"""The latency of MPI collectives, by the slowest rank."""
