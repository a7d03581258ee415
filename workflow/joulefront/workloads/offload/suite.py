"""The names in the suite. A study's config reads them, so this module imports no NumPy."""

import argparse
from dataclasses import dataclass

from joulefront.errors import BadInput, suggestion
from joulefront.units import parse_duration

# Ten well-known algorithms with 19 kernels between them, and the staggered Dirac operator.
TEN = ("backprop", "bfs", "cfd", "hotspot", "lavamd", "lud", "nn", "nw", "pathfinder", "srad")
NAMES = (*TEN, "dslash")
SIZES = ("tiny", "small", "medium", "large")
CUDA, OPENACC = MODELS = ("cuda", "openacc")
PLAIN, OPTIMISED = VERSIONS = ("plain", "optimised")
DEVICES = ("auto", "gpu", "cpu")
MODEL_NAMES = {CUDA: "CUDA", OPENACC: "OpenACC"}
TRANSFER_OPTIMISATIONS = {CUDA: ("pinned memory",), OPENACC: ("data region",)}
ONLY_COMPILED = "compiles for sm_80 and sm_90, but was not run"

DEFAULT_SIZE = "medium"
_LONGEST_S = 3600


@dataclass(frozen=True)
class Variant:
    name: str
    model: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}, {self.version} {MODEL_NAMES[self.model]}"


def benchmark_name(text: str) -> str:
    if text.lower() not in NAMES:
        raise argparse.ArgumentTypeError(f"unknown benchmark '{text}'; {suggestion(text, NAMES)}")
    return text.lower()


def duration_s(text: str) -> float:
    if (seconds := parse_duration(text)) > _LONGEST_S:
        raise BadInput(f"duration: '{text}' is more than an hour for each version")
    return seconds
