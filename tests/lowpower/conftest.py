import pytest

from lowpower.launching import FAMILIES, mpi_of


@pytest.fixture(params=FAMILIES)
def mpi(request):
    return mpi_of(request.param)


@pytest.fixture
def open_mpi():
    return mpi_of("openmpi")


@pytest.fixture
def mpich():
    return mpi_of("mpich")
