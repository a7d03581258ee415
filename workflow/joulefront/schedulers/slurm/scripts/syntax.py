"""The syntax tree of a bash script, from the parser of shfmt."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

from joulefront.errors import JoulefrontError
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextSpan


@dataclass(frozen=True, eq=False)
class SyntaxNode:
    """A node of the tree. Its kinds and fields are those of the Go package mvdan.cc/sh/syntax."""

    fields: dict[str, Any]
    positions: list[int]  # in the text, for each byte of its UTF-8

    @property
    def kind(self) -> str:
        return self.text("Type")

    @property
    def start(self) -> int:
        return self.position("Pos")

    @property
    def end(self) -> int:
        return self.position("End")

    @property
    def span(self) -> TextSpan:
        return TextSpan(self.start, self.end)

    def __contains__(self, field: str) -> bool:
        return field in self.fields

    def __getitem__(self, field: str) -> "SyntaxNode":
        return SyntaxNode(self.fields[field], self.positions)

    def position(self, field: str) -> int:
        return self.positions[int(self.fields[field]["Offset"])]

    def text(self, field: str) -> str:
        return str(self.fields.get(field, ""))

    def each(self, field: str) -> list["SyntaxNode"]:
        return [SyntaxNode(fields, self.positions) for fields in self.fields.get(field, [])]

    def children(self) -> Iterator["SyntaxNode"]:
        for value in self.fields.values():
            for fields in value if isinstance(value, list) else [value]:
                if isinstance(fields, dict) and "Offset" not in fields:
                    yield SyntaxNode(fields, self.positions)

    def descendants(self) -> Iterator["SyntaxNode"]:
        yield self
        for child in self.children():
            yield from child.descendants()


@cache
def _shfmt() -> str:
    """The package's own program, since its folder need not be on the PATH."""
    try:
        files = metadata.files("shfmt-py") or []
    except metadata.PackageNotFoundError:
        files = []
    own = (str(file.locate()) for file in files if file.name == "shfmt")
    if found := next(own, None) or shutil.which("shfmt"):
        return found
    raise JoulefrontError("reading a script needs shfmt. Install it with `pip install shfmt-py`")


def parse(source: ScriptText) -> SyntaxNode:
    data = source.text.encode(errors="replace")
    command = [_shfmt(), "--to-json", "--language-dialect=bash"]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        if not (found := re.search(r"(\d+):\d+: (.*)", said)):
            raise JoulefrontError(f"{source.name}: shfmt failed: {said}")
        earlier = source.text.split("\n")[: int(found[1]) - 1]
        position = sum(len(line) + 1 for line in earlier)
        raise source.refusal(position, f"this cannot be read as bash: {found[2]}")
    positions = [i for i, char in enumerate(source.text) for _ in char.encode(errors="replace")]
    return SyntaxNode(json.loads(done.stdout), [*positions, len(source.text)])


def head(node: SyntaxNode) -> TextSpan:
    """A statement without its `;` or `&`, and without the here-documents that follow it."""

    def end(node: SyntaxNode) -> int:
        if node.kind == "BinaryCmd":
            return end(node["Y"])
        if node.kind == "TimeClause" and "Stmt" in node:
            return end(node["Stmt"])
        if node.kind:
            return node.end
        ends = [redirection["Word"].end for redirection in node.each("Redirs")]
        return max([*ends, end(node["Cmd"])] if "Cmd" in node else ends)

    return TextSpan(node.start, end(node))


def here_documents(node: SyntaxNode) -> list[TextSpan]:
    """The here-documents that follow a statement, each with its closing word."""
    end = head(node).end
    bodies = (each["Hdoc"].span for each in node.descendants() if "Hdoc" in each)
    return sorted(body for body in bodies if body.start >= end)
