"""Collectives on device buffers. There is no GPU here, so only their data is checked."""

import json
import sys
from pathlib import Path

import pytest

from device.emulator import emulated, environment
from joulefront.workloads.benchmark import Point
from joulefront.workloads.collectives.__main__ import main
from joulefront.workloads.collectives.benchmark import BENCHMARK
from support import mpiexec, run


@pytest.mark.slow
def test_each_library_moves_the_right_data_and_a_fault_is_named():
    program = Path(__file__).with_name("on_gpus.py")
    done = run(*mpiexec(3), sys.executable, program, env=environment(gpus=3))
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(found["library"], found.get("buffers"), found.get("wrong")) for found in results] == [
        ("mpi", "pinned", None),
        ("mpi", "cuda-aware", None),
        ("nccl", None, None),
        ("nccl", None, "alltoall.8, alltoall.4024"),
    ]
    for found in results:
        assert (found["device"], found["verified"]) == ("emulator", "wrong" not in found)
        times = [value for name, value in found.items() if name.startswith("latency.")]
        assert times == [None] * 14


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--library nccl", "only with device gpu"),
        ("--device gpu --library nccl", "pip install nvidia-nccl-cu13"),
        ("--device gpu --imbalance 1ms", "only latencies"),
        ("--device gpu --operations barrier,bcast", "a barrier has no buffer"),
        ("--device gpu --sizes 1GiB", "too little device memory"),
    ],
)
def test_bad_input_gets_one_message(capsys, arguments, message):
    with emulated():
        assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_study_of_both_devices_leaves_out_nccl_on_the_cpu():
    on_cpu, on_gpu = (Point({"device": name, "library": "nccl"}, 2, 1) for name in ("cpu", "gpu"))
    assert BENCHMARK.skip(on_cpu) and not BENCHMARK.skip(on_gpu)
    assert BENCHMARK.arguments(on_gpu) == ["--device=gpu", "--library=nccl", "--json"]
