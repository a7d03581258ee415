"""The CPU back end: C kernels with vectors across sites, OpenMP threads and MPI halos.

The halos of D travel while the interior is computed, but those of forces and smearing do not. A
block with too few factors of two runs on narrower vectors: an extent of 4 or 12 gives two lanes, 8
gives four, and 6 only one. The tests run the vector widths of AVX-512, AVX2 and NEON, and
compile for all three.
"""
