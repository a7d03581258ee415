"""Each benchmark is four files.

NAME.py  its sizes, its inputs, its oracle, and the host's side of the CUDA versions
NAME.h   the arithmetic of one element, which all versions share
NAME.cu  the CUDA kernels
NAME.c   the OpenACC versions

What belongs to one version only has a name that ends in `_plain` or `_optimised`.
"""
