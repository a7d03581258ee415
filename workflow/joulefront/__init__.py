"""Find how to run a parallel code for the least energy within a deadline."""

__version__ = "0.1.0"
