"""A study's cases, their fingerprints, and which of them are still to be measured."""
