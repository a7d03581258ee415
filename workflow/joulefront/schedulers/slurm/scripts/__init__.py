"""Reads a user's batch script, and writes it again with another layout. It runs none of it."""
