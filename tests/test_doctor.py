import json
import sys

import pytest
import typer
from typer.testing import CliRunner

from energy.fake_nvml import FakeGpu, FakeNvml
from energy.fake_sysfs import LiveCounters, cray_counters, rapl_tree, write_files
from joulefront.cli.doctor import doctor
from joulefront.errors import BadInput
from joulefront.runner import doctor as checks
from knobs.kernel import file_modes_apply, node, snapshot
from support import mpiexec, run, tool


@pytest.fixture
def ask(monkeypatch):
    """The command's output, without the slow checks of tools."""
    monkeypatch.setattr(checks, "compiler_checks", list)
    monkeypatch.setattr(checks, "mpi_checks", list)
    app = typer.Typer()
    app.command()(doctor)

    def ask(sysfs, *options):
        done = CliRunner().invoke(app, ["--sysfs", str(sysfs), *options], catch_exceptions=False)
        assert done.exit_code == 0
        return json.loads(done.stdout) if options else done.stdout

    return ask


def states(found):
    return {check.name: check.state for check in found}


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_bare_machine_gets_the_model_and_its_assumptions(ask, tmp_path):
    found = ask(tmp_path, "--json")
    assert {check["state"] for check in found["sensors"] + found["knobs"]} == {"absent"}
    assert (found["energy"]["method"], found["gpu_energy"]) == ("modelled", None)
    assert "unknown TDP" in found["energy"]["assumptions"]
    assert len(found["knobs"]) == 4
    assert "administrator" not in ask(tmp_path)


def test_live_counters_give_a_measured_boundary(ask, tmp_path):
    with LiveCounters(dict.fromkeys(rapl_tree(tmp_path).values(), 50)):
        text = ask(tmp_path)
    assert "package+dram, measured by powercap (counter), plus a modelled rest" in text


def test_a_slow_sensor_counts_although_a_moment_is_too_short_for_it(ask, tmp_path):
    rapl_tree(tmp_path)
    battery = tmp_path / "class/power_supply/BAT0"
    write_files(battery, type="Battery", status="Discharging", power_now=9_000_000)
    energy = ask(tmp_path, "--json")["energy"]
    assert (energy["boundary"], energy["source"]) == ("node", "battery")


def test_a_gpu_sensor_alone_leaves_the_cpu_to_the_model(ask, tmp_path, monkeypatch):
    FakeNvml(FakeGpu("GPU-aa11")).install(monkeypatch, tmp_path)
    found = ask(tmp_path, "--json")
    assert (found["energy"]["method"], found["gpu_energy"]["boundary"]) == ("modelled", "gpu")


def test_counters_that_stand_still_promise_nothing(ask, tmp_path):
    rapl_tree(sysfs := tmp_path / "sys", tdp_w=95)
    before = snapshot(sysfs)
    found = ask(sysfs, "--json")
    assert found["energy"]["method"] == "modelled"
    assert "TDP of 95 W" in found["energy"]["assumptions"]
    assert found["doubts"][0].startswith("powercap gave no energy")
    assert snapshot(sysfs) == before


def test_a_stale_cray_counter_is_not_taken_for_a_slow_one(ask, tmp_path):
    found = ask(cray_counters(tmp_path), "--json")
    assert found["energy"]["method"] == "modelled"
    assert any(doubt.startswith("cray gave no energy") for doubt in found["doubts"])


def test_each_denial_comes_with_a_line_to_paste(ask, tmp_path):
    node(tmp_path)
    for file in snapshot(tmp_path):
        file.chmod(0 if file.name == "energy_uj" else 0o444)
    with file_modes_apply():
        found, text = ask(tmp_path, "--json"), ask(tmp_path)
    everything = found["sensors"] + found["knobs"]
    fixes = {check["name"]: check["fix"] for check in everything if check["state"] == "denied"}
    assert set(fixes) == {"powercap", "cpu_mhz", "cpu_cap_w"}
    for fix in fixes.values():
        assert f"  {fix}" in text.splitlines()
        assert "> /etc/" in fix
        assert run("sh", "-n", "-c", fix).returncode == 0
    assert found["energy"]["method"] == "modelled"
    assert "800 to 3500 MHz" in " ".join(text.split())


def test_it_restores_what_a_killed_run_left(ask, tmp_path):
    node(tmp_path)
    before = snapshot(tmp_path)
    killed = (
        "import os, pathlib, sys; from joulefront.energy.knobs.control import Controls\n"
        "with Controls(pathlib.Path(sys.argv[1])).applied({'cpu_cap_w': 50}):\n"
        "    os.kill(os.getpid(), 9)"
    )
    run(sys.executable, "-c", killed, tmp_path)
    assert "Restored cpu_cap_w" in ask(tmp_path)
    assert snapshot(tmp_path) == before


def test_a_missing_root_is_bad_input(ask, tmp_path):
    with pytest.raises(BadInput, match="nowhere: not a folder"):
        ask(tmp_path / "nowhere")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('exec cc "$@"', ("ok", "ok")),
        ('case "$*" in *-fopenmp*) exit 1;; esac; exec cc "$@"', ("ok", "absent")),
        ('exec cc "$@" -fno-openmp', ("ok", "broken")),
        ("exit 1", ("broken", "absent")),
        (None, ("absent", "absent")),
    ],
)
def test_the_compiler_and_openmp_are_tried(tmp_path, monkeypatch, body, expected):
    tool("cc")
    monkeypatch.setenv("CC", script(tmp_path / "mycc", body) if body else str(tmp_path / "none"))
    assert tuple(states(checks.compiler_checks()).values()) == expected


def test_our_own_mpi_matches():
    mpiexec(2)
    expected = {"MPI launcher": "ok", "MPI library": "ok", "MPI launch": "ok"}
    assert states(checks.mpi_checks()) == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('[ "$1" = -n ] || exit; shift 2; "$@"; "$@"', "did not run as one job"),
        ("echo no slots >&2; exit 1", "did not start: no slots"),
    ],
)
def test_a_foreign_or_failing_launcher_is_broken(tmp_path, monkeypatch, body, words):
    mpiexec(2)
    monkeypatch.setattr(checks, "own_tool", lambda _: script(tmp_path / "mpiexec", body))
    launch = checks.mpi_checks()[-1]
    assert launch.state == "broken"
    assert words in launch.reason


def test_no_mpi(monkeypatch):
    monkeypatch.setattr(checks, "own_tool", lambda _: None)
    monkeypatch.setenv("MPI4PY_LIBMPI", "/nonexistent/libmpi.so")
    assert states(checks.mpi_checks()) == {"MPI launcher": "absent", "MPI library": "absent"}
