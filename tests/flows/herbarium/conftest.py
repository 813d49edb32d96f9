import shutil
from types import SimpleNamespace

import pytest

from tests.support.herbarium import by_name, read_csv, write_archive, write_scans
from tests.support.services import run_here


@pytest.fixture(scope="session")
def trained(prefect_api, scheduler, tmp_path_factory):
    root = tmp_path_factory.mktemp("herbarium")
    scans, archive = write_scans(root / "scans"), write_archive(root / "export")
    options = "--workspace", root / "workspace", "--scheduler", scheduler, "--json"
    result = run_here("run", scans, "--labels", archive, "--classifier", "lda", *options).json
    return SimpleNamespace(scans=scans, archive=archive, workspace=root / "workspace", **result)


@pytest.fixture
def herbarium(trained, leafflow):
    """A copy of the trained workspace, where `leafflow` finds it."""
    shutil.copytree(trained.workspace, "leafflow-workspace")
    return trained


@pytest.fixture
def exported(leafflow):
    def exported(table, *options):
        written = leafflow("export", table, "exported.csv", *options, "--json").json
        rows = read_csv("exported.csv")
        assert written["rows"] == len([row for row in rows if table != "traits" or not row.get("reason")])
        return rows

    return exported


@pytest.fixture
def catalogue(exported):
    return lambda *options: by_name(exported("catalogue", *options))
