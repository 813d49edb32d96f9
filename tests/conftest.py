import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LEAFFLOW_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEAFFLOW_TEST_DATA does not name the research collections")
    return Path(folder).resolve()
