import pytest

from tests.support.quick import without_services

# The segmenter of `sheet`, without its network.
RECIPE = """
subject = "sheet"
size = 1024
segmentation.method = "sheet"
[descriptors]
colour_moments = {}
"""


@pytest.fixture
def leafflow(tmp_path):
    with without_services(tmp_path, RECIPE) as quick:
        yield quick
