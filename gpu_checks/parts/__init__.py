"""Each module here is a part: it has STEPS, and it may have TARGETS.

A target is a function from the results of all steps to a `bench.Figure`.
"""
