"""Look into a command line that another program parses."""

from collections.abc import Sequence


def flag_values(flags: Sequence[str], arguments: Sequence[str]) -> list[str]:
    """The words that follow any of the flags, up to the next flag."""
    values, wanted = [], False
    for word in arguments:
        flag, _, attached = word.partition("=")
        if word.startswith("-"):
            wanted = flag in flags and not attached
            values += [attached] if flag in flags and attached else []
        elif wanted:
            values.append(word)
    return values
