"""Parquet tables, built from the journal."""
