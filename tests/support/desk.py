"""The curator's desk on a real port, and a client that reads its pages as a person would."""

import hashlib
import re
import socket
import threading
from contextlib import contextmanager
from html import unescape
from pathlib import Path

import httpx
import pytest
import uvicorn

from leafflow.settings import load_settings
from leafflow.web.app import create_app
from leafflow.web.guard import Access
from tests.support.services import wait_for

TOKEN = "a-token-for-tests"


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def words(response):
    """A page's text."""
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", response.text, flags=re.S)).split())


def pictured(response):
    """The hash of each thumbnail."""
    return re.findall(r"/pictures/(\w+)/small", response.text)


def form_of(response):
    return {
        name: unescape(value) for name, value in re.findall(r'name="(\w+)" value="([^"]*)"', response.text)
    }


class Client(httpx.Client):
    """With the token as a program sends it, and the cookies of one browser."""

    def __init__(self, url, token=TOKEN, curator="A. Curator"):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=url, headers=headers, follow_redirects=True, timeout=120, trust_env=False)
        self.url, self.curator = url, curator

    def page(self, path, **parameters):
        """Once the workspace has been read."""
        return wait_for(
            lambda: "Opening the workspace" not in (it := self.get(path, params=parameters)).text and it
        ).raise_for_status()

    def decide(self, page, action, **typed):
        return self.post("/review", data=form_of(page) | {"curator": self.curator, "action": action, **typed})

    def identify(self, *images, **parameters):
        files = [("images", (f"{number}.jpg", image)) for number, image in enumerate(images)]
        return self.post("/api/identify", files=files, params=parameters)


@contextmanager
def desk_here(**settings):
    """A desk in this process, on the workspace of the current folder. It starts no helper ahead of need."""
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setattr("leafflow_tasks.desk.desk.Desk._warm_up", lambda _: None)
        patch.setattr("leafflow.web.review.prepare", lambda *_: None)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port, chosen = listener.getsockname()[1], load_settings(**settings)
        app = create_app(chosen, Access(TOKEN, "127.0.0.1", port, chosen.ui_url))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with Client(f"http://127.0.0.1:{port}") as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
