"""The lines of code of each version: its kernels, its host code and the arithmetic that it uses."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from joulefront.workloads.offload.algorithm import FOLDER
from joulefront.workloads.offload.problem import algorithm
from joulefront.workloads.offload.suite import CUDA, VERSIONS, Variant

_EVERYONES = ("portable.h", "../harness.h")
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


def _text(path: Path, other_version: str) -> dict[str, str]:
    """By file: this one and those that it includes, without the other version's functions."""
    text = _COMMENT.sub("", path.read_text())
    text = re.sub(rf"^\w[^\n;]*_{other_version}\((?s:.*?)^}}", "", text, flags=re.MULTILINE)
    found = {path.name: text}
    for header in re.findall(r'#include "(.*)"', text):
        if header not in _EVERYONES:
            found |= _text(FOLDER / header, other_version)
    return found


def _unwrapped(text: str) -> Iterator[str]:
    """The first line of each that is wrapped within brackets or by a backslash."""
    depth, continued = 0, False
    for line in text.splitlines():
        if not (depth or continued):
            yield line
        depth += sum(map(line.count, "([")) - sum(map(line.count, ")]"))
        continued = line.endswith("\\")


def code_lines(variant: Variant) -> int:
    """Lines that hold more than a comment, a brace or an include."""
    (other,) = set(VERSIONS) - {variant.version}
    suffix = "cu" if variant.model == CUDA else "c"
    texts = _text(FOLDER / f"{variant.name}.{suffix}", other)
    if variant.model == CUDA:
        texts["host"] = inspect.getsource(algorithm(variant.name).cuda)
    return sum(
        bool(line.strip("{}; ")) and not line.startswith(("#include", "#pragma once"))
        for name, text in texts.items()
        if not name.endswith(f"_{other}.h")
        for line in _unwrapped(text)
    )
