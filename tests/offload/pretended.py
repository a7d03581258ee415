"""Real answers with made-up GPU times: each CUDA kernel takes 1 ms a pass, and OpenACC's 4 ms.

As a program, it is the benchmark with those times.
"""

import sys
from dataclasses import replace

from joulefront.workloads.offload import cuda, openacc
from joulefront.workloads.offload.__main__ import main
from joulefront.workloads.offload.tally import CallCount, Tally


def _on_gpu(real, kernel_s):
    def run(*arguments, **options):
        done = real(*arguments, **dict.fromkeys(options, False))
        kernels = {name: CallCount(2, 0, 2 * kernel_s) for name in done.tally.kernels}
        passes, copies = CallCount(2, 0, 40 * kernel_s), CallCount(2, 8, 0.01)
        return replace(
            done, tally=Tally(passes, copies, copies, CallCount(1), kernels), device="gpu"
        )

    return run


def pretend(patch):
    patch(cuda, "run", _on_gpu(cuda.run, 0.001))
    patch(openacc, "run", _on_gpu(openacc.run, 0.004))


if __name__ == "__main__":
    pretend(setattr)
    sys.exit(main())
