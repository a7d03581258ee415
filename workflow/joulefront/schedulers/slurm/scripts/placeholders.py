"""Finds what a centre's manual left for the user to fill in, such as `<project>`."""

import re
from collections.abc import Iterator

from joulefront.errors import BadInput
from joulefront.schedulers.slurm.scripts.source import ScriptText, TextSpan
from joulefront.schedulers.slurm.scripts.syntax import SyntaxNode

# `<in.txt> out.txt` is a pair of redirections, so a name with a dot is not taken for one.
_IN_CODE = r"(?<!<)<[A-Za-z](?:[\w /-]*\w)?>(?=[\s/.\"']|$)|\{\{ *\w+ *\}\}"
_IN_DIRECTIVE = r"<[^<>]+>|\{\{.*?\}\}|(?<=[= ])\[[A-Za-z][\w -]*\]|\bYOUR_\w+"
# These are not needed to measure, and may have brackets of their own.
_FREE_TEXT = re.compile(r"#SBATCH\s+(--(mail-\w+|comment|job-name)|-J)\b")


def _found(source: ScriptText, tree: SyntaxNode | None) -> Iterator[tuple[int, str]]:
    texts: list[TextSpan] = []
    for node in tree.descendants() if tree else ():
        if node.kind in ("SglQuoted", "DblQuoted", "ArithmCmd", "ArithmExp", "TestClause"):
            texts.append(node.span)
        elif "Hdoc" in node:
            texts.append(node["Hdoc"].span)
    for line in re.finditer(r"^(#SBATCH)?(?:[^#\n]|(?<=\S)#)*", source.text, re.MULTILINE):
        if _FREE_TEXT.match(line[0]):
            continue
        for found in re.finditer(_IN_DIRECTIVE if line[1] else _IN_CODE, line[0]):
            position = line.start() + found.start()
            if not any(start <= position < end for start, end in texts):
                yield position, found[0]


def refuse_placeholders(source: ScriptText, tree: SyntaxNode | None) -> None:
    """`tree` is None for a script that does not parse, as placeholders often make it."""
    found = [(source.line(position), text) for position, text in _found(source, tree)]
    if found:
        (line, text), *others = found
        more = "".join(f", and `{other}` on line {number}" for number, other in others[:5])
        raise BadInput(f"{source.name}, line {line}: fill in the placeholder `{text}`{more}")
