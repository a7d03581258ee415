"""Recognise passwords and tokens, and keep them out of all that is stored or shown.

A study's secret is replaced by a marker, such as `@secret:TOKEN:3fa9@`, as soon as the config is
read. Its value travels to the jobs in one environment variable, and is put back for the launch.

Reference: rules, Secrets
joulefront recognises a secret by its name (such as password, token or a variable ending in `_KEY`),
by its place in a URL or header, or by a known prefix such as `ghp_`. To hide any other value, pass
it through a variable with such a name, as in `-x $SOLVER_SECRET`.

The recommended command has `--token="$TOKEN"` in place of `--token=abc`, so export that variable
first. In the program's output, secrets of four characters or more become `${NAME}`. Files that the
program writes are not changed.

Changing a secret in the config measures its cases again, and for that the results keep 16 bits of
its digest. A new value in an inherited variable measures nothing.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

VARIABLE = "JOULEFRONT_SECRETS"
MARKER = re.compile(r"@secret:(\w+)(?::[0-9a-f]{4})?@")

# Words that make a name a secret's.
_ANYWHERE = re.compile(
    r"(password|passwd|passphrase|passcode|secrets?|credentials?|authorization"
    r"|precondition_transports|(api|access|private|licen[cs]e|auth)_?key|(api|access|auth)_?token)"
    r"(_|$)"
)
_AT_THE_END = re.compile(
    r"(token|(^|_)(jwt|auth|bearer|cookie|pass|creds)|sshpass|_(pwd|pw|pat)"
    r"|(app|account|client|consumer|encryption|master|service|session|signing|subscription)_key)$"
)
# These say something about a secret, or mean another kind of token, pass or key.
_ORDINARY = re.compile(
    r"_(file|path|dir|fd|sock|stdin|env|var|name|type|mode|method|length|len|size|bits|prompt"
    r"|helper|command|cmd|url|uri)$"
    r"|(^|_)(no|use|ask|max|min|num|n|per|with|without|enable|disable|show)_"
    r"|(^|_)(bos|eos|pad|unk|sep|cls|mask|start|end|stop|first|last|next|special)_token$"
    r"|(^|_)(one|two|single|multi|first|second|low|high|band|forward|backward|opt|llvm)_pass$"
    r"|(^|_)(sort|primary|foreign|public|pub|cache|partition|group|hash|index|join|data)_key$"
)
_SWITCH = re.compile(r"|true|false|yes|no|on|off|none|null|auto|basic|[01]", re.IGNORECASE)
_SMALL_NUMBER = re.compile(r"[-+]?\d{1,5}(\.\d*)?")

_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80})"
_VALUE = r"""(?:"(?P<a>[^"]*)"|'(?P<b>[^']*)'|(?P<c>%s))"""
_WHOLE_WORD = re.compile(rf"(?:--?|(?=\S*\Z)){_NAME}=(?P<c>.*)", re.DOTALL)
_NAMED = [
    re.compile(rf"(?<![\w.]){_NAME}=" + _VALUE % r"""[^\s&;,'"]+"""),
    re.compile(rf"(?<!\S)--?{_NAME}[ \t]+(?=" + _VALUE % r"""[^\s&;'"-][^\s&;'"]*""" + ")"),
    re.compile(rf""""{_NAME}"\s*:\s*"(?P<c>[^"]*)\""""),
    re.compile(rf"""(?:^|(?<=['"=])){_NAME}: *(?:(?:Bearer|Basic|[Tt]oken) +)?(?P<c>[^\s'"]+)"""),
]
_LOGIN = re.compile(r"(?<!\S)(?:-u|--user|--proxy-user)[ =][^\s:]+:(?!\d+\b)(\S+)")
_UNNAMED = [
    ("PASSWORD", re.compile(r"://[^\s/:@]*:([^\s/]+)@")),
    ("PASSWORD", _LOGIN),
    ("TOKEN", re.compile(r"https?://([\w-]{20,})@")),
    ("TOKEN", re.compile(r"\bBearer +([\w.~+/=${}-]{6,})")),
    ("TOKEN", re.compile(r"(?<![\w-])((?:gh[pousr]_|hf_)[A-Za-z0-9]{30,}|AKIA[A-Z0-9]{16}\b)")),
    ("TOKEN", re.compile(r"(?<![\w-])((?:github_pat_|glpat-|xox[abp]-|sk-)[\w-]{20,})")),
]
_PASSWORD_OPTIONS = {"ipmitool": "-P", "sshpass": "-p"}
_LEAST_BLANKED = 4  # characters: anything shorter is in every program's output
_UNMISTAKABLE = 12


class Span(NamedTuple):
    """Where a secret stands in a text, and the name of a variable that could hold it."""

    start: int
    end: int
    name: str


def _words_of(name: str) -> str:
    """`--apiKey2` is `api_key`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return "_".join(re.findall(r"[a-z]+", parted))


def is_secret_name(name: str) -> bool:
    """Whether a variable or an option of this name is meant to hold a secret."""
    words = _words_of(name)
    if _ORDINARY.search(words):
        return False
    is_key_variable = words.endswith("_key") and not name.startswith("-") and name[0].isupper()
    return bool(_ANYWHERE.search(words) or _AT_THE_END.search(words) or is_key_variable)


def is_secret(name: str, value: str) -> bool:
    """As `is_secret_name`, but not for a switch, a count such as `--pass 2`, or a file's path."""
    if not is_secret_name(name) or _SWITCH.fullmatch(value) or MARKER.fullmatch(value):
        return False
    if _SMALL_NUMBER.fullmatch(value):
        return bool(_ANYWHERE.search(_words_of(name)))
    return not _is_path(os.path.expanduser(os.path.expandvars(value)))  # noqa: PTH111


def _is_path(text: str) -> bool:
    """Whether such a file exists. `Path` would raise for a name that is too long."""
    return os.path.isfile(text) or (text.startswith(("/", "./")) and os.path.exists(text))  # noqa: PTH110, PTH113


def find(word: str, before: Sequence[str] = ()) -> list[Span]:
    """The secrets in one argument or value, in order. `before` holds the arguments in front."""
    found: list[Span] = []
    taken = [marker.span() for marker in MARKER.finditer(word)]
    for each in _candidates(word, before):
        if all(each.end <= start or end <= each.start for start, end in taken):
            taken.append(each[:2])
            found.append(each._replace(name=_variable_name(each.name)))
    return sorted(found)


def _candidates(word: str, before: Sequence[str]) -> Iterator[Span]:
    option = before[-1] if before else ""
    if re.fullmatch(rf"--?{_NAME}", option) and word and not word.startswith("-"):
        if is_secret(option, word):
            yield Span(0, len(word), option)
        elif any(_PASSWORD_OPTIONS.get(each.rpartition("/")[2]) == option for each in before):
            yield Span(0, len(word), "PASSWORD")
        elif login := _LOGIN.match(f"{option} {word}"):
            yield Span(login.start(1) - len(option) - 1, len(word), "PASSWORD")
    whole = filter(None, [_WHOLE_WORD.fullmatch(word)])
    for match in (*whole, *(each for pattern in _NAMED for each in pattern.finditer(word))):
        group = match.lastgroup or "c"
        dash = "-" * word.endswith("-", 0, match.start("name"))
        if is_secret(dash + match["name"], match[group]):
            yield Span(*match.span(group), match["name"])
    for name, pattern in _UNNAMED:
        yield from (Span(*match.span(1), name) for match in pattern.finditer(word))


def _variable_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Z_]\w*", name) else re.sub(r"\W", "_", name.strip("-")).upper()


def masked(text: str) -> str:
    """A message or a command line for show, with `$NAME` in place of what looks like a secret."""
    for start, end, name in reversed(find(text)):
        if not text.startswith("$", start):
            text = f"{text[:start]}${{{name}}}{text[end:]}"
    return blank(text)


def kept() -> dict[str, str]:
    """The secrets that were taken out of the config, by their markers."""
    found: dict[str, str] = json.loads(os.environ.get(VARIABLE) or "{}")
    return found


def marker_of(name: str, value: str | None = None) -> str:
    """With a value, it ends in 16 bits of its digest, so that a changed command is noticed."""
    check = "" if value is None else ":" + hashlib.sha256(os.fsencode(value)).hexdigest()[:4]
    return f"@secret:{name}{check}@"


def keep(marker: str, value: str) -> str:
    """Hand the secret to all that this process starts, Slurm jobs included. Returns the marker."""
    os.environ[VARIABLE] = json.dumps(kept() | {marker: value})
    return marker


def revealed(text: str) -> str:
    """The text with its secrets put back. A marker whose secret is not at hand stays."""
    return MARKER.sub(lambda marker: kept().get(marker[0], marker[0]), text)


def known_in(
    words: Sequence[str], variables: Iterable[tuple[str, str]]
) -> Iterator[tuple[str, str]]:
    """The secrets in a command's words, in the variables and in the config, each with its name."""
    for index, word in enumerate(words):
        found = find(word, words[max(index - 20, 0) : index])
        yield from ((word[start:end], name) for start, end, name in found if word[start] != "$")
    for name, value in variables:
        if name == VARIABLE:
            continue
        if is_secret(name, value):
            yield value, name
        elif not name.startswith("BASH_FUNC_"):  # these hold code
            yield from ((value[start:end], inner) for start, end, inner in find(value))
    yield from ((value, MARKER.sub(r"\1", marker)) for marker, value in kept().items())


def blank(text: str, words: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> str:
    """A program's output, with `${NAME}` in place of each known secret.

    Known are those of the config, those of this process's environment, and those in the given
    arguments and variables.
    """
    known = dict(known_in(words, [*os.environ.items(), *(variables or {}).items()]))
    present = [v for v in known if len(v) >= _LEAST_BLANKED and v in text]
    if not present:
        return text
    # A short one counts only as a word of its own: 123456 is no part of the figure 0.1234567.
    patterns = (
        re.escape(value)
        if len(value) >= _UNMISTAKABLE
        else rf"(?:(?<![^\W_])(?<!\d\.)|(?<=\x1b\[\dm)|(?<=\x1b\[\d\dm)|(?<=\s-\w))"
        rf"{re.escape(value)}(?![^\W_]|\.\d)"
        for value in sorted(present, key=len, reverse=True)
    )
    return re.sub("|".join(patterns), lambda match: f"${{{known[match[0]]}}}", text)
