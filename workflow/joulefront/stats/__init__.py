"""Intervals and stopping rules."""
