from functools import cache

import botocore.session
import pytest

from leafflow_tasks.storage import s3_client
from tests.support.aws import KEYS
from tests.support.proxy import proxy_to

# Each new client would read the description of S3's interface again.
_loader = cache(botocore.session.create_loader)


@pytest.fixture
def aws_home(s3, tmp_path, monkeypatch):
    """Clients are set up anew, and take their profiles from the file `config` in this folder."""
    (home := tmp_path / ".aws").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(s3_client, "_clients", cache(s3_client.Client))
    monkeypatch.setattr(botocore.session, "create_loader", _loader)
    return home


@pytest.fixture
def server(aws_home, s3_endpoint, monkeypatch):
    """The proxy that the usual AWS settings name."""
    with proxy_to(s3_endpoint, keys=KEYS) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
