"""Compile C on the node at first use, and cache it."""
