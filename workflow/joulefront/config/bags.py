"""Bags of independent tasks."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from joulefront.config.fields import Levels, Name
from joulefront.config.programs import Limits


class Bag(Limits):
    """A bag of independent tasks, simulated on each measured configuration."""

    runtimes: Path | None = None
    """A table of recorded task times. Without it, tasks take the times measured for `program`."""
    program: Name | None = None
    """The program or benchmark whose configurations run the tasks. Default: each in turn."""
    count: Annotated[int, Field(ge=1, le=10**6)] = 1000
    """The number of tasks, where there is no `runtimes`."""
    max_nodes: Annotated[int, Field(ge=1, le=100_000)] = 1
    """Node counts up to this are simulated: the powers of two, and this one."""
    nodes: Levels[Annotated[int, Field(ge=1, le=100_000)]] | None = None
    """The node counts to simulate, in place of `max_nodes`."""
