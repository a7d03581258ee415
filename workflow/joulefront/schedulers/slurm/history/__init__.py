"""Past jobs, from sacct or from its saved output."""
