"""Each module here is a part: it has STEPS, and it may have TARGETS."""
