import subprocess
from pathlib import Path

import pytest

from device.emulator import device  # noqa: F401 (a fixture)
from joulefront.workloads.offload import compilers
from support import missing, tool


@pytest.fixture(scope="session")
def gcc():
    try:
        compiler = compilers.find(for_gpu=True)
    except compilers.NoCompiler as error:
        missing(str(error))
    if Path(compiler.command).name != "gcc":
        pytest.skip("nvc is on PATH, and these tests know GCC's reports and runtime")
    return compiler


@pytest.fixture(scope="session")
def program(gcc):
    return compilers.program(gcc)


@pytest.fixture(scope="session")
def driver_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("driver.c")
    flags = ["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run([tool("gcc"), *flags, source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


@pytest.fixture
def driver_log(driver_folder, tmp_path, monkeypatch):
    """Processes that the test starts find the stand-in driver."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver_folder))
    monkeypatch.setenv("DRIVER_LOG", str(tmp_path / "driver.log"))
    return tmp_path / "driver.log"
