"""Write links as a NERSC or an ILDG file, in double precision. Each rank writes its own block."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from joulefront.errors import JoulefrontError, naming_file
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.io import lime
from joulefront.workloads.qcd.io.checksums import Words, checksum, combined
from joulefront.workloads.qcd.lattice import Extents
from joulefront.workloads.ranks import on_every_rank

_SITE_BYTES = 4 * 18 * 8
_ILDG_SUFFIXES = (".ildg", ".lime")


def _nersc(lattice: Extents, sums: tuple[int, ...], facts: Mapping[str, object]) -> bytes:
    fields = {
        "HDR_VERSION": "1.0",
        "DATATYPE": "4D_SU3_GAUGE_3x3",
        "STORAGE_FORMAT": "1.0",
        **{f"DIMENSION_{n}": extent for n, extent in enumerate(lattice, 1)},
        **{f"BOUNDARY_{n}": "PERIODIC" for n in range(1, 5)},
        "CHECKSUM": f"{sums[0]:08x}",
        "FLOATING_POINT": "IEEE64BIG",
        "CREATOR": "joulefront",
        **{name.upper(): value for name, value in facts.items()},
    }
    lines = [f"{name} = {value}" for name, value in fields.items()]
    return "\n".join(["BEGIN_HEADER", *lines, "END_HEADER", ""]).encode()


def _xml(tag: str, children: Mapping[str, object], attributes: str = "") -> str:
    inner = "".join(f"<{name}>{value}</{name}>" for name, value in children.items())
    return f"<{tag}{attributes}>{inner}</{tag}>"


def _ildg(lattice: Extents, facts: Mapping[str, object]) -> bytes:
    """With the records that SciDAC's QIO library expects."""
    dims = " ".join(map(str, lattice))
    file = {"version": "1.1", "spacetime": 4, "dims": dims, "volfmt": 0}
    record = {"version": "1.1", "date": "unknown", "recordtype": 0}
    record |= {"datatype": "QDP_D3_ColorMatrix", "precision": "D", "colors": 3, "spins": 1}
    record |= {"typesize": _SITE_BYTES // 4, "datacount": 4}
    form = {"version": "1.0", "field": "su3gauge", "precision": 64}
    form |= dict(zip(("lx", "ly", "lz", "lt"), lattice, strict=True))
    space = ' xmlns="http://www.lqcd.org/ildg"'
    records = [
        lime.xml_record("scidac-private-file-xml", _xml("scidacFile", file), lime.FIRST),
        lime.xml_record("scidac-file-xml", _xml("info", {"creator": "joulefront"}), lime.LAST),
        lime.xml_record("scidac-private-record-xml", _xml("scidacRecord", record), lime.FIRST),
        lime.xml_record("scidac-record-xml", _xml("info", facts)),
        lime.xml_record("ildg-format", _xml("ildgFormat", form, space)),
        lime.record_header(lime.LINKS, math.prod(lattice) * _SITE_BYTES),
    ]
    return b"".join(records)


def _scidac_checksum(sums: tuple[int, ...]) -> bytes:
    stated = {"version": "1.0", "suma": f"{sums[0]:x}", "sumb": f"{sums[1]:x}"}
    return lime.xml_record("scidac-checksum", _xml("scidacChecksum", stated), lime.LAST)


def _time_slices(domain: Domain, links: Natural) -> Iterator[tuple[Words, Indices]]:
    for matrices, sites in zip(
        domain.inner(links), domain.inner(domain.site_numbers()), strict=True
    ):
        yield matrices.astype(">c16").view(">u4").reshape(sites.size, -1), sites.ravel()


def write_links(path: Path, domain: Domain, links: Natural, facts: Mapping[str, object]) -> None:
    """ILDG if the name ends in .ildg or .lime, else NERSC, with `facts` in the header.

    The file takes its name only once it is whole and on the disk. Every rank must call this.
    """
    ranks, lattice = domain.ranks, domain.block.lattice
    form = "ILDG" if path.suffix.lower() in _ILDG_SUFFIXES else "NERSC"
    ours = combined(form, (checksum(form, *piece) for piece in _time_slices(domain, links)))
    sums = combined(form, ranks.allgather(ours))
    head = ranks.bcast(_nersc(lattice, sums, facts) if form == "NERSC" else _ildg(lattice, facts))
    # The next write reuses the name, so a killed one leaves no litter for long.
    scratch = path.with_name(f".{path.name}.part")

    def begin() -> None:
        with scratch.open("wb") as file:
            file.write(head)
            if form == "ILDG":
                file.seek(len(head) + math.prod(lattice) * _SITE_BYTES)
                file.write(_scidac_checksum(sums))

    def write_block() -> None:
        with scratch.open("r+b") as file:
            for words, sites in _time_slices(domain, links):
                starts = np.flatnonzero(np.diff(sites, prepend=-2) != 1)
                for site, run in zip(sites[starts], np.split(words, starts[1:]), strict=True):
                    file.seek(len(head) + int(site) * _SITE_BYTES)
                    file.write(run.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def attempt(step: Callable[[], object], wanted: bool) -> None:
        if wanted:
            with naming_file(f"{path} cannot be written", JoulefrontError):
                step()

    try:
        on_every_rank(ranks, lambda: attempt(begin, ranks.rank == 0))
        on_every_rank(ranks, lambda: attempt(write_block, True))
        on_every_rank(ranks, lambda: attempt(lambda: scratch.replace(path), ranks.rank == 0))
    except JoulefrontError:
        with suppress(OSError):  # it may be what has filled the disk
            scratch.unlink()
        raise
