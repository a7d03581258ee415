"""Slurm: its commands, its jobs and steps, and its accounting."""
