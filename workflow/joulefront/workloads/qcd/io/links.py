"""Read the links of a gauge file. Each rank reads and checks its own block only."""

import operator
from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from joulefront.errors import BadInput
from joulefront.workloads.qcd.domain import Domain, Indices, Natural
from joulefront.workloads.qcd.gauge import plaquette
from joulefront.workloads.qcd.io.headers import Header
from joulefront.workloads.qcd.lattice import Block
from joulefront.workloads.qcd.twin import reunitarised
from joulefront.workloads.ranks import on_every_rank

# Doubles may have been through single precision, where links are off by about 1e-6.
_UNITARITY_TOLERANCE = 1e-4
_PLAQUETTE_TOLERANCE = 1e-5  # headers are written with as few as six digits
_MILC_PERIODS = (29, 31)
_PIECE_SITES = 2048

Words = NDArray[np.uint32]


def _milc_sum(words: Words, sites: Indices, period: int) -> int:
    """The XOR of the file's word i, rotated left by i mod `period`."""
    count = words.shape[1]
    # Sites that are `period` apart have the same rotations, so they are folded first.
    phases = sites % period
    folded = np.array([np.bitwise_xor.reduce(words[phases == k]) for k in range(period)], np.uint64)
    shifted = folded << (np.arange(period * count, dtype=np.uint64) % period).reshape(period, count)
    whole = int(np.bitwise_xor.reduce(shifted, axis=None))
    return whole >> 32 ^ whole % 2**32


def _checksum(header: Header, words: Words, sites: Indices) -> tuple[int, ...]:
    if header.format == "MILC":
        return tuple(_milc_sum(words, sites, period) for period in _MILC_PERIODS)
    return (int(words.sum(dtype=np.uint32)),)


def _combined(header: Header, parts: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    combine = operator.xor if header.format == "MILC" else operator.add
    return tuple(reduce(combine, sums) % 2**32 for sums in zip(*parts, strict=True))


def _pieces(header: Header, block: Block) -> Iterator[tuple[tuple[int, slice], Indices, Words]]:
    """A few xy planes at a time: their (t, z) in the block, sites in the file, and words."""
    nx, ny, nz, _ = header.lattice
    (x0, y0, z0, t0), (lx, ly, lz, lt) = block.origin, block.extents
    planes = max(1, _PIECE_SITES // (lx * ly))
    word, rows_bytes = np.dtype(f"{header.byte_order}u4"), ly * nx * header.site_bytes
    try:
        with header.path.open("rb") as file:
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
    except OSError as error:
        raise BadInput(f"{header.path}: {(error.strerror or str(error)).lower()}") from None


def _scan(header: Header, block: Block, into: Natural | None) -> tuple[tuple[int, ...], str]:
    """The block's part of the checksum, and a complaint about its first link outside SU(3)."""
    sums, complaint = [], ""
    for place, sites, words in _pieces(header, block):
        sums.append(_checksum(header, words.reshape(sites.size, -1), sites.ravel()))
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
            into[place] = links
    return _combined(header, sums), complaint


def _judge(header: Header, scans: list[tuple[tuple[int, ...], str]]) -> None:
    found = _combined(header, (sums for sums, _ in scans))
    if found != header.checksum:
        ours, stated = (" ".join(f"{n:08x}" for n in sums) for sums in (found, header.checksum))
        raise BadInput(
            f"{header.path}: corrupt: the links' checksum is {ours}, but the header says {stated}"
        )
    for _, complaint in scans:
        if complaint:
            raise BadInput(f"{header.path}: {complaint} is not unitary with determinant 1")


def check_links(header: Header) -> None:
    """Checksum and unitarity of the whole file, in little memory."""
    _judge(header, [_scan(header, Block(header.lattice), None)])


def read_links(header: Header, domain: Domain) -> Natural:
    """Checked and reunitarised, with the margins filled. Every rank must call it."""
    links = domain.zeros(4, 3, 3)
    scan = on_every_rank(domain.ranks, lambda: _scan(header, domain.block, domain.inner(links)))
    _judge(header, domain.ranks.allgather(scan))
    domain.fill_margins(links)
    if header.plaquette is not None:
        found = plaquette(domain, links)
        if abs(found - header.plaquette) > _PLAQUETTE_TOLERANCE:
            raise BadInput(
                f"{header.path}: the links' plaquette is {found:.8f}, but the header says "
                f"{header.plaquette:.8f}: its DIMENSION or PLAQUETTE lines are wrong"
            )
    return links
