"""Clocks and power caps: set for one launch, read back, and restored."""
