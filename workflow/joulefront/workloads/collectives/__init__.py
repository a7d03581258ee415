"""MPI collectives: their latency, and their cost when one rank comes late."""
