"""What we use of libraries beyond their documented interfaces, for want of a public way. These fail first."""

import inspect

import pytest


def test_prefect_can_drain_its_logs_and_events():
    """They must be delivered before a command's own server stops."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        assert "timeout" in inspect.signature(worker.drain_all).parameters


def test_prefect_builds_a_server_without_its_ui():
    """`prefect server start` takes seconds longer."""
    from prefect.server.api.server import create_app

    assert "ephemeral" in inspect.signature(create_app).parameters


def test_prefects_runner_has_an_error_for_a_server_that_has_gone():
    from prefect.utilities import services

    assert "ServiceErrorThresholdExceeded" in inspect.getsource(services.critical_service_loop)


def test_dask_gives_each_workers_status_within_a_time_limit(scheduler):
    """`Client.scheduler_info` has no time limit, and answers from its cache once the scheduler has gone."""
    from distributed import Client
    from distributed.client import ClosedClientError

    with Client(scheduler, set_as_default=False) as client:
        workers = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=60)["workers"]
    assert {(worker["status"], worker["nthreads"]) for worker in workers.values()} == {("running", 1)}
    with pytest.raises(ClosedClientError):
        client.submit(abs, 1)


def test_dask_tells_a_nanny_of_its_workers_exit_and_notes_when_each_was_last_heard():
    """Nothing public says how a worker died, or spares one that is too busy for its heartbeat."""
    from distributed import Nanny, Scheduler

    assert "exitcode" in inspect.signature(Nanny._on_worker_exit_sync).parameters
    assert "last_seen" in inspect.getsource(Scheduler.check_worker_ttl)


def test_dask_can_be_silenced():
    import logging

    from distributed.utils import silence_logging_cmgr

    assert "level" in inspect.signature(silence_logging_cmgr).parameters
    with silence_logging_cmgr(logging.CRITICAL + 1):
        handlers = logging.getLogger("distributed").handlers
        assert all(
            handler.level > logging.CRITICAL for handler in handlers if type(handler) is logging.StreamHandler
        )


def test_s3fs_keeps_the_servers_answer_as_the_cause_of_its_error(s3):
    """The status tells an outage from a refusal."""
    from tests.support.services import s3fs

    with pytest.raises(FileNotFoundError) as missing:
        s3fs().call_s3("get_object", Bucket=s3.split("/")[2], Key="nothing")
    assert missing.value.__cause__.response["ResponseMetadata"]["HTTPStatusCode"] == 404
