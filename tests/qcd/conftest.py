import pytest

from device.emulator import device  # noqa: F401 (a fixture)


@pytest.fixture(autouse=True)
def considerate_environment(monkeypatch):
    """Waiting ranks must leave a busy machine's cores to the others."""
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")
    # `main` sets these, and other tests' programs should not inherit them.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
