"""A thin interface to one NVIDIA GPU, over CuPy."""
