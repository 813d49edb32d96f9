"""Reaching a Prefect server, and keeping secrets from it."""

import socket

import httpx
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from leafcore.errors import InputError
from leafflow.server.launch import run_flow
from tests.support.services import run_here


@pytest.fixture
def closed_port(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("http://127.0.0.1:{}/api", "start it"),
        ("http://me:hunter2@127.0.0.1:{}/api", "start it"),
        ("http://127.0.0.1:{}", "http://HOST:PORT/api"),
        ("127.0.0.1:{}/api", "http://HOST:PORT/api"),
    ],
)
def test_an_unreachable_server_gets_one_line_without_its_password(url, advice, closed_port):
    with temporary_settings({PREFECT_API_URL: url.format(closed_port)}):
        outcome = run_here("ingest", ".", "--json")
    outcome.refused(5, f"127.0.0.1:{closed_port}", advice, "unset PREFECT_API_URL")
    assert "hunter2" not in outcome.out + outcome.err


@pytest.mark.parametrize(
    "url", ["s3://key:hunter2@bucket/a", "s3://key:hunter/2@bucket", "s3://bucket/a?X-Amz-Signature=hunter2"]
)
def test_a_url_with_a_secret_never_becomes_a_flow_parameter(url, closed_port):
    with temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{closed_port}/api"}):
        with pytest.raises(InputError, match=r"^sources: a URL must not hold") as refusal:
            run_flow("leafflow.identify:identify", sources=[".", url])
        assert "hunter" not in str(refusal.value)
        for option in ("--workspace", "--scheduler"):
            outcome = run_here("ingest", ".", option, url)
            outcome.refused(2, "AWS_SECRET_ACCESS_KEY")
            assert "hunter" not in outcome.err


def test_a_server_that_goes_during_a_run_gets_one_line(prefect_api, closed_port, monkeypatch):
    monkeypatch.setattr("leafflow.ingest.ingest", lambda **_: httpx.get(f"http://127.0.0.1:{closed_port}"))
    run_here("ingest", ".").refused(5, f"{prefect_api} has stopped answering")


def test_serve_needs_a_password_to_leave_loopback(closed_port, tmp_path):
    (tmp_path / "leafflow.toml").write_text("[collections.a]\nsource = '.'")
    with temporary_settings(restore_defaults={PREFECT_API_URL}):
        # The port is taken, so even a serve that ignored the rule would not listen anywhere.
        run_here("serve", "--host", "0.0.0.0", "--port", closed_port).refused(2, "AUTH_STRING")
