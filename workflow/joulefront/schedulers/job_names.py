"""The names of the jobs that a study submits, by which they are known again."""

from pathlib import Path

from joulefront.files import digest

_PREFIX, _DIGITS = "joulefront-", 10
# Snakemake adds an underscore and the run's id to the tag.
OWN_JOB_PATTERN = f"{_PREFIX}[0-9a-f]{{{_DIGITS}}}_"


def job_tag(results: Path) -> str:
    """A part of the name of every job that is submitted for this results folder."""
    return _PREFIX + digest(str(results.resolve()))[:_DIGITS]
