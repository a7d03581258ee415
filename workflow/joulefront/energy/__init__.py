"""Sensors, the sampler and the fallback model."""
