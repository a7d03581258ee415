"""Our own implementation of the five kernels of the NAS Parallel Benchmarks."""
