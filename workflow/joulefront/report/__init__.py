"""Figures, the report page and the terminal summary."""
