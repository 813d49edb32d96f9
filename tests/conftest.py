import os
import signal
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

# Before anything imports Prefect or an S3 client: no test may reach beyond this machine.
_scratch = tempfile.TemporaryDirectory(prefix="leafflow-tests-")
for name in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_", "LEAFFLOW_"))]:
    if not name.startswith("LEAFFLOW_TEST_") and name != "AWS_CA_BUNDLE":
        del os.environ[name]
# The many processes that tests start would otherwise compile every module again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ |= {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_HOME": f"{_scratch.name}/prefect",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret-never-shown",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "OMP_NUM_THREADS": "1",
    # Values are compared closely. The quickest precision has a test of its own.
    "LEAFFLOW_PRECISION": "float32",
}

# A shell starts background jobs with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, max_examples=20, deadline=None, database=None)
settings.load_profile("quick")

pytest_plugins = ["tests.support.services"]
# Looking for examples in it would import it, and so register the staged descriptor.
collect_ignore = ["faults/staged"]


def pytest_unconfigure():
    _scratch.cleanup()


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LEAFFLOW_TEST_DATA", "")
    if not folder or not Path(folder).is_dir():
        pytest.skip("LEAFFLOW_TEST_DATA does not name the research collections")
    return Path(folder).resolve()


@cache
def _why_no_weights():
    from leafcore.errors import RecipeError
    from leafcore.networks.checkpoint import find_checkpoint

    try:
        find_checkpoint("facebook/dinov2-small")
    except RecipeError as error:
        return str(error)


def pytest_runtest_setup(item):
    if item.get_closest_marker("deep") and not find_spec("transformers"):
        pytest.skip("needs the extra `deep`")
    if item.get_closest_marker("weights") and (reason := _why_no_weights()):
        pytest.skip(reason)
