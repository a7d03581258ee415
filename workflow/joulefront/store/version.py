"""The format version that journal and tables carry."""

from pathlib import Path

from joulefront.errors import BadInput

FORMAT_VERSION = 1


def require_readable(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise BadInput(
            f"{path}: written in format {version} by a newer joulefront; "
            f"this one reads up to format {FORMAT_VERSION}. Upgrade joulefront"
        )
