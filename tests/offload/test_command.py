import json
import shutil
import sys

import pytest
from gpu_checks.parts import offload as part

from device.emulator import emulated, usage
from joulefront.errors import BadInput
from joulefront.workloads.benchmark import Point
from joulefront.workloads.offload import cuda
from joulefront.workloads.offload.__main__ import main
from joulefront.workloads.offload.benchmark import BENCHMARK
from offload.pretended import pretend
from support import refusal, run

COMMAND = (sys.executable, "-m", BENCHMARK.module)
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def printed(capsys):
    def command(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return command


def test_with_no_gpu_openacc_is_verified_and_the_times_are_null(program):
    usage(cuda.source("nn"), "sm_80")  # NVRTC is there
    done = run(*COMMAND, "LavaMD", "--json", env=NO_GPU)
    result = json.loads(done.stdout)
    assert (done.returncode, result["verified"], result["device"]) == (0, True, "host")
    assert [version["status"] for version in result["versions"]] == ["skipped", "verified"] * 2
    assert result["versions"][0]["reason"].startswith("compiles for sm_80 and sm_90, but was not")
    assert {version["total_s"] for version in result["versions"]} == {None} == {result["ratios"]}


def test_a_studys_launch(program, tmp_path):
    options = {"name": "bfs", "model": "openacc", "version": "plain"}
    arguments = BENCHMARK.arguments(Point(options, 1, 1))
    done = run(*COMMAND, *arguments, env=NO_GPU | {"JOULEFRONT_MARKS": str(tmp_path / "marks")})
    result = json.loads(done.stdout)
    assert (result["verified"], result["device"], result["kernel_s.expand"]) == (True, "host", None)
    assert result["compiler"].startswith("gcc ") and result["uploads"] > 0
    assert "s" not in result["units"].values() and not (tmp_path / "marks").exists()


def test_a_study_refuses_what_cannot_run():
    with pytest.raises(BadInput, match="one rank with one thread"):
        BENCHMARK.arguments(Point({}, 2, 1))
    with pytest.raises(BadInput, match="is not a duration"):
        BENCHMARK.arguments(Point({"duration": "long"}, 1, 1))
    with pytest.raises(BadInput, match="only a GPU can do"):
        BENCHMARK.arguments(Point({"passes": "9"}, 1, 1))


@pytest.mark.parametrize(
    ("arguments", "environment", "message"),
    [
        (["hotpsot"], {}, "did you mean 'hotspot'?"),
        (["nn", "--duration", "2h"], {}, "more than an hour"),
        (["nn"], {"PMI_SIZE": "2"}, "one process"),
        (["nn", "--device", "gpu"], NO_GPU, "no GPU"),
        (["nn", "--model", "cuda"], NO_GPU, "not run: no GPU"),
        (["nn", "--model", "openacc"], {"PATH": "/nowhere"}, "no OpenACC compiler: put"),
    ],
)
def test_bad_input(arguments, environment, message, capsys):
    assert message in refusal(main, arguments, environment, capsys)


ON_GPU = ("nn", "--model", "openacc", "--version", "plain", "--device", "gpu", "--size", "tiny")


def test_a_host_fallback_fails(program, driver_log, printed):
    status, error = printed(*ON_GPU)
    assert status == 1 and "fell back to the host" in error


def test_a_wrong_answer_fails_and_has_no_time(program, driver_log, printed, monkeypatch):
    monkeypatch.setenv("DRIVER_PRETENDS", "1")  # and runs no kernel
    status, result = printed(*ON_GPU[:3], *ON_GPU[5:], "--duration", "0")
    assert (status, result["verified"], result["ratios"]) == (1, False, None)
    for version in result["versions"]:
        assert (version["status"], version["total_s"]) == ("failed", None)
        assert version["reason"].startswith("1,100 of 1,100 elements of 'distances' are wrong")


def test_a_gcc_without_offload_is_refused_for_a_gpu(tmp_path, monkeypatch, printed):
    (tmp_path / "gcc").write_text('#!/bin/sh\n[ "$1" = -dumpfullversion ] && echo 13.2.0\n')
    (tmp_path / "gcc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    status, error = printed(*ON_GPU)
    assert status == 1 and "gcc-13-offload-nvptx" in error


@pytest.mark.slow
def test_a_packed_program_runs_with_its_own_runtime(
    gcc, tmp_path, driver_log, monkeypatch, printed
):
    status, result = printed("--pack", tmp_path / "packed")
    assert (status, result["verified"]) == (0, True)
    other = shutil.which("true")
    monkeypatch.setenv("PATH", "/nowhere")
    monkeypatch.setenv("LD_DEBUG", "libs")
    monkeypatch.setenv("LD_DEBUG_OUTPUT", str(tmp_path / "loaded"))
    assert "fell back" in printed(*ON_GPU, "--program", result["program"])[1]
    loaded = "".join(path.read_text() for path in tmp_path.glob("loaded.*"))
    for name in ("libgomp.so.1", "libgomp-plugin-nvptx.so.1"):
        assert f"calling init: {tmp_path}/packed/{name}" in loaded
    assert "not built from these sources" in printed(*ON_GPU, "--program", other)[1]


@pytest.mark.slow
def test_ratios_and_targets_follow_from_a_gpus_times(program, monkeypatch, printed, capsys):
    pretend(monkeypatch.setattr)
    arguments = "--device", "gpu", "--size", "tiny", "--version", "optimised"
    with emulated():
        _, result = printed(*arguments)
        main(["nn", *arguments])
    mean = result["ratios"]["optimised"]["mean of the ten"]
    assert mean == pytest.approx({"kernel_s": 0.25, "transfer_s": 1, "total_s": 0.25})
    assert capsys.readouterr().out.split()[-5:] == ["nn,", "optimised", "0.250", "1.00", "0.250"]
    large = {"versions": [one for one in result["versions"] if one["model"] == "cuda"]}
    results = {"offload, large": large, "ceilings": {"gpu_copy_gbs": 0.2}}
    figures = [target.value(results) for target in part.TARGETS]
    cells = 36 * 140
    moved = [4 * 12 * cells / 1e-3, 2 * 20 * cells / 2e-3, 12 * 1100 / 1e-3]
    assert figures == pytest.approx([each / 0.2e9 for each in moved])
    reached = zip(figures, part.TARGETS, strict=True)
    assert [figure >= target.at_least for figure, target in reached] == [True, False, False]
