import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from distributed import Client, Security

from leafcore.recipes import load_recipe
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.tls import ClusterSecurity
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


def connected(security):
    """The two ends of a TLS connection."""
    server, client = socket.socketpair()
    listening = security.get_listen_args("scheduler")["ssl_context"]
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(listening.wrap_socket, server, server_side=True)
        return security.get_connection_args("client")["ssl_context"].wrap_socket(client), accepted


def test_a_broken_connection_leaves_the_others_alone():
    security = ClusterSecurity.temporary()
    (healthy, healthy_peer), (broken, broken_peer) = connected(security), connected(security)
    with healthy, healthy_peer.result(), broken:
        # Reading what is left of the handshake would empty the queue.
        healthy_peer.result().send(b"x")
        healthy.recv(1)
        broken_peer.result().close()
        with pytest.raises(OSError, match=r"Broken pipe|EOF"):
            broken.send(b"lost")
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)


@pytest.mark.parametrize(("recipe", "threads", "devices"), [("sheet", 2, {"3", "5"}), ("leaf", 1, {"3, 5"})])
def test_each_gpu_gets_one_worker_with_a_share_of_the_cores(recipe, threads, devices, tmp_path, monkeypatch):
    monkeypatch.setattr("leafcore.networks.gpus.count_gpus", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, 5")
    cluster = Cluster(Workspace.create(str(tmp_path)), None, 2 * threads, 60, lambda *_: None, lambda _: None)
    cluster.expect(load_recipe(recipe))
    with closing(cluster):
        cluster.client.wait_for_workers(2)
        assert list(cluster.client.nthreads().values()) == [threads] * 2
        assert set(cluster.client.run(os.getenv, "CUDA_VISIBLE_DEVICES").values()) == devices
