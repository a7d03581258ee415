"""Lists of authors and editors as people write them, split into persons and bodies.

A text that can be read in two ways stays whole and is marked as unclear.

`and`, `&`, semicolons and commas can all separate names. Braces, or a word such as Team or
University, mark a body. A list that ends in `et al.` is marked as shortened, and one marked
`(eds.)` gives editors. Where a format has a place for each name, only those markers apply.

Reference: formats, Literature records

Names become `Family, Given`. An ambiguous text, such as `William Gropp, Ewing Lusk` or
`Food and Drug Administration`, is kept whole, listed in `unclear_names` and reported. To resolve
it, write `William Gropp and Ewing Lusk` or `{Food and Drug Administration}`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from joulefront.literature import markers
from joulefront.literature.record import Agent, Iri, Problem, Record, excerpt, tidy
from joulefront.literature.vocabulary import DCT, SCHEMA, SHORTENED

# Text in braces is one word. Its separators are hidden as characters that Unicode never assigns.
_SEPARATORS, _HIDDEN, _BRACED = " ,;&|", "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4", "\ufdd5"
_HIDE = str.maketrans(_SEPARATORS, _HIDDEN)
_SHOW = str.maketrans(_HIDDEN, _SEPARATORS, _BRACED)

_SEMICOLON = re.compile(r"[;|•、\uff0c\uff1b]| (?:[·/+]|with) |\bon behalf of (?:the )?|, for the ")
_AND = re.compile(r"((?<![^ ,.])(?:and|AND|und|et)(?![^ ,])| And |(?<![^ ,.])&|&(?!\S))")
_BARE_WORDS = re.compile(r"\w[a-z]+(?:, \w[a-z]+,? (?:and|&)| &) \w[a-z]+")
_SUFFIX = re.compile(r"(?:^| )([JS]n?r\.?|II|III|[2-4](?:nd|rd|th))$")
_NO_NAME = re.compile(r"\W*|[0-9]+|Ph\.? ?D\.?|M\.?Sc\.?|(?:Senior |Student )?Member|IEEE")
_FOOTNOTE = re.compile(r"(?<=[a-z.]) ?[0-9]{1,4}$| ?\([^()]*\)$")
_COMPANY = re.compile(r"(?:Inc|Ltd|LLC|GmbH|Corp)\b\.?")
_GROUP = re.compile(
    r"\b(?:collaborations?|consortium|team|group|committee|community|contributors|developers"
    r"|investigators|project|forum)\b",
    re.I,
)
_INSTITUTION = re.compile(
    r"\b(?:(?i:universi\w+|institut\w*|laborator\w+|department|ministry|organi[sz]ation|society"
    r"|association|foundation|administration|agency|commission|academy|corporation|company"
    rf"|technologies|services)|of|for|{_COMPANY.pattern})\b|\w \w+ (?:Cent(?:er|re)|Council)\b"
)
_PARTICLES = re.compile(r"(?i:(?:v[ao]n|d[aeiou]|de[lnr]|della|d[ao]s|l[ae]|te[nr]|[ae]l|st\.) )+")
_NAME_PART = re.compile(r"\b(family|given|prefix|suffix) ?= ?([^,]*)")
_INITIALS = re.compile(r"(?>(?:(?:\w|[A-Z]h|Y[ua])\.[ -]*|\w(?:[ -]+|$))+)")
_PLAIN = re.compile(r"[A-Z][a-zß-ÿ]+, (?:[A-Z][a-zß-ÿ]{2,}|[A-Z]\.)(?: [A-Z]\.)*")
_NOT_PLAIN = re.compile(rf"{_GROUP.pattern}|others|editor|eds|hrsg|[js]nr|{_COMPANY.pattern}", re.I)
# The orders of `_kind`s in which the parts between commas are several names. The parts of the
# first group pair up as family and given name, and each of the second group is a whole name.
_LISTS = (
    re.compile(r"()([NMG]+|[VG]+)"),
    re.compile(r"((?:[^GB]I)+)([NMG]*)"),
    re.compile(r"(W[WVNM])([NMG]+)"),
    re.compile(r"(?=.*[IV])((?:[WM][WVINM])+)(G*)"),
)


def add_names(
    record: Record,
    authors: Sequence[Agent | str],
    editors: Sequence[Agent | str] = (),
    is_bibtex: bool = False,
) -> Iterator[Problem]:
    """State the work's authors and editors. An Agent is one name; a text may hold several.

    BibTeX has a rule for where a family name starts. Elsewhere `Given Family` stays as written.
    """
    lists: dict[str, list[Agent]] = {DCT + "creator": [], SCHEMA + "editor": []}
    for role, given in zip(lists, (authors, editors), strict=True):
        items, is_shortened, are_editors = _without_markers(given)
        role = SCHEMA + "editor" if are_editors else role
        for agent, is_editor in _agents(items, is_bibtex):
            agents = lists[SCHEMA + "editor" if is_editor else role]
            # Two persons may have one name, but two bodies do not.
            if not markers.is_nobody(agent.name) and not (agent.is_body and agent in agents):
                agents.append(agent)
        if is_shortened:
            record.add(SHORTENED, Iri(role))
    for role, agents in lists.items():
        record.add_agents(role, agents)
        for name in (agent.name for agent in agents if agent.is_unclear):
            yield Problem(
                record.line,
                f"{excerpt(name)} may be one name or several, so it is kept as unclear; put a "
                "semicolon or `and` between names, and braces around a body or a family name",
            )


def protected(source: str, decode: Callable[[str], str] = tidy) -> str:
    """Decode a list of names, and mark what stood in braces so that it is not split later."""

    def between(text: str) -> str:
        return decode(f"{_BRACED}{text} ")[1:] + " " * text.endswith((" ", "~"))

    pieces, depth, start, kept = [], 0, 0, 0
    for brace in re.finditer(r"\\.|[{}]", source):
        if brace[0] == "{" and (depth := depth + 1) == 1:
            start = brace.start()
        elif brace[0] == "}" and depth and not (depth := depth - 1):
            text = decode(source[start + 1 : brace.start()])
            around = source[start - 1 : start] + source[brace.end() : brace.end() + 1]
            # Braces also enclose accents and the arguments of commands.
            if len(text) > 1 and not around.strip(" ,;~") and not _is_braced_list(text):
                pieces += [between(source[kept:start]), _braced(text)]
                kept = brace.end()
    text = "".join([*pieces, between(source[kept:])])
    return tidy(re.sub("[{}]", "", text).replace("&amp;", "&"))


def is_body(name: str) -> bool:
    """Whether the name says that it is no person's."""
    return bool(_GROUP.search(name) or _INSTITUTION.search(name))


def _braced(text: str) -> str:
    rest, is_shortened = markers.without_et_al(text)
    # BibTeX's own manual braces a family name with its Jr.
    end = found.start() if (found := re.search(f",{_SUFFIX.pattern}", rest)) else len(rest)
    word = rest[:end].translate(_HIDE)
    return (word and word + _BRACED) + rest[end:] + " et al." * is_shortened


def _is_braced_list(text: str) -> bool:
    """Whether a text that is marked as one name is plainly a list of persons."""
    if not re.search(r"[,;&]| and ", text) or is_body(text):
        return False
    names = [agent for agent, _ in _agents([markers.without_et_al(text)[0]], is_bibtex=False)]
    return len(names) > 1 and all("," in a.name or _kind(a.name) in "NV" for a in names)


def _plain(text: str) -> list[Agent]:
    """A fast path for a list in which every name is `Family, Given A.`. Others give nothing."""
    names = text.split(" and ")
    is_plain = all(map(_PLAIN.fullmatch, names)) and not _NOT_PLAIN.search(text)
    return [*map(Agent, names)] if is_plain else []


def _without_markers(given: Sequence[Agent | str]) -> tuple[list[Agent | str], bool, bool]:
    """The items, whether their list is shortened, and whether it is one of editors."""
    items: list[Agent | str] = []
    is_shortened = are_editors = False
    for item in given:
        if isinstance(item, str) and (plain := _plain(item)):
            items += plain
            continue
        if isinstance(item, Agent) and _plain(item.name) == [item]:
            items.append(item)
            continue
        if isinstance(item, Agent) and item.is_body and _is_braced_list(item.name):
            item = item.name
        text, has_et_al = markers.without_et_al(item if isinstance(item, str) else item.name)
        text, has_role = markers.without_editors(markers.without_footnotes(text))
        items.append(text if isinstance(item, str) else item._replace(name=text))
        is_shortened, are_editors = is_shortened or has_et_al, are_editors or has_role
    return items, is_shortened, are_editors


def _agents(items: list[Agent | str], is_bibtex: bool) -> Iterator[tuple[Agent, bool]]:
    """Each name, and whether it is marked as an editor's."""
    pieces = [p for item in items for p in (_pieces(item) if isinstance(item, str) else [item])]
    texts = [piece for piece in pieces if isinstance(piece, str)]
    # One name that is clear shows how the others in its list are written.
    with_comma = sum("," in (p if isinstance(p, str) else p.name) for p in pieces)
    is_prose = len(items) == 1 and len(texts) == 2 and _kind(texts[1]) in "MN"
    ends = (
        part.split()[1:][-1:]
        for text in texts
        for part in markers.without_editor(text)[0].split(",")
    )
    initials_last = any(end and _is_initials(end[0], surely=True) for end in ends)
    for piece in pieces:
        text, is_editor = markers.without_editor(piece if isinstance(piece, str) else piece.name)
        if isinstance(piece, Agent):
            agents = [piece._replace(name=text)]
        elif markers.is_nobody(text):
            continue
        else:
            names = _names(text, with_comma > 1, leads=is_prose and piece is texts[0])
            agents = [_agent(parts, is_bibtex, initials_last) for parts in names or []]
            agents += [Agent(text, is_unclear=True)] if names is None else []
        for agent in agents:
            yield agent._replace(name=agent.name.translate(_SHOW)), is_editor


def _pieces(text: str) -> Iterator[Agent | str]:
    """The text split at semicolons, and at each `and` that is no part of a body's name."""
    text = re.sub(r"\([^()]*\)", lambda aside: aside[0].translate(_HIDE), text)
    for run in map(str.strip, _SEMICOLON.split(text)):
        pieces = [piece for part in _AND.split(run)[::2] if (piece := part.strip(" ,"))]
        if _BARE_WORDS.fullmatch(run) or any(_may_be_one(*pair) for pair in pairwise(pieces)):
            # A body such as the Institute of Standards and Technology ends in one word.
            is_one = len(pieces) == 2 and _kind(pieces[0]) + _kind(pieces[1]) == "BW"
            yield Agent(run, is_body=is_one, is_unclear=not is_one)
        else:
            yield from pieces


def _may_be_one(left: str, right: str) -> bool:
    """Whether the `and` between two texts may belong to the name of a body."""
    if "," in left + right or left.endswith(_BRACED) or right.endswith(_BRACED):
        return False
    kinds, is_open = _kind(left) + _kind(right), re.search(" (?:of|for|on) ", left)
    if is_open and kinds[0] in "BG":
        return kinds[1] in "WMBG" and not re.search(" (?:of|for|on) ", right)
    return kinds in ("WB", "WG", "BW")


def _names(text: str, is_inverted: bool, leads: bool) -> list[list[str]] | None:
    """The parts of each name in a text with no separator but commas; None if that is unclear.

    `is_inverted` says that other names in the list have a comma, and `leads` that the text is
    followed by just one name, written as `Given Family`.
    """
    if named := dict(_NAME_PART.findall(text)):
        family = f"{named.get('prefix', '')} {named.get('family', '')}".strip()
        return [[family, *(named[part].strip() for part in ("given", "suffix") if part in named)]]
    parts = _parts(text)
    kinds = "".join(_kind(part[0]) for part in parts)
    if re.fullmatch("B[BWM]*", kinds):
        return [[", ".join(part[0] for part in parts)]]
    if len(parts) == 2 and kinds != "WI" and _GROUP.fullmatch(parts[0][0]):  # Team, R Core
        return [[f"{parts[1][0]} {parts[0][0]}"]]
    if len(parts) == 1 and kinds not in "BG" and _lacks_separators(parts[0][0]):
        return None
    if kinds in ("MM", "MN", "NM") and is_inverted:
        return [_paired(*parts)]
    if kinds in ("MM", "MN") and not leads:
        return None
    for pattern in _LISTS:
        if found := pattern.fullmatch(kinds):
            end = found.end(1)
            pairs = [_paired(*parts[start : start + 2]) for start in range(0, end, 2)]
            return pairs + [[part[0], "", *part[1:]] for part in parts[end:]]
    if len(parts) == 2 and not {"B", "G"} & {*kinds}:
        return [_paired(*parts)]
    return None if parts[1:] else parts


def _parts(text: str) -> list[list[str]]:
    """What stands between the commas, each followed by any Jr. or III that belongs to it."""
    parts: list[list[str]] = []
    for part in map(
        str.strip, re.sub(rf", ?(?={_COMPANY.pattern})", "\ufdd1\ufdd0", text).split(",")
    ):
        bare = _FOOTNOTE.sub("", part)
        is_whole = " " in bare or ("," in text and not bare.isalpha()) or "(" in part
        if bare and is_whole and not is_body(bare) and not re.search("[0-9]", bare):
            part = bare
        if suffix := _SUFFIX.search(part):
            part = part[: suffix.start()]
        if not (_NO_NAME.fullmatch(part) and (parts or not part)):
            parts.append([part])
        if suffix and parts:
            parts[-1].append(suffix[1])
    return parts


def _paired(family: list[str], given: list[str]) -> list[str]:
    return [family[0], given[0], *family[1:], *given[1:]]


@lru_cache(maxsize=4096)
def _kind(part: str) -> str:
    """One letter for the form of a text without commas.

    I is initials and W one word, with any particles. Of several words, N has an initial before
    the last, V ends in initials and M has none. G is a group of authors and B an institution.
    """
    if _is_initials(part.translate(_SHOW)):
        return "I"
    particles = _PARTICLES.match(part)
    *words, last = part[particles.end() if particles else 0 :].split() or [""]
    if (words or _HIDDEN[0] in part) and is_body(part):
        return "G" if _GROUP.search(part) else "B"
    if not words:
        return "W"
    if _is_initials(last, surely=part.isupper()):
        return "V"
    return "N" if any(_is_initials(word, surely=True) for word in words) else "M"


def _is_initials(text: str, surely: bool = False) -> bool:
    """Whether a text is initials. With `surely`, capitals with a vowel (Wei LI) are a name."""
    if text.isupper() and text.isalpha() and 1 < len(text) <= 3:
        return not surely or not re.search("[AEIOUY]", text)
    return text[:1].isupper() and bool(_INITIALS.fullmatch(text))


def _lacks_separators(name: str) -> bool:
    """Whether a text has too many words or initials for one name, or a slash in its middle."""
    words = [word for word in name.split() if not word.islower()]
    shape = "".join("I" if _is_initials(word, surely=True) else "W" for word in words)
    has_slash = re.search(r" \S+/\S+ ", name)
    return shape.count("W") > 5 or bool(has_slash or re.match("(?:I+W+){3}|W+I+W+I", shape))


def _agent(parts: list[str], is_bibtex: bool, initials_last: bool) -> Agent:
    """Make an agent of a family name, a given name and suffixes, or of one undivided name."""
    name, given, *suffixes = parts if parts[1:] else [*parts, ""]
    kind = _kind(name)
    if not given and (kind in "BG" or (name.endswith(_BRACED) and " " not in name)):
        return Agent(name, is_body=True)
    if not given and kind == "V":
        words = name.split()
        end = max((n for n, word in enumerate(words) if not _is_initials(word)), default=0) + 1
        if initials_last:
            name, given = " ".join(words[:end]), " ".join(words[end:])
    elif not given and " " in name and _HIDDEN[1] not in name and (is_bibtex or suffixes):
        from bibtexparser.middlewares.names import parse_single_name_into_parts

        found = parse_single_name_into_parts(name, strict=False)
        name, given = " ".join(found.von + found.last), " ".join(found.first)
    return Agent(", ".join(filter(None, [name, given, *suffixes])))
