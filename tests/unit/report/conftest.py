import pytest

from tests.unit.report import fleets


@pytest.fixture
def readings():
    return fleets.healthy(3)


@pytest.fixture
def site(tmp_path, readings):
    return fleets.Site(tmp_path, readings)
