import pytest

from decision.scripted_node import SERVER
from scripted import on_cluster


@pytest.fixture
def scripted_node(monkeypatch, tmp_path):
    monkeypatch.setattr("joulefront.search.replay.this_node", lambda: SERVER)
    monkeypatch.setenv("JOULEFRONT_CACHE", str(tmp_path / "cache"))
    with on_cluster():
        yield
