"""A CUDA file with its local headers, as the one text that every compiler of it is given."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

_OPTIONS = ("--std=c++17", "--generate-line-info")
SIGNATURES = "joulefront_signatures"

_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')
_ONCE = "#pragma once"


@dataclass(frozen=True)
class Source:
    path: Path
    kernels: tuple[str, ...]  # as C++ names them, such as `axpy` or `hop<float, 4>`
    defines: Mapping[str, object] = field(default_factory=dict)
    more_options: tuple[str, ...] = ()  # of NVRTC

    @property
    def options(self) -> tuple[str, ...]:
        return (*_OPTIONS, *self.more_options)

    @cached_property
    def text(self) -> str:
        """It ends in a table of the kernels' parameters, which the compiler fills in."""
        rows = ", ".join(f"joulefront::Of<decltype(&{name})>::signature()" for name in self.kernels)
        lines = [
            "#define restrict __restrict__",
            *(f"#define {name} {value}" for name, value in self.defines.items()),
            *_with_headers(self.path, set()),
            *_with_headers(Path(__file__).with_name("signature.h"), set()),
            f'extern "C" {{ __device__ joulefront::Signature {SIGNATURES}[] = {{{rows}}}; }}',
        ]
        return "\n".join(lines) + "\n"


def _with_headers(path: Path, included: set[Path]) -> list[str]:
    """CuPy's cache knows only the text, so it would miss a change in an included file."""
    path = path.resolve()
    if path in included:
        return []
    lines = [f'#line 1 "{path.name}"']
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line == _ONCE:
            included.add(path)
            lines.append("")
        elif header := _INCLUDE.match(line):
            lines += _with_headers(path.parent / header[1], included)
            lines.append(f'#line {number + 1} "{path.name}"')
        else:
            lines.append(line)
    return lines
