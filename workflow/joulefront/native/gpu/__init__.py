"""A thin interface to one NVIDIA GPU, over CuPy.

joulefront.workloads.gpu adds ranks and results. A small benchmark looks like this:

    SOURCE = Source(Path(__file__).with_name("blas.cu"), ("axpy<float>",), defines={"RHS": 4})

    device = rank_device(ranks)  # or Device()
    axpy = device.load(SOURCE)["axpy<float>"]
    x, y = device.upload(host), device.zeros(n, np.float32)

    def launch(threads):
        axpy(blocks_for(n, threads), threads, n, 2.0, x, y)

    threads = tuned(device, axpy, n, block_sizes(axpy), launch, changes=[y])
    seconds = device.time_s(lambda: launch(threads))
    return device_result(device, verified, {"time_s": (seconds, "s")}, details={})

Memory is not pooled, and slices of an array are views. `upload` and `download` wait, whereas `copy`
only queues. `time_s` and `best_time_s` use CUDA events, and `clock` reads the host's clock once the
GPU is idle. mpi4py waits for no stream, so synchronise before you send, and go through `pinned`
memory unless `mpi_takes_device_memory()`.

Every launch is checked against the kernel's parameters: their count, types, range, element size and
alignment. In a loop, `kernel.bind(...)` makes that check only once. `None` is a null pointer, and a
structure goes by value as a NumPy record. A pointer to a structure is checked by its member `x` or
`re` if it has one, and otherwise only by its size.

Kernels may be templates, and need no `extern "C"`. `#include "file.h"` is resolved beside the
including file. A header can be shared with C, since `restrict` works and a function without
`__device__` is a device function. NVRTC has no system headers, so put those under
`#ifndef __CUDACC__`. tests/device/emulator.py tells how to test a kernel without a GPU.
"""
