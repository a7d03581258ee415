"""Launches that look inside a program. They come after its measured ones, and are not ranked."""
