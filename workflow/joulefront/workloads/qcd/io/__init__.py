"""Gauge files: their headers, checksums and links.

Reference: formats, Gauge files

NERSC files (with two or three rows), ILDG files (with one field) and MILC files (in natural site
order) are read, and their links are reunitarised. A file is refused if its size, checksum or stated
plaquette is wrong, or if a link is more than 1e-4 from SU(3). NERSC and ILDG files are written in
double precision. All ranks must see the same file system.
"""
