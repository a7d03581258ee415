"""What this computer is: topology, MPI and provenance."""
