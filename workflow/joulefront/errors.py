"""Errors that reach the user as one message, with no traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class JoulefrontError(Exception):
    """The work failed, for a reason that the message names."""

    exit_status = 1


class BadInput(JoulefrontError, ValueError):
    """The user's input is wrong. The message names the file, the place and the cause."""

    exit_status = 2


@contextmanager
def naming_file(name: object, kind: type[JoulefrontError] = BadInput) -> Iterator[None]:
    """Turn an OSError in the block into a message such as `runs.csv: permission denied`."""
    try:
        yield
    except OSError as error:
        raise kind(f"{name}: {(error.strerror or str(error)).lower()}") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean '{names[nearest[0]]}'?"
    return f"known: {', '.join(names.values()) or 'none'}"
