"""Formats that start each line with a tag: RIS, MEDLINE, Web of Science's and EndNote's."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from joulefront.literature.formats.description import Description, describe
from joulefront.literature.names import protected
from joulefront.literature.record import Agent, Problem, Record, excerpt, tidy

_BODY = re.compile(r"[^,;]+(?<! [A-Z])(?<! [A-Z]\.),(?:, [^;]+)?")


class Fields:
    """A record's values by tag. A value is a list of lines."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.values: dict[str, list[list[str]]] = defaultdict(list)

    def all(self, *tags: str) -> list[str]:
        texts = (tidy(" ".join(lines)) for tag in tags for lines in self.values.get(tag, ()))
        return [text for text in texts if text]

    def first(self, *tags: str) -> str:
        return next(iter(self.all(*tags)), "")

    def lines(self, *tags: str) -> list[str]:
        """The tags' lines one by one, for tags that list one item on each line."""
        texts = (tidy(line) for tag in tags for lines in self.values.get(tag, ()) for line in lines)
        return [text for text in texts if text]


@dataclass(frozen=True)
class Dialect:
    tagged: re.Pattern[str]  # gives a line's tag and value
    start: str
    end: str | None
    titles: tuple[str, ...]
    authors: tuple[str, ...]
    year: str
    one_line: frozenset[str]  # tags whose values never run on, so a line after them is damage
    interpret: Callable[[Fields], Description]
    banner: re.Pattern[str] | None = None  # what exporters put between records
    indented: bool = False  # whether a line that runs on starts with a blank


def read(text: str, dialect: Dialect) -> Iterator[Record | Problem]:
    for item in _records(text, dialect):
        if isinstance(item, Problem):
            yield item
        elif item.values.keys() <= {dialect.start}:
            yield Problem(item.line, "record skipped: it has no fields")
        elif dialect.start not in item.values and not _is_work(item, dialect):
            tags = excerpt(", ".join(item.values))
            yield Problem(item.line, f"tags skipped: they are outside any record: {tags}")
        elif any(len(set(item.all(tag))) > 1 for tag in dialect.titles):
            yield Problem(item.line, "record skipped: a second title, as if two ran into one")
        else:
            if dialect.start not in item.values:
                yield Problem(item.line, f"the record lacks its first line, {dialect.start}")
            if len(item.all(dialect.year)) > 1:
                yield Problem(item.line, "the record has a second year, as if two ran into one")
            yield from describe(dialect.interpret(item), item.line, item.values)


def _is_work(fields: Fields, dialect: Dialect) -> bool:
    """Whether tags without a first line are a damaged record, and not an exporter's notes."""
    return bool(fields.all(*dialect.titles) and fields.all(*dialect.authors, dialect.year))


def _records(text: str, dialect: Dialect) -> Iterator[Fields | Problem]:
    fields: Fields | None = None
    running: list[str] | None = None
    tag = ""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        found = dialect.tagged.fullmatch(line)
        if found and found[1] == dialect.end:
            yield fields or Problem(number, f"an {dialect.end} line ends no record")
            fields = running = None
            # `cat` puts the next file's start here, if this one lacks its last newline.
            found = dialect.tagged.fullmatch(line := found[2] or "")
        if not line.strip() or (not fields and dialect.banner and dialect.banner.match(line)):
            continue
        # A blank line counts only in a record that does not have one after every line.
        is_apart = fields and not lines[number - 2].strip() and lines[fields.line].strip()
        if not found:
            is_comment = is_apart or line.startswith(("#", "%", "//"))
            if is_comment and tag in dialect.authors:
                running = None
            if running is not None and (line[0].isspace() or not dialect.indented):
                running.append(line)
            else:
                yield Problem(number, f"line skipped: it has no tag: {excerpt(line)}")
            continue
        tag = found[1]
        is_repeated = fields and tag in fields.values and tag in dialect.titles + dialect.authors
        if fields and (tag == dialect.start or (is_apart and is_repeated and not dialect.end)):
            yield from _unended(fields, dialect)
            fields = None
        fields = fields or Fields(number)
        fields.values[tag].append(value := [found[2] or ""])
        running = None if tag in dialect.one_line else value
    if fields:
        yield from _unended(fields, dialect)


def _unended(fields: Fields, dialect: Dialect) -> Iterator[Fields | Problem]:
    if dialect.end and (dialect.start in fields.values or _is_work(fields, dialect)):
        yield Problem(fields.line, f"the record has no {dialect.end} line, so it may be cut short")
    yield fields


def agents(texts: list[str]) -> list[Agent | str]:
    """EndNote marks a body by a comma at the end of its name, or by two at its first comma."""
    return [
        Agent(text.replace(",,", ",").rstrip(","), is_body=True)
        if _BODY.fullmatch(text)
        else protected(text)
        for text in texts
    ]
