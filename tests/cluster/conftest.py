import pytest

from cluster.sandbox import running


@pytest.fixture(scope="session")
def cluster():
    """With a database, and counters that give each node 100 W."""
    yield from running("accounting")


@pytest.fixture(scope="session")
def plain_cluster():
    """With no accounting and no sensor."""
    yield from running("plain")
