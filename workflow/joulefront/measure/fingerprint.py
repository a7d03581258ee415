"""A digest of everything but its factors that a case's result depends on."""

import os
from functools import cache
from pathlib import Path

from joulefront.config.site import Site
from joulefront.errors import BadInput
from joulefront.files import cache_folder, digest, file_digest, write_text
from joulefront.machine.mpi import identify
from joulefront.measure.case import Case
from joulefront.native.build import c_compiler, compiler_version, tuned_flags

_REMEMBER_ABOVE_BYTES = 32 * 2**20


def signature(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does, and costs no read."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def files_of(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(p for p in path.rglob("*") if p.is_file() and "__pycache__" not in p.parts)


def _content(path: Path) -> str:
    """Large files are read once: every dry run needs their digest."""
    if not os.access(path, os.R_OK):  # some sites install programs that can be run but not read
        return digest(signature(path)[:2])
    if path.stat().st_size < _REMEMBER_ABOVE_BYTES:
        return file_digest(path)
    memo = cache_folder("digests") / digest([str(path.resolve()), signature(path)])
    if not memo.exists():
        write_text(memo, file_digest(path))
    return memo.read_text()


class Fingerprints:
    """Fingerprints at one moment: each file and each MPI is examined once."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._input = cache(self._input_digest)
        self._mpi = cache(self._mpi_identity)
        self._toolchain = cache(lambda: [compiler_version(c_compiler()), tuned_flags()])

    def of(self, case: Case, node_type: str, generation: int) -> str:
        """`generation` counts how often the case was to be measured again."""
        # A benchmark is the same wherever its Python is installed.
        command = [case.argv[1:], self._toolchain()] if case.builtin else [case.argv]
        inputs = [self._input(path) for path in case.inputs]
        mpi = self._mpi(case.mpi) if case.mpi else None
        return digest([case.case_id, command, case.env, inputs, mpi, node_type, generation])

    def _input_digest(self, path: Path) -> str:
        try:
            return digest([(str(f.relative_to(path)), _content(f)) for f in files_of(path)])
        except OSError as error:
            raise BadInput(f"{error.filename}: {error.strerror}") from None

    def _mpi_identity(self, name: str) -> list[str]:
        program, *arguments = self._site.launcher(name)
        return [str(identify(program)), *arguments]
