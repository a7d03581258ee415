"""The OpenACC versions: on the host, as PTX, and against a stand-in driver."""

import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from device.emulator import emulated
from joulefront.native.gpu.nvrtc import ARCHITECTURES
from joulefront.workloads.offload import compilers, cuda, openacc
from joulefront.workloads.offload.problem import Instance, algorithm
from joulefront.workloads.offload.suite import NAMES, VERSIONS
from joulefront.workloads.offload.tally import Length
from support import run, tool

KERNELS = Counter(
    f"{kernel}_{version}"
    for name in NAMES
    for kernel in algorithm(name).kernels
    for version in VERSIONS
)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", NAMES)
def test_every_version_matches_its_oracle_on_the_host(program, monkeypatch, name, version):
    monkeypatch.setenv("MALLOC_PERTURB_", "1")  # so that a missing copy finds no zeros
    problem = Instance(name, "tiny", seed=2)
    done = openacc.run(program, problem, version, Length(time_s=100), on_gpu=False)
    assert problem.fault(done.outputs, version) == ""
    assert (done.device, done.tally.passes.calls) == ("host", 1)
    assert list(done.tally.kernels) == list(problem.algorithm.kernels)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_ptx_assembles_and_links(program, tmp_path, architecture):
    modules = [part for part in program.read_bytes().split(b"\0") if b"\n.target sm_" in part]
    entries = re.findall(
        r"^\.entry (\w+_(?:plain|optimised))\$.*\n\{", b"".join(modules).decode(), re.M
    )
    assert Counter(entries) == KERNELS
    for index, module in enumerate(modules):
        (path := tmp_path / f"{index}.ptx").write_bytes(module)
        done = run(tool("ptxas"), f"-arch={architecture}", "-O1", "-c", path, "-o", f"{path}.cubin")
        assert done.returncode == 0, done.stderr
    objects = tmp_path.glob("*.cubin")
    linker = Path(tool("ptxas")).resolve().with_name("nvlink")
    done = run(tool(linker), f"-arch={architecture}", *objects, "-o", tmp_path / "linked")
    assert done.returncode == 0, done.stderr


def test_the_gpus_compiler_makes_every_marked_loop_parallel(gcc, tmp_path):
    report = tmp_path / "report"
    asking = f"-foffload-options=-fopt-info-optimized-omp={report}"
    # Loops get their levels before anything is optimised.
    compilers.program(replace(gcc, flags=(*gcc.flags, "-O0", "-Werror", asking)))
    assigned = {
        (name, int(line)): levels.split()
        for name, line, levels in re.findall(
            r"(\w+)\.c:(\d+):\d+: optimized: assigned OpenACC (.*) loop", report.read_text()
        )
    }
    levels = {}
    for source in compilers.SOURCES:
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if function := re.match(r"static void (\w+)\(", line):
                kernel = source.stem, function[1]
            if re.match("#pragma acc (parallel )?loop", line):
                levels.setdefault(kernel, []).extend(assigned[source.stem, number])
    assert Counter(kernel for _, kernel in levels) == KERNELS
    for (_, kernel), found in levels.items():
        needed = {"vector"} if kernel.startswith("diagonal") else {"gang", "vector"}  # one tile
        assert needed <= set(found) and "seq" not in found, kernel


def driver_calls(log):
    """The copies of arrays, which stay allocated; the runtime's own copies; and the launches."""
    lines = [line.split() for line in log.read_text().splitlines()]
    live, own, launches = {}, [], []
    for call, *rest in lines:
        if call == "allocate":
            live[rest[0]] = []
        elif call == "free":
            own += live.pop(rest[0])
        elif call == "launch":
            launches.append((rest[0], *map(int, rest[1:])))
        else:
            live[rest[0]].append((call, int(rest[1])))
    return [copy for copies in live.values() for copy in copies], own, launches


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("name", NAMES)
def test_the_copies_counted_are_the_copies_made(program, driver_log, name, version):
    tally = openacc.run(
        program, Instance(name, "tiny", seed=2), version, Length(), on_gpu=True
    ).tally
    copies, own, launches = driver_calls(driver_log)
    passes = 2  # the driver sees the warm-up too
    for way, count in (("upload", tally.uploads), ("download", tally.downloads)):
        sizes = [size for call, size in copies if call == way]
        assert (len(sizes), sum(sizes)) == (passes * count.calls, passes * count.size_bytes)
    counted = {f"{k}_{version}": passes * count.calls for k, count in tally.kernels.items()}
    assert Counter(kernel for kernel, *_ in launches if kernel in KERNELS) == counted
    # What is left passes a launch's arguments, and belongs to the kernel's time.
    assert len(own) <= 3 * len(launches) and max(size for _, size in own) <= 128


@pytest.mark.parametrize(
    ("name", "kernel", "shape"),
    [("hotspot", "step", (36, 1, 256)), ("lud", "diagonal", (1, 8, 32))],
)
def test_the_shape_that_is_asked_for_is_launched(program, driver_log, name, kernel, shape):
    openacc.run(program, Instance(name, "tiny", seed=2), "optimised", Length(), on_gpu=True)
    assert (f"{kernel}_optimised", *shape) in driver_calls(driver_log)[2]


def test_on_a_gpu_the_passes_fill_the_time_and_are_marked(program, driver_log, monkeypatch):
    monkeypatch.setenv("DRIVER_PRETENDS", "1")
    monkeypatch.setenv("JOULEFRONT_MARKS", str(marks := driver_log.with_name("marks")))
    done = openacc.run(
        program, Instance("nn", "tiny", seed=2), "optimised", Length(1, 0.02), on_gpu=True
    )
    begin, end = (line.split() for line in marks.read_text().splitlines())
    assert (done.device, done.device_name) == ("gpu", "stand-in")
    assert (begin[:2], end[:2]) == (["begin", "timed"], ["end", "timed"])
    assert 0.02 <= done.tally.passes.time_s <= float(end[2]) - float(begin[2]) + 1e-5
    times = done.tally.times_s()
    assert 0 < times["kernel_s"] + times["transfer_s"] < times["total_s"]


def test_both_models_make_the_passes_that_are_asked_for(program, driver_log, monkeypatch):
    monkeypatch.setenv("DRIVER_PRETENDS", "1")
    problem = Instance("hotspot", "tiny", seed=2)
    ours = openacc.run(program, problem, "optimised", Length(3), on_gpu=True).tally.counts()
    with emulated() as device:
        assert cuda.run(device, problem, "optimised", Length(3)).tally.counts() == ours
    assert (ours["passes"], ours["launches"], ours["uploads"]) == ((3, ""), (4, ""), (2, ""))


def test_a_uuid_with_a_zero_byte_is_read_whole(driver_log):
    code = "from joulefront.native.gpu.discovery import driver_uuid; print(driver_uuid(0))"
    assert run(sys.executable, "-c", code).stdout == "b'zero\\x00byte inside'\n"
