"""joulefront lowpower: one rank with low-power waiting."""

from pathlib import Path
from typing import Annotated

import typer

from joulefront.cli.common import option


def lowpower(
    command: Annotated[list[str], typer.Argument(metavar="CMD...", show_default=False)],
    policy: Annotated[
        str, option("P", "lowpower (the default) sleeps, dvfs lowers the clock, spin only counts.")
    ] = "lowpower",
    profile: Annotated[Path | None, option("FOLDER", "Each rank's time by call goes here.")] = None,
    sysfs: Annotated[Path, option("ROOT", "Where dvfs looks for cpufreq.")] = Path("/sys"),
) -> None:
    """Run one MPI rank with low-power waiting: mpiexec -n 4 joulefront lowpower ./app"""
    from joulefront.lowpower.loader import become

    become(command, policy, profile, sysfs)
