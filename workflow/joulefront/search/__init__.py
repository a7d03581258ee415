"""Strategies that choose the next launch, and the one loop that runs them."""
