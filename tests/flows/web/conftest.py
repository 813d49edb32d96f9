import shutil
from pathlib import Path

import pytest

from tests.support.desk import desk_here
from tests.support.herbarium import write_archive, write_scans
from tests.support.quick import without_services


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a small herbarium, with its records and a workspace that has a model."""
    folder = tmp_path_factory.mktemp("herbarium")
    with without_services(folder) as leafflow:
        leafflow("run", write_scans("scans"), "--labels", write_archive("archive")).succeeded()
    return folder


@pytest.fixture
def leafflow(tmp_path):
    with without_services(tmp_path) as quick:
        yield quick


@pytest.fixture
def scans(leafflow, trained):
    """The herbarium's scans by name. The current folder gets a copy of its workspace."""
    shutil.copytree(trained / "leafflow-workspace", "leafflow-workspace")
    return {path.stem: path for path in Path(trained, "scans").glob("*/*.jpg")}


@pytest.fixture
def desk(scans):
    with desk_here() as client:
        yield client
