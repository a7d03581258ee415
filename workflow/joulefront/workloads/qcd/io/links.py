"""Read the links of a gauge file. Each rank reads and checks its own block only."""

from collections.abc import Iterator

import numpy as np

from joulefront.errors import BadInput, naming_file
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.io.checksums import Words, checksum, combined
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.lattice import Sublattice
from joulefront.workloads.qcd.twin import reunitarised
from joulefront.workloads.ranks import on_every_rank

# Doubles may have been through single precision, where links are off by about 1e-6.
_UNITARITY_TOLERANCE = 1e-4
_PLAQUETTE_TOLERANCE = 1e-5  # headers are written with as few as six digits
_PIECE_SITES = 2048


def _pieces(
    header: Header, block: Sublattice
) -> Iterator[tuple[tuple[int, slice], Indices, Words]]:
    """A few xy planes at a time: their (t, z) in the block, sites in the file, and words."""
    nx, ny, nz, _ = header.lattice
    (x0, y0, z0, t0), (lx, ly, lz, lt) = block.origin, block.extents
    planes = max(1, _PIECE_SITES // (lx * ly))
    word, rows_bytes = np.dtype(f"{header.byte_order}u4"), ly * nx * header.site_bytes
    with naming_file(header.path), header.path.open("rb") as file:
        for t, first in np.ndindex(lt, -(-lz // planes)):
            zs = np.arange(first * planes, min((first + 1) * planes, lz))
            starts = (((t0 + t) * nz + z0 + zs) * ny + y0) * nx
            data = bytearray()
            for start in starts.tolist():
                file.seek(header.offset + start * header.site_bytes)
                data += file.read(rows_bytes)
            if len(data) < len(zs) * rows_bytes:
                raise BadInput(f"{header.path}: truncated while it was being read")
            words = np.frombuffer(data, word).reshape(len(zs), ly, nx, -1)[:, :, x0 : x0 + lx]
            sites = starts[:, None, None] + np.arange(ly)[:, None] * nx + x0 + np.arange(lx)
            yield (t, slice(zs[0], zs[-1] + 1)), sites, np.ascontiguousarray(words)


def _scan(
    header: Header, block: Sublattice, into: Natural | None, as_stored: bool = False
) -> tuple[tuple[int, ...], str]:
    """The block's part of the checksum, and a complaint about its first link outside SU(3)."""
    sums, complaint = [], ""
    for place, sites, words in _pieces(header, block):
        sums.append(checksum(header.format, words.reshape(sites.size, -1), sites.ravel()))
        with np.errstate(all="ignore"):  # corrupt bytes can be any number
            stored = words.view(f"{header.byte_order}c{2 * header.real_bytes}")
            rows = stored.astype(np.complex128).reshape(*sites.shape, 4, header.rows, 3)
            links = reunitarised(rows)
            errors = abs((links[..., : header.rows, :] - rows).view(np.float64))
        if not complaint and not errors.max() <= _UNITARITY_TOLERANCE:
            *at, mu, _, _ = np.argwhere(~(errors <= _UNITARITY_TOLERANCE))[0]
            site = np.unravel_index(sites[tuple(at)], header.lattice, order="F")
            complaint = f"the {'xyzt'[mu]} link at (x, y, z, t) = {tuple(map(int, site))}"
        if into is not None:
            if as_stored:
                links[..., : header.rows, :] = rows
            into[place] = links
    return combined(header.format, sums), complaint


def _check_scans(header: Header, scans: list[tuple[tuple[int, ...], str]]) -> None:
    found = combined(header.format, (sums for sums, _ in scans))
    if header.checksum and found != header.checksum:
        ours, stated = (" ".join(f"{n:08x}" for n in sums) for sums in (found, header.checksum))
        raise BadInput(
            f"{header.path}: corrupt: the links' checksum is {ours}, but the header says {stated}"
        )
    for _, complaint in scans:
        if complaint:
            raise BadInput(f"{header.path}: {complaint} is not unitary with determinant 1")


def check_links(header: Header) -> None:
    """Checksum and unitarity of the whole file, in little memory."""
    _check_scans(header, [_scan(header, Sublattice(header.lattice), None)])


def read_links(header: Header, domain: Domain, as_stored: bool = False) -> Natural:
    """Checked, with the margins filled, and by default reunitarised. Every rank must call it."""
    links = domain.zeros(4, 3, 3)
    inner = domain.inner(links)
    scan = on_every_rank(domain.ranks, lambda: _scan(header, domain.block, inner, as_stored))
    _check_scans(header, domain.ranks.allgather(scan))
    return domain.fill_margins(links)


def check_plaquette(header: Header, found: float) -> None:
    if header.plaquette is not None and abs(found - header.plaquette) > _PLAQUETTE_TOLERANCE:
        raise BadInput(
            f"{header.path}: the links' plaquette is {found:.8f}, but the header says "
            f"{header.plaquette:.8f}: its DIMENSION or PLAQUETTE lines are wrong"
        )
