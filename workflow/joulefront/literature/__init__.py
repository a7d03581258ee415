"""Bibliographic records as a graph and as tables."""
