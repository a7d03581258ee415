"""Take out of a text whatever could name its user.

What is known to be the user's is replaced by what it is. That cannot be enough, since a site's
messages may name anybody. So of the rest only those words stay that joulefront's own source holds.
"""

import errno
import grp
import os
import pwd
import re
import signal
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import joulefront
from joulefront import secrets

_WORD = re.compile(r"[^\W_]+")
_CONSTANT = r"\b(?:P?MPI|PMIX?|OMPI|OPAL|ORTE|PRTE|UCX|NVML|CUDA)_ERR[A-Z_]*\b"
_LONGEST_NUMBER = 4  # digits; a longer one may be a user's or a job's
_LEAST_INSIDE_WORDS = 4  # letters; a shorter name is a part of many ordinary words
_PATTERNS = {
    "<e-mail>": r"[\w.+%-]+@[\w-]+(?:\.[\w-]+)+",
    "<address>": r"\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[0-9a-f]{0,4}:){3,7}[0-9a-f]{1,4}\b",
}
_CARD = r"\b(?:GPU|MIG)-[0-9a-f-]{8,}"
_PERSONAL_VARIABLE = re.compile(
    r"(^|_)(USER|USERNAME|LOGNAME|LNAME|ACCOUNT|PROJECT|MAIL|EMAIL|RESERVATION|WCKEY|QOS|PARTITION"
    r"|JOB_?NAME|COMMENT|(AUTHOR|COMMITTER|FULL)_?NAME|HOST|HOSTNAME)$"
)
# Names that every site has. They tell nothing, and to replace them would garble the text.
_COMMON = {"root", "users", "default", "normal", "standard", "compute", "debug", "cpu", "gpu"}


@cache
def _vocabulary() -> frozenset[str]:
    sources = Path(joulefront.__file__).parent.rglob("*.py")
    texts = [path.read_text("utf-8", "replace") for path in sources]
    texts += [*map(os.strerror, errno.errorcode), *errno.errorcode.values()]
    texts += [f"{each.name} {signal.strsignal(each)}" for each in signal.Signals]
    return frozenset(_WORD.findall(" ".join(texts).lower()))


def _own_names() -> Iterator[tuple[str, str]]:
    """Each with what it is."""
    with suppress(KeyError):
        entry = pwd.getpwuid(os.getuid())
        yield entry.pw_dir, "<home>"
        yield from ((name, "<user>") for name in [entry.pw_name, *_WORD.findall(entry.pw_gecos)])
    for number in {os.getgid(), *os.getgroups()}:
        with suppress(KeyError):
            yield grp.getgrgid(number).gr_name, "<group>"
    yield from ((str(number), "<id>") for number in (os.getuid(), os.getgid()) if number >= 1000)
    yield os.environ.get("HOME", ""), "<home>"
    yield str(Path.cwd()), "<folder>"
    for name, value in os.environ.items():
        if kind := _PERSONAL_VARIABLE.search(name):
            label = f"<{kind[2].lower()}>"
            yield value, label
            if kind[2].endswith("NAME"):
                yield from ((word, label) for word in value.split())


def _pattern(name: str) -> str:
    """A long name is also found inside a word, but `node1` not in `node12`."""
    edges = [r"\d" if each.isdecimal() else r"[^\W\d_]" for each in (name[0], name[-1])]
    if len(name) >= _LEAST_INSIDE_WORDS:
        edges = [each if each == r"\d" else "(?!)" for each in edges]
    return f"(?<!{edges[0]}){re.escape(name)}(?!{edges[1]})"


class Anonymiser:
    def __init__(self, hosts: Iterable[str], names: Mapping[str, str]) -> None:
        """`names` says of further names what they are, such as `<account>`."""
        known = dict(_own_names()) | dict(names) | {socket.gethostname(): "<this host>"}
        for number, host in enumerate(dict.fromkeys(hosts), 1):
            known[host] = known[host.partition(".")[0]] = f"<node {number}>"
        self._labels = {
            name.lower(): label
            for name, label in known.items()
            if len(name.strip("/")) > 1 and name.lower() not in _COMMON
        }
        patterns = map(_pattern, sorted(self._labels, key=len, reverse=True))
        self._names = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)
        self._cards: dict[str, str] = {}

    def without_names(self, text: str) -> str:
        """For a text that no person or site wrote, such as a processor's model."""
        text = secrets.masked(text)
        text = re.sub(_CARD, self._card, text)
        for label, pattern in _PATTERNS.items():
            text = re.sub(pattern, label, text)
        return self._names.sub(lambda found: self._labels.get(found[0].lower(), "*"), text)

    def _card(self, found: re.Match[str]) -> str:
        return self._cards.setdefault(found[0], f"<card {len(self._cards) + 1}>")

    def __call__(self, text: str) -> str:
        def kept(found: re.Match[str]) -> str:
            word = found[0]
            if word.isdecimal():
                return word if len(word) <= _LONGEST_NUMBER else "*"
            return word if found[1] or word.lower() in _vocabulary() else "*"

        return re.sub(f"({_CONSTANT})|{_WORD.pattern}", kept, self.without_names(text))
