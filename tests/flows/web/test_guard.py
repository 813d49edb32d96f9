"""Who is let in, and what can be asked for."""

import http.client
import socket
from pathlib import Path

import httpx
import pytest

from tests.support.desk import TOKEN, desk_here, form_of, pictured, sha256, words
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.services import run_here


@pytest.fixture
def browser(desk):
    with httpx.Client(base_url=desk.url, trust_env=False, timeout=60) as client:
        yield client


def test_nothing_is_served_without_the_token(desk, browser, scans):
    image = sha256(scans["stray"])
    paths = ["/", "/browse", "/review", "/models", "/identify", "/reports", "/names", "/static/desk.js"]
    paths += [f"/specimens/{image}", f"/pictures/{image}/small", "/reports/model-quick-1.html"]
    for path in [*paths, "/api/health", "/api/models", "/api/openapi.json"]:
        desk.page(path)
        for wrong in ({}, {"Authorization": "Bearer "}, {"Authorization": f"Bearer {TOKEN}x"}):
            assert browser.get(path, headers={k: v.strip() for k, v in wrong.items()}).status_code == 401
        assert browser.get(path, params={"token": "é"}).status_code == 401
    assert browser.post("/api/identify", files={"images": leaf(A, 0)}).status_code == 401


def test_the_link_becomes_a_cookie_and_leaves_the_address(desk, browser):
    opened = browser.get("/browse", params={"token": TOKEN, "status": "failed"})
    assert (opened.status_code, opened.headers["Location"]) == (303, "/browse?status=failed")
    assert "httponly" in opened.headers["Set-Cookie"].lower()
    assert TOKEN not in opened.headers["Set-Cookie"]
    assert browser.get("/models").status_code == 200
    assert browser.get(f"{desk.url}//other.invalid/?token={TOKEN}").headers["Location"] == "/other.invalid/"


def test_a_write_from_another_site_is_refused(leafflow, desk, browser):
    form = form_of(desk.page("/review", queue="doubts")) | {"curator": "A. Curator", "action": "accept"}
    before = leafflow.species()
    browser.get("/", params={"token": TOKEN})
    for origin in ("http://other.invalid", "http://127.0.0.1:1", "null", None):
        assert (
            browser.post("/review", data=form, headers={"Origin": origin} if origin else {}).status_code
            == 403
        )
    assert desk.post("/review", data=form, headers={"Origin": "http://other.invalid"}).status_code == 403
    assert leafflow.species() == before
    assert browser.post("/review", data=form, headers={"Origin": desk.url}).status_code == 303
    assert leafflow.species() != before


def test_a_foreign_host_is_refused_but_for_the_one_in_the_settings(leafflow):
    with desk_here(ui_url="https://Desk.example.org/") as desk:
        hosts = ["localhost:1", "desk.example.org", "other.invalid", "127.0.0.1.other.invalid", "a@localhost"]
        statuses = [desk.get("/api/health", headers={"Host": host}).status_code for host in hosts]
        assert statuses == [200, 200, 400, 400, 400]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAFFLOW_UI_URL", "https://example.org/desk")
        run_here("ui").refused(2, "LEAFFLOW_UI_URL", "no path")


def test_a_port_that_is_taken_is_named(leafflow):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run_here("ui", "--port", port := taken.getsockname()[1]).refused(2, f"port {port}", "another")


def test_only_catalogued_images_are_served(leafflow):
    leafflow("ingest", grow("leaves")).succeeded()
    secret = put("secret.jpg", leaf(B, 99))
    replaced, forgotten = (sha256(f"leaves/{A}/{seed}.jpg") for seed in (0, 1))
    with desk_here() as desk:
        assert {replaced, forgotten} < set(pictured(desk.page("/browse")))
        desk.page(f"/pictures/{forgotten}/small")
        put(f"leaves/{A}/0.jpg", leaf(B, 99))
        leafflow("forget", forgotten).succeeded()
        assert "has changed since" in words(desk.get(f"/pictures/{replaced}/large"))
        for image in (sha256(secret), replaced, forgotten):
            assert desk.get(f"/pictures/{image}/small").status_code == 404
        for path in (
            "/reports/..%2F..%2Fsecret.jpg",
            f"/reports/{Path(secret).resolve()}",
            "/static/..%2Fapp.py",
        ):
            assert desk.get(path).status_code == 404


def test_a_request_over_the_limit_is_refused_unread(desk, monkeypatch):
    connection = http.client.HTTPConnection(desk.base_url.host, desk.base_url.port, timeout=30)
    connection.request("POST", "/api/identify", headers={**desk.headers, "Content-Length": str(10**10)})
    with connection.getresponse() as response:
        assert (response.status, b"256 MB" in response.read()) == (413, True)
    connection.close()

    monkeypatch.setattr("leafflow.web.guard.MOST_UPLOAD_BYTES", 10_000)
    whole = desk.build_request("POST", "/api/identify", files={"images": bytes(20_000)})
    kind = {"Content-Type": whole.headers["Content-Type"]}
    assert desk.post("/api/identify", content=iter([whole.read()]), headers=kind).status_code == 413
