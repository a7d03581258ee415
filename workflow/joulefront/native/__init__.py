"""Compile C and CUDA on the node at first use, and cache it."""
