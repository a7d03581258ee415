"""The device interface. The GPU script runs these on a real GPU too."""

import numpy as np
import pytest

from device.samples import SAMPLES, sums_right
from joulefront.native.build import BuildError
from joulefront.native.gpu.device import OutOfDeviceMemory
from joulefront.native.gpu.kernel import blocks_for
from joulefront.native.gpu.source import Source

AFFINE = np.dtype([("shift", np.int32), ("scale", np.float64)], align=True)


@pytest.mark.parametrize(("real", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_python_numbers_arrive_as_the_kernels_types(device, real, dtype):
    x = np.arange(1000, dtype=dtype)
    y = device.zeros(1000, dtype)
    launch = device.load(SAMPLES)[f"axpy<{real}>"].bind(
        blocks_for(1000, 128), 128, 1000, 1.5, device.upload(x), y
    )
    launch()
    launch()
    assert np.array_equal(device.download(y), 3 * x)


def test_structures_views_and_null_pointers(device):
    transform = device.load(SAMPLES)["transform"]
    z = device.upload(np.full((3, 4), 1 + 2j))
    transform(1, 4, np.array((3, 0.5), AFFINE), z[1], None)
    transform(1, 4, np.array((0, 1), AFFINE), z[-1:], device.upload(np.arange(16, dtype="f4")))
    expected = np.array([[1] * 4, [3.5] * 4, [4, 8, 12, 16]]) + 2j
    assert np.array_equal(device.download(z), expected)


def test_every_thread_of_three_dimensions_runs_once(device):
    places = device.zeros(24 * 105, np.int32)
    device.load(SAMPLES)["where"]((2, 3, 4), (7, 5, 3), places)
    assert np.array_equal(device.download(places), np.arange(len(places)))


def test_shuffles(device):
    out = device.empty((5, 64), np.int32)
    device.load(SAMPLES)["shuffles"](1, 64, out)
    i = np.arange(64)
    down, up = np.where(i % 16 < 13, i + 3, i), np.where(i % 32 >= 2, i - 2, i)
    assert np.array_equal(device.download(out), [i // 8 * 8 + 3, down, up, i ^ 5, i ^ 1])


def test_a_reduction(device):
    assert sums_right(device, "none")


def test_an_event_orders_two_streams(device):
    side = device.new_stream(urgent=True)
    x, y = device.upload(np.ones(64)), device.upload(np.zeros(64))
    host = device.pinned(64, np.float64)
    device.load(SAMPLES)["axpy<double>"](1, 64, 64, 2, x, y)
    side.wait_event(device.stream.record())
    device.copy(host, y, side)
    side.record().synchronize()
    assert (host == 2).all()


def test_bad_launches_are_refused(device):
    kernels = device.load(SAMPLES)
    axpy, transform = kernels["axpy<float>"], kernels["transform"]
    x, z, how = device.zeros(9, np.float32), device.zeros(2, np.complex128), np.zeros((), AFFINE)
    for kernel, launch, message in [
        (axpy, (1, 8, 8, 1.0, x), "takes 4 arguments, not 3"),
        (axpy, (1, 8, 8.0, 1.0, x, x), "argument 1: expected one value of int32"),
        (axpy, (1, 8, np.int64(2**31), 1.0, x, x), "does not fit in int32"),
        (axpy, (1, 8, 8, x, x, x), "argument 2: expected one value of float32"),
        (axpy, (1, 8, 8, 1.0, z, x), "argument 3: expected a device array of float32"),
        (axpy, (1, 8, 8, 1.0, np.zeros(8, np.float32), x), "got ndarray"),
        (axpy, (0, 8, 8, 1.0, x, x), r"grid \(0,\)"),
        (axpy, ((1, 65536), 8, 8, 1.0, x, x), "grid"),
        (axpy, (1, (64, 32), 8, 1.0, x, x), "exceeds 1024 threads"),
        (transform, (1, 2, np.zeros(3, np.int32), z, None), "expected 16 bytes"),
        (transform, (1, 2, how, device.zeros(2, np.complex64), None), "array of float64"),
        (transform, (1, 2, how, z, x), "16 bytes apiece"),
        (transform, (1, 2, how, z, x[1:]), "does not start at a multiple of 16"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            kernel(*launch)


def test_bad_copies_are_refused(device):
    x = device.zeros(8, np.float32)
    for host in (np.zeros(8), np.zeros(9, np.float32), np.zeros(16, np.float32)[::2]):
        with pytest.raises(TypeError):
            device.copy(x, host)
    with pytest.raises(IndexError):
        x[::2]


def test_too_little_memory(device):
    with pytest.raises(OutOfDeviceMemory, match=r"needs 8,388,608 MiB.* MiB free\. Use a smaller"):
        device.empty(2**40, np.float64)
    with pytest.raises(OutOfDeviceMemory, match=r"the lattice needs .* Use more ranks"):
        device.require(2**50, "the lattice", "Use more ranks")
    assert not device.download(device.zeros(4, np.int32)).any()


def test_a_compile_error_names_the_header_and_its_line(device, tmp_path):
    (tmp_path / "main.cu").write_text('#include "inner.h"\n__global__ void k(int *x) { *x = 1; }\n')
    (tmp_path / "inner.h").write_text("\n\ntypedef UNKNOWN real;\n")
    with pytest.raises(BuildError, match=r"inner\.h[:(]3"):
        device.load(Source(tmp_path / "main.cu", ("k",)))
