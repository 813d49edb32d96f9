import pytest

from tests.support.quick import without_services


@pytest.fixture
def leafflow(tmp_path):
    with without_services(tmp_path) as quick:
        yield quick
