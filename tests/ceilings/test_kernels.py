import ctypes
import itertools
import platform
import re
from pathlib import Path

import numpy as np
import pytest

from joulefront.workloads.ceilings import bandwidth, fma
from support import run, tool

SOURCES = Path(bandwidth.__file__).parent


def arrays_of(streams):
    """The kernel's memory as [thread, array, element]."""
    layout = streams.arrays
    memory = (ctypes.c_double * (layout.threads * layout.stride)).from_address(layout.memory)
    blocks = np.frombuffer(memory).reshape(layout.threads, -1)
    return blocks[:, : 3 * layout.length].reshape(layout.threads, 3, -1)


@pytest.fixture(params=["native", "baseline"])
def target(request, monkeypatch):
    """This CPU's vectors, and the narrowest of its architecture."""
    if request.param == "baseline":
        monkeypatch.setenv("JOULEFRONT_CFLAGS", "")


@pytest.mark.parametrize("threads", [1, 3])
def test_every_variant_agrees_with_numpy(target, threads):
    streams = bandwidth.Streams(threads, 2**21)
    a, b, c = arrays_of(streams).swapaxes(0, 1)
    assert streams.size_bytes == a.nbytes + b.nbytes + c.nbytes
    for scale, variant in enumerate(bandwidth.TRIADS, 1):
        streams.triad_gbs(variant)
        assert np.array_equal(a, b + scale * c), variant
    for variant in bandwidth.READS:
        assert streams._sum(3, variant) == (a + b + c).sum(), variant
        streams.read_gbs(variant)
    assert streams.verified


@pytest.mark.parametrize("kernel", ["read_gbs", "triad_gbs"])
def test_one_wrong_element_is_noticed(kernel):
    streams = bandwidth.Streams(2, 2**21)
    arrays_of(streams)[-1, -1, -1] += 1
    getattr(streams, kernel)(bandwidth.Walk(streams=4))
    assert not streams.verified


def test_the_best_pass_of_the_best_variant_is_reported():
    clock = itertools.count()
    rate, variant = bandwidth.best_pass(
        lambda variant: 100 * (variant.streams == 4) + next(clock), bandwidth.READS, seconds=0
    )
    assert variant.streams == 4
    assert rate >= 100 + len(bandwidth.READS)  # from a repeat, not from the trial


@pytest.mark.parametrize("precision", fma.REAL_BYTES)
def test_the_fma_check_notices_one_missing_step(target, precision, monkeypatch):
    chains = fma.Chains(2)
    assert chains.gflops(precision) > 0
    assert chains.verified
    whole = chains._kernels.fma_pass

    def short(threads, size, rate, steps, *rest):
        return whole(threads, size, rate, steps - 1, *rest)

    monkeypatch.setattr(chains._kernels, "fma_pass", short)
    chains.gflops(precision)
    assert not chains.verified


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "flag", "multiply_add", "store"),
    [
        ("x86_64", "-march=haswell", r"vfmadd\d+pd\s.*ymm", "vmovntpd"),
        ("x86_64", "-march=skylake-avx512", r"vfmadd\d+pd\s.*zmm", "vmovntpd"),
        ("aarch64", "-march=armv8-a", r"fmla\s.*\.2d", "stnp"),
    ],
)
def test_each_target_gets_its_instructions(architecture, flag, multiply_add, store):
    compiler = tool(
        "gcc" if architecture == platform.machine() else f"{architecture}-linux-gnu-gcc"
    )
    options = ["-O3", "-fopenmp", "-Wall", "-Wextra", "-Werror", flag, "-S", "-o", "-"]
    for name, instruction in (("fma.c", multiply_add), ("bandwidth.c", store)):
        done = run(compiler, *options, SOURCES / name)
        assert re.search(instruction, done.stdout), done.stderr
