import pytest

from report.constructed import Study


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path)
