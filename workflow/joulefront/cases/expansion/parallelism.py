"""Whether a program uses MPI, threads or both, as far as can be told without running it.

It looks for an MPI library, and for OpenMP or a threaded BLAS, in the programs that `run` names.
With `build` it reads the compiler's command. `{threads}` in the command counts as threads. Scripts,
interpreters and `make` are taken to use both.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from joulefront.cases.expansion import template
from joulefront.cases.expansion.executables import INTERPRETER
from joulefront.config.programs import Program
from joulefront.lowpower.programs import holds

_KINDS = {
    (True, True): "hybrid",
    (True, False): "ranks",
    (False, True): "threads",
    (False, False): "serial",
}
_THREADED_LIBRARY = re.compile(r"lib(g|i|nv)?omp|libcraymp|lib(open|flexi)blas|libblis|libmkl")
_COMPILER = re.compile(r"mpi\w+|\{mpicc\}|g?cc|[gc]\+\+|gfortran|clang(\+\+)?|i(cx|cpx|fx|fort)")


def parallelism(program: Program, variants: Iterable[dict[str, str]]) -> str:
    """`hybrid`, `ranks`, `threads` or `serial`. What cannot be told is taken to be used."""
    run = program.run if isinstance(program.run, str) else " ".join(program.run)
    named = template.placeholders("\n".join([*program.templates, program.build or ""]))
    texts = {template.fill_known(program.build or run, values) for values in variants}
    if program.build:
        uses = [_by_compiler(text) for text in texts]
    else:
        uses = [_by_file(path) for path in {path for text in texts for path in _programs(text)}]
    has_mpi, has_threads = map(any, zip(*uses or [(True, True)], strict=True))
    return _KINDS[has_mpi, has_threads or "threads" in named]


def _by_compiler(script: str) -> tuple[bool, bool]:
    first = Path(next(iter(script.split()), "")).name
    if not _COMPILER.fullmatch(first) or "CRAYPE_VERSION" in os.environ:  # there cc links MPI
        return True, True
    return bool(re.search(r"(\b|-l)mpi", script)), bool(
        re.search("openmp|blas|mkl|pthread", script)
    )


def _programs(command: str) -> list[Path]:
    """Every program that the command names. In `numactl ./app`, the first only starts another."""
    words = (os.path.expanduser(word.strip("'\"")) for word in command.split())  # noqa: PTH111
    return [Path(found) for word in words if (found := shutil.which(word))]


def _by_file(path: Path) -> tuple[bool, bool]:
    is_readable = os.access(path, os.R_OK) and path.stat().st_size and shutil.which("ldd")
    if INTERPRETER.fullmatch(path.name) or not (is_readable and holds(path, b"\x7fELF", 4)):
        return True, True
    listed = subprocess.run(["ldd", path], capture_output=True, text=True, errors="replace").stdout
    return (
        "libmpi" in listed or holds(path, b"MPI_Init"),
        bool(_THREADED_LIBRARY.search(listed)) or holds(path, b"OMP_NUM_THREADS"),
    )
