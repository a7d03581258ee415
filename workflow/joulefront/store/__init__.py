"""The journal and the tables."""
