"""Find how to run a parallel code for the least energy within a deadline."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from joulefront.report.results import Results

__version__ = "0.2.0"


def read_results(folder: str | os.PathLike[str]) -> "Results":
    """Open a study's results folder.

    Each table is a pandas DataFrame, such as `.cases`, and `.graph` is an rdflib `Graph`.
    """
    from joulefront.report.results import Results  # every command and workload loads this module

    return Results(folder)
