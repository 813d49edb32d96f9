"""Here the flow and its workers reach S3 through a proxy, and use the recipe in staged/."""

import os
from functools import cache

import pytest
from distributed import Client

from leafcore.descriptors import DESCRIPTORS
from leafflow_tasks.storage import s3_client
from tests.faults.rig import STAGED, fill
from tests.support.proxy import proxy_to
from tests.support.quick import without_prefect
from tests.support.services import dask_scheduler, dask_worker, run_here
from tests.support.stores import contents


@pytest.fixture(scope="session")
def _proxy(s3_endpoint):
    with proxy_to(s3_endpoint) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def staging(_proxy):
    """The environment of every process."""
    path = os.pathsep.join(filter(None, [str(STAGED), str(STAGED.parents[2]), os.environ.get("PYTHONPATH")]))
    return {
        "AWS_ENDPOINT_URL": _proxy.url,
        "PYTHONPATH": path,
        "LEAFFLOW_RECIPE": str(STAGED / "recipe.toml"),
    }


@pytest.fixture(scope="session")
def staged_scheduler(staging):
    with (
        dask_scheduler() as address,
        dask_worker(address, "one", staging),
        dask_worker(address, "two", staging),
    ):
        yield address


@pytest.fixture(scope="session")
def _proxied_client():
    return cache(s3_client.Client)


@pytest.fixture
def proxy(_proxy, _bucket, _proxied_client, staging, prefect_api, tmp_path, monkeypatch):
    """With it, `run_here` uses the staging but has no cluster yet."""
    monkeypatch.chdir(tmp_path)
    for name, value in staging.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(s3_client, "_clients", _proxied_client)
    monkeypatch.syspath_prepend(STAGED)
    monkeypatch.setitem(DESCRIPTORS, "treacherous", "tests.faults.treachery:Treacherous")
    yield _proxy
    _proxy.reset()


@pytest.fixture
def leafflow(proxy, staged_scheduler, monkeypatch):
    monkeypatch.setenv("LEAFFLOW_SCHEDULER", staged_scheduler)
    with Client(staged_scheduler, set_as_default=False) as client:
        client.wait_for_workers(2)
    with without_prefect():
        yield run_here


@pytest.fixture(scope="session")
def source(_bucket, tmp_path_factory):
    """Images in S3 that no test may change."""
    return fill(f"{_bucket}/{tmp_path_factory.mktemp('source').name}/plants")


@pytest.fixture
def undisturbed(leafflow, tmp_path_factory, source):
    """What the store holds after one ingest of a source with no fault."""

    def of(images=source):
        if images != source or source not in _undisturbed:
            workspace = tmp_path_factory.mktemp("undisturbed")
            assert leafflow("ingest", images, "--workspace", workspace, "--json").json["processed"]
            _undisturbed[images] = contents(workspace)
        return _undisturbed[images]

    return of


_undisturbed = {}
