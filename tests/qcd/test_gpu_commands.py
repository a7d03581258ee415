"""The commands with --device gpu. There is no GPU here: NVRTC compiles, and the emulator runs."""

import json
import sys
from itertools import product

import pytest

from device.emulator import emulated, environment, usage
from joulefront.errors import BadInput
from joulefront.native.gpu.nvrtc import ARCHITECTURES
from joulefront.workloads.benchmark import Point
from joulefront.workloads.qcd import timed
from joulefront.workloads.qcd.__main__ import main
from joulefront.workloads.qcd.benchmark import BENCHMARK
from joulefront.workloads.qcd.gpu.operator import GpuBackend
from joulefront.workloads.qcd.gpu.sources import COMMON, GAUGE, HOP_THREADS, QUARKS, hop_source
from joulefront.workloads.qcd.gpu.stage import GpuStage
from joulefront.workloads.qcd.hmc.history import read_columns
from joulefront.workloads.qcd.settings import Field
from joulefront.workloads.ranks import Alone
from qcd.fields import assert_reference
from support import mpiexec, run, shared

MODULE = [sys.executable, "-m", "joulefront.workloads.qcd"]
ON_GPU = ["--device", "gpu", "--threads", "1", "--json"]
SMALL = ["--lattice", "2x4x2x4", *ON_GPU]
RARE = ("draw", "draw_momenta", "loops")  # at most a few launches in a trajectory


@pytest.fixture
def answer(capsys):
    def answered(*arguments, status=0):
        with emulated():
            assert main([str(word) for word in arguments]) == status
        return json.loads(capsys.readouterr().out)

    return answered


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nothing_spills_and_the_hot_kernels_stay_in_registers(architecture):
    hops = [hop_source(*form) for form in product(QUARKS, HOP_THREADS)]
    hops += [hop_source(precision, 1, on_surface=True) for precision in QUARKS]
    for source in (COMMON, GAUGE, *QUARKS.values(), *hops):
        for name, used in usage(source, architecture).items():
            assert not used.spilled_bytes, (name, source.defines)
            assert name in RARE or not used.stack_bytes, name


def test_one_rank_gives_the_reference_values(answer):
    found = answer("measure", shared("gauge/lat.sample.l4444"), "--sources", 6, *ON_GPU)
    assert_reference(found, "lat.sample.l4444", 0, 0.1)


@pytest.mark.slow
def test_two_ranks_give_them_smeared():
    arguments = "measure", shared("gauge/lat.sample.l4448"), "--stout", 2, "--sources", 6, *ON_GPU
    done = run(*mpiexec(2), *MODULE, *arguments, env=environment("reverse", gpus=2))
    assert done.returncode == 0, done.stderr
    assert_reference(found := json.loads(done.stdout), "lat.sample.l4448", 2, 0.1)
    assert (found["device"], found["ranks"], found["halos"]) == ("emulator", 2, "pinned")


@pytest.mark.slow
def test_every_way_to_cut_a_lattice_under_address_sanitizer():
    variables = environment(gpus=4, sanitized=True)
    variables["ASAN_OPTIONS"] += ":malloc_context_size=0"  # a trace for each of Python's objects
    done = run(*mpiexec(4), sys.executable, "-m", "qcd.gpu_grids", env=variables)
    assert (done.returncode, done.stdout) == (0, "4 grids agree\n"), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "dslash --rhs 2",
        "cg --precision single --mass 2 --iterations 43",  # which starts again
        "solve --precision mixed --mass 1 --solves 2",
        "trajectory --precision single --mass 4",
    ],
)
def test_a_benchmark_is_verified_and_prints_no_emulated_time(answer, command):
    found = answer(*command.split(), *SMALL)
    assert (found["verified"], found["device"]) == (True, "emulator")
    assert found["kernel_s"] is found["gflops"] is None
    assert ("hop_half" in found) == ("mixed" in command)


def test_a_wrong_operator_is_not_verified(answer, monkeypatch):
    use = GpuBackend.use_links
    monkeypatch.setattr(GpuBackend, "use_links", lambda self, links: use(self, links.conj()))
    assert not answer("dslash", *SMALL, status=1)["verified"]


def test_a_chain_goes_on_from_the_cpus_checkpoint(answer, tmp_path):
    def plaquettes(name, *devices):
        for count, device in enumerate(devices, 1):
            text = f"{{lattice: 2x4x2x4, action: wilson, beta: 5.7, trajectories: {count}}}"
            (tmp_path / f"{name}.yaml").write_text(text)
            answer("hmc", tmp_path / f"{name}.yaml", *ON_GPU, "--device", device)
        return read_columns(tmp_path / f"{name}.chain/history.csv")["plaquette"]

    assert plaquettes("a", "cpu", "gpu") == pytest.approx(plaquettes("b", "cpu", "cpu"), abs=1e-12)


def test_the_default_work_lasts_long_enough_for_nvml_and_counts_eight_reals_a_link(monkeypatch):
    """With a clock that moves by 40 ms for each hop."""
    hops, hop = [], GpuBackend.hop
    monkeypatch.setattr(GpuBackend, "hop", lambda *arguments: hops.append(1) or hop(*arguments))
    monkeypatch.setattr(GpuStage, "clock", lambda self: 0.04 * len(hops))
    monkeypatch.setattr(GpuStage, "result", lambda self, verified, metrics, details: metrics)
    with emulated():
        found = timed.dslash(
            timed.KernelSettings(Alone(), Field((2, 2, 2, 2), None), "double", 1, 1, "gpu"), None
        )
    assert 5 < found["kernel_s"][0] == pytest.approx(0.08 * found["iterations"][0])
    assert found["flop_per_byte"][0] == 570 / 608
    assert found["best_gflops"][0] == pytest.approx(found["gflops"][0])


@pytest.mark.parametrize(
    ("variables", "lattice", "message"),
    [
        ({"EMULATOR_GPUS": "0"}, "4x4x4x4", "no GPU is visible"),
        ({"EMULATOR_DRIVER": "12040"}, "4x4x4x4", "driver is too old"),
        ({}, "48x48x48x48", "of 1,024 MiB free. Use more GPUs, a smaller lattice"),
        (None, "4x4x4x4", "without CuPy: pip install"),
    ],
)
def test_bad_input_gets_one_message(capsys, monkeypatch, variables, lattice, message):
    with emulated(), monkeypatch.context() as patch:
        if variables is None:
            patch.setitem(sys.modules, "cupy", None)
        for name, value in (variables or {}).items():
            patch.setenv(name, value)
        assert main(["cg", "--lattice", lattice, *ON_GPU]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_more_ranks_than_gpus_are_refused():
    done = run(*mpiexec(2), *MODULE, "cg", *SMALL, env=environment())
    assert done.returncode == 2
    assert done.stderr.count("would share 1 GPU") == 1


@pytest.mark.parametrize(("kernel", "count"), [("cg", "iterations"), ("solve", "solves")])
def test_a_study_must_state_the_work_that_cpu_and_gpu_both_do(kernel, count):
    options = {"kernel": kernel, "precision": "double", "device": "gpu"}
    with pytest.raises(BadInput, match=f"set `{count}`"):
        BENCHMARK.arguments(Point(options, 1, 1, 1))
    command = " ".join(BENCHMARK.arguments(Point(options | {count: "900"}, 1, 1, 1)))
    assert f"--{count} 900" in command and "--device gpu" in command
