"""Collect the parts of the reference that stand beside the code which they describe.

In a module's docstring, a line such as `Reference: formats, Table files` begins a section of
Markdown with that heading on that page. It lasts until the next such line.
"""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "workflow/joulefront"
_START = re.compile(r"(?m)^Reference: (\w+), (.+)\n")


@cache
def sections() -> dict[str, dict[str, str]]:
    """By page, and then by heading. Sections with the same heading are joined."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in sorted(SOURCE.rglob("*.py")):
        if "\nReference: " in (text := path.read_text(encoding="utf-8")):
            _, *parts = _START.split(ast.get_docstring(ast.parse(text)) or "")
            for page, heading, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                found[page][heading].append(body.strip())
    return {
        page: {heading: "\n\n".join(own[heading]) for heading in sorted(own, key=str.casefold)}
        for page, own in found.items()
    }
