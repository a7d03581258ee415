"""The CPU back end: C kernels with vectors across sites, OpenMP threads and MPI halos."""
