"""Why a program is slow, from the top down: the system, then MPI and threads, then the core."""
