"""The rational hybrid Monte Carlo algorithm, over any back end."""
