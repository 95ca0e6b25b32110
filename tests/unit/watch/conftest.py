import pytest

from tests.unit.watch.node import Watched


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Watched(tmp_path, monkeypatch)
