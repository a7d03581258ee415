"""Gauge files: their headers, checksums and links."""
