"""Bags of independent tasks."""
