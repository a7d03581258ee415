import ctypes.util
import gc
import importlib
import os
import signal
import tempfile
from pathlib import Path
from unittest import mock

import pytest

import skips

# A shell starts a background job with Ctrl-C ignored, and what the tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# As in the command itself: looking for cycles among the libraries' objects only takes time.
gc.set_threshold(100_000)
# Idle threads of these libraries would spin, and take a core from another worker. They read the
# variables as they are loaded, so what the tests start still has the usual settings.
with mock.patch.dict(os.environ, OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="passive"):
    importlib.import_module("scipy.linalg")
    if openmp := ctypes.util.find_library("gomp"):
        ctypes.CDLL(openmp)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cluster", "plain_cluster"} & set(item.fixturenames):
            item.add_marker("slow")
    gc.freeze()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_terminal_summary(terminalreporter, config):
    yield
    reports = terminalreporter.stats.get("skipped", [])
    reasons = [report.longrepr[2].removeprefix("Skipped: ") for report in reports]
    if lines := skips.summary(reasons, "not slow" in config.option.markexpr):
        terminalreporter.section("not run")
        terminalreporter.line("\n".join(lines))


@pytest.fixture(scope="session", autouse=True)
def private_machine_state(pytestconfig):
    """Keep the tests' cache and machine lock apart from the user's, and let MPI run anywhere."""
    with tempfile.TemporaryDirectory(prefix="jf") as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder)
        patch.setattr(tempfile, "tempdir", folder)
        # Only the builds are shared between workers and runs: they are named by their content.
        (cache := Path(folder, "cache")).mkdir()
        if hasattr(pytestconfig, "cache"):
            (cache / "native").symlink_to(pytestconfig.cache.mkdir("native"))
        patch.setenv("JOULEFRONT_CACHE", str(cache))
        # Snakemake's Slurm plugin runs scontrol at every start. With no configuration at all,
        # that would look for a controller by DNS.
        patch.setenv("SLURM_CONF", os.devnull)
        patch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
        patch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
        yield


@pytest.fixture
def study(tmp_path):
    from studies import StudyFolder

    folder = tmp_path / "a study"
    folder.mkdir()
    return StudyFolder(folder)


@pytest.fixture
def quiet_node(monkeypatch):
    """Other tests run beside this one. Its constructed sensors do not see their work."""
    monkeypatch.setattr("joulefront.energy.sampler.busy_cpu_s", lambda: None)
