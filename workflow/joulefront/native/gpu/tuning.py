"""Launch shapes, tuned once for each model of GPU and cached."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from joulefront.files import cache_folder, digest, write_text
from joulefront.native.gpu.array import DeviceArray
from joulefront.native.gpu.device import Device
from joulefront.native.gpu.kernel import Kernel

Shape = TypeVar("Shape")

_TRIAL_S = 0.005
_ROUNDS = 2  # in the first, the clocks may still be rising


def block_sizes(kernel: Kernel) -> list[int]:
    return [size for size in (128, 256, 64, 512, 32, 1024) if size <= kernel.most_threads]


def tuned(
    device: Device,
    kernel: Kernel,
    problem: object,
    shapes: Sequence[Shape],
    launch: Callable[[Shape], object],
    changes: Sequence[DeviceArray] = (),
) -> Shape:
    """The shape for which `launch` is fastest. `problem` and `shapes` are what JSON can hold.

    Arrays that a launch `changes` are as before afterwards. Ranks tune apart, so `launch` must not
    communicate. The emulator has no times and takes the first shape.
    """
    if device.emulated:
        return shapes[0]
    gpu = [device.name, device.multiprocessors, device.compiler]
    path = cache_folder("tuning") / digest([gpu, kernel.digest, kernel.name, problem, shapes])
    with suppress(OSError, ValueError, IndexError):
        return shapes[int(path.read_text())]
    device.synchronize()
    saved = [device.download(array) for array in changes]
    trials = [
        (device.best_time_s(lambda: launch(shape), _TRIAL_S), index)  # noqa: B023 (called at once)
        for _ in range(_ROUNDS)
        for index, shape in enumerate(shapes)
    ]
    for array, before in zip(changes, saved, strict=True):
        device.copy(array, before)
    device.synchronize()
    _, fastest = min(trials)
    write_text(path, str(fastest))
    return shapes[fastest]
