import pytest

from tests.support.quick import without_services
from tests.support.runs import QUICK_SHEET_RECIPE


@pytest.fixture
def leafflow(tmp_path):
    with without_services(tmp_path, QUICK_SHEET_RECIPE) as quick:
        yield quick
