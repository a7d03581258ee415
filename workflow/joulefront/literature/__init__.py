"""Bibliographic records, as tables and as a graph."""

from joulefront.literature.formats import check

__all__ = ["check"]
