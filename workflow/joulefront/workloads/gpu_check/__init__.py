"""Check the GPU kernels against their NumPy oracles, on one GPU."""
