"""The CUDA versions: compiled by NVRTC, and run on the emulator."""

import json
import sys

import pytest

from device.emulator import emulated, environment, usage
from device.standin import cupy
from joulefront.native.gpu.nvrtc import ARCHITECTURES
from joulefront.workloads.offload import cuda
from joulefront.workloads.offload.problem import Instance, algorithm
from joulefront.workloads.offload.suite import NAMES, TEN, VERSIONS
from joulefront.workloads.offload.tally import Length
from support import run


def test_ten_benchmarks_have_nineteen_kernels():
    assert (len(TEN), sum(len(algorithm(name).kernels) for name in TEN)) == (10, 19)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_compiles_and_stays_in_registers(name, architecture):
    used = usage(cuda.source(name), architecture)
    assert not any(kernel.spilled_bytes or kernel.stack_bytes for kernel in used.values())
    for kernel, optimisations in algorithm(name).kernels.items():
        is_tiled = "shared-memory tiling" in optimisations.cuda
        assert bool(used[f"{kernel}_optimised"].shared_bytes) == is_tiled
        assert not used[f"{kernel}_plain"].shared_bytes


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", NAMES)
def test_every_version_matches_its_oracle(device, name, version):
    problem = Instance(name, "tiny", seed=2)
    done = cuda.run(device, problem, version, Length())
    assert problem.fault(done.outputs, version) == ""
    assert list(done.tally.kernels) == list(problem.algorithm.kernels)


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays_and_no_time_is_printed():
    command = sys.executable, "-m", "joulefront.workloads.offload", "--model", "cuda", "--json"
    done = run(*command, env=environment("reverse", sanitized=True))
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["verified"], result["device"], result["ratios"]) == (True, "emulator", None)
    assert [version["status"] for version in result["versions"]] == ["verified"] * 22
    times = [value for one in result["versions"] for name, value in one.items() if "_s" in name]
    assert times and set(times) == {None}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_copies_counted_are_the_copies_made(monkeypatch, version):
    with emulated() as device:
        problem = Instance("bfs", "tiny", seed=2)
        port, made, copy = cuda.open_port(device, problem, version), [], cupy.runtime.memcpyAsync

        def recorded(to, source, size, kind, stream):
            pinned = any(cupy._within(cupy._pinned_ranges, at, size) for at in (to, source))
            made.append((kind, size, pinned))
            copy(to, source, size, kind, stream)

        monkeypatch.setattr(cupy.runtime, "memcpyAsync", recorded)
        problem.algorithm.cuda(port)
    for kind, count in ((1, port.tally.uploads), (2, port.tally.downloads)):
        sizes = [size for way, size, _ in made if way == kind]
        assert (count.calls, count.size_bytes) == (len(sizes), sum(sizes))
    assert {pinned for _, _, pinned in made} == {version == "optimised"}
