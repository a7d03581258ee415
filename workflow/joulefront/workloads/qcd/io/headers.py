"""What the header of a MILC, NERSC or ILDG file says about the links that follow it."""

import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from joulefront.errors import BadInput, naming_file
from joulefront.workloads.qcd.io import lime
from joulefront.workloads.qcd.lattice import Extents, check_extents, lattice_name

_LONGEST_HEADER = 2**16
_MILC_MAGIC = 20103
_MILC_FIELDS = "i4i64xi2I"  # magic, extents, time stamp, site order, two checksums
_NERSC_ROWS = {"4D_SU3_GAUGE": 2, "4D_SU3_GAUGE_3X3": 3}
_NERSC_REALS = {
    "IEEE32": (">", 4),
    "IEEE32BIG": (">", 4),
    "IEEE32LITTLE": ("<", 4),
    "IEEE64": (">", 8),
    "IEEE64BIG": (">", 8),
    "IEEE64LITTLE": ("<", 8),
}


@dataclass(frozen=True)
class Header:
    """The links lie at `offset`, as [t][z][y][x][mu][row][column][re, im]."""

    path: Path
    format: Literal["MILC", "NERSC", "ILDG"]
    lattice: Extents
    offset: int
    byte_order: str
    real_bytes: int
    rows: int
    checksum: tuple[int, ...]  # empty where the file has none
    plaquette: float | None = None
    facts: tuple[tuple[str, str], ...] = ()  # the lines of a NERSC header, in upper case
    lattice_is_assumed: bool = False

    @property
    def site_bytes(self) -> int:
        return 4 * self.rows * 6 * self.real_bytes


def read_header(path: Path, lattice: Extents | None = None) -> Header:
    """Refuses a file whose size is not what its header implies, so nothing absurd is allocated.

    `lattice` serves only for a file that names none.
    """
    with naming_file(path):
        if path.exists() and not path.is_file():
            raise BadInput(f"{path}: not a regular file")
        with path.open("rb") as file:
            start, size = file.read(_LONGEST_HEADER), path.stat().st_size
            if start.startswith(lime.MAGIC):
                return _parse_ildg(path, lime.read_records(path, file, size), lattice)
    header = _parse(path, start)
    claim = f"the header's lattice {lattice_name(header.lattice)}"
    check_extents(header.lattice, f"{path}: {claim}")
    needed = header.offset + math.prod(header.lattice) * header.site_bytes
    if size != needed:
        fault = "truncated" if size < needed else "too long"
        raise BadInput(f"{path}: {fault}: {size:,} bytes, where {claim} takes {needed:,}")
    return header


def _parse(path: Path, start: bytes) -> Header:
    for order in "<>":
        if start.startswith(struct.pack(f"{order}i", _MILC_MAGIC)):
            return _parse_milc(path, start, order)
    if re.match(rb"(\xef\xbb\xbf)?\s*BEGIN_HEADER", start):
        return _parse_nersc(path, start)
    if start.startswith(b"\x1f\x8b"):
        raise BadInput(f"{path}: compressed with gzip; unpack it first")
    raise BadInput(f"{path}: {'not a MILC, NERSC or ILDG gauge file' if start else 'empty'}")


def _parse_milc(path: Path, start: bytes, order: str) -> Header:
    fields = struct.Struct(order + _MILC_FIELDS)
    if len(start) < fields.size:
        raise BadInput(f"{path}: truncated inside its MILC header")
    _, *lattice, site_order, sum29, sum31 = fields.unpack_from(start)
    if site_order:
        raise BadInput(f"{path}: a MILC checkpoint, in its ranks' order; save it with save_serial")
    return Header(path, "MILC", tuple(lattice), fields.size, order, 4, 3, (sum29, sum31))


def _parse_nersc(path: Path, start: bytes) -> Header:
    end = re.search(rb"END_HEADER[ \t\r]*\n", start)
    if not end:
        raise BadInput(f"{path}: truncated or corrupt: the NERSC header has no END_HEADER line")
    lines = (line.partition("=") for line in start[: end.start()].decode("latin-1").splitlines())
    fields = {key.strip().upper(): value.strip().upper() for key, _, value in lines}

    def field(key: str, pattern: str, expected: str) -> str:
        if key not in fields:
            raise BadInput(f"{path}: the NERSC header has no {key}")
        if not re.fullmatch(pattern, fields[key]):
            raise BadInput(f"{path}: the NERSC header's {key} is {fields[key]!r}, not {expected}")
        return fields[key]

    fields.setdefault("FLOATING_POINT", "IEEE32")  # the oldest files leave it out
    reals = field("FLOATING_POINT", "|".join(_NERSC_REALS), f"one of {', '.join(_NERSC_REALS)}")
    rows = field("DATATYPE", "|".join(_NERSC_ROWS), " or ".join(_NERSC_ROWS))
    lattice = [int(field(f"DIMENSION_{n}", "[0-9]{1,18}", "an extent")) for n in range(1, 5)]
    checksum = int(field("CHECKSUM", "(0X)?[0-9A-F]{1,8}", "a 32-bit hexadecimal number"), 16)
    plaquette = None
    if "PLAQUETTE" in fields:
        plaquette = float(field("PLAQUETTE", r"[-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d+)?", "a number"))
    order, real_bytes = _NERSC_REALS[reals]
    return Header(
        path,
        "NERSC",
        tuple(lattice),
        end.end(),
        order,
        real_bytes,
        _NERSC_ROWS[rows],
        (checksum,),
        plaquette,
        tuple(fields.items()),
    )


def _parse_ildg(path: Path, records: dict[str, lime.LimeRecord], lattice: Extents | None) -> Header:
    def element(record: str, name: str, pattern: str) -> str:
        if not (found := re.search(rf"<{name}>\s*({pattern})\s*</", records[record].start)):
            raise BadInput(f"{path}: its record {record} has no valid <{name}>")
        return found[1]

    if not (data := records.get(lime.LINKS)):
        raise BadInput(f"{path}: truncated, or no gauge field: it has no record {lime.LINKS}")
    checksum: tuple[int, ...] = ()
    if "scidac-checksum" in records:
        sums = (element("scidac-checksum", name, "[0-9a-fA-F]{1,8}") for name in ("suma", "sumb"))
        checksum = tuple(int(text, 16) for text in sums)
    elif "scidac-private-record-xml" in records:
        raise BadInput(f"{path}: truncated: a SciDAC file, but with no record scidac-checksum")

    sizes = {real_bytes: data.length / (72 * real_bytes) for real_bytes in (4, 8)}  # in sites
    is_assumed = False
    if "ildg-format" in records:
        element("ildg-format", "field", "su3gauge")
        real_bytes = int(element("ildg-format", "precision", "32|64")) // 8
        sizes = {real_bytes: sizes[real_bytes]}
        lattice = tuple(int(element("ildg-format", f"l{mu}", "[0-9]{1,18}")) for mu in "xyzt")
    elif not lattice:
        sides = [side for sites in sizes.values() if (side := round(sites**0.25)) ** 4 == sites]
        if not sides:
            raise BadInput(f"{path}: it has no record ildg-format, so give its lattice")
        lattice, is_assumed = (sides[0],) * 4, True
    claim = f"the lattice {lattice_name(lattice)}"
    check_extents(lattice, f"{path}: {claim}")
    for real_bytes, sites in sizes.items():
        if sites == math.prod(lattice):
            layout = data.offset, ">", real_bytes, 3
            return Header(path, "ILDG", lattice, *layout, checksum, lattice_is_assumed=is_assumed)
    raise BadInput(f"{path}: its {data.length:,} bytes of links do not fit {claim}")
