import pytest
from distributed import Client, Security

from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.store.workspace import Workspace


def test_the_local_cluster_admits_only_its_own_run(tmp_path):
    cluster = Cluster(Workspace.create(str(tmp_path)), None, 1, 60, lambda *_: None, lambda _: None)
    try:
        assert cluster.gather([cluster.submit(abs, -2)], "") == [2]
        addresses = [cluster.client.scheduler.address, *cluster.client.nthreads()]
        assert [address.partition(":")[0] for address in addresses] == ["tls", "tls"]
        for address, security in (
            (addresses[0].replace("tls", "tcp"), None),
            (addresses[0], Security.temporary()),
        ):
            with pytest.raises(OSError, match=r"Timed out|reset|closed|TLS|SSL"):
                Client(address, security=security, timeout=1, set_as_default=False)
    finally:
        cluster.close()
