"""Have a probe write each line at once, so that a line's arrival tells the time of its step."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from joulefront.lowpower.loader import preloading
from joulefront.native.preload import build_preload

_RUNTIMES = {"PYTHONUNBUFFERED": "1", "GFORTRAN_UNBUFFERED_PRECONNECTED": "y"}


@cache
def _library() -> Path:
    return build_preload(Path(__file__).with_name("unbuffered.c"), ["-O2"])


def variables(files: Sequence[str], inherited: Mapping[str, str]) -> dict[str, str]:
    """For each rank. `files` are the patterns of the files that are followed."""
    names = "/".join(Path(pattern).name for pattern in files)
    return _RUNTIMES | {"JOULEFRONT_FOLLOWED": names} | preloading(_library(), inherited)
