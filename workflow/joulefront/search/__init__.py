"""Strategies that choose the next launch, and the one loop that runs them.

To add a search for bags, write NAME.py here with a generator `NAME(prober, space)`, as in
exhaustive.py, and add the name to `search` in config/bags.py. The same generator runs on real nodes
and on a recorded sweep.
"""
