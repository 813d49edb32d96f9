"""Terminals, disks, proxies and file names that are not as ours are."""

import os
import shutil
import socket
import subprocess

import pytest

from leafflow_tasks.identify import few_images
from tests.support.leaves import A, B, grow, leaf, put
from tests.support.quick import without_prefect
from tests.support.runs import QUICK_RECIPE
from tests.support.services import BIN, run_here, run_process

LATIN = os.fsdecode(b"caf\xe9.jpg")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, prefect_api, scheduler):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "quick.toml").write_text(QUICK_RECIPE)
    options = "--recipe", folder / "quick.toml", "--scheduler", scheduler, "--workspace", folder / "workspace"
    with without_prefect():
        run_here("run", grow(folder / "leaves", [A, B]), *options).succeeded()
    return folder / "workspace"


@pytest.fixture
def leafflow(leafflow, trained, tmp_path):
    shutil.copytree(trained, "leafflow-workspace")
    put(tmp_path / "new/银杏.jpg", leaf(A, 30))
    return leafflow


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_cannot_be_written_is_an_error(leafflow, unbuffered):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [BIN / "leafflow", "identify", "new", "--json"],
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr.count("\n")) == (5, 1)
    assert "No space left" in done.stderr


def test_a_name_that_the_terminal_cannot_show_is_spelt_out(leafflow):
    outcome = run_process("identify", "new", env={"PYTHONIOENCODING": "cp1252"}).succeeded()
    assert r"\u94f6\u674f.jpg" in outcome.out


@pytest.mark.parametrize("few", [64, 0], ids=["in this process", "on the cluster"])
@pytest.mark.parametrize("sources", [["new"], ["new/银杏.jpg", f"new/{LATIN}"]], ids=["folder", "files"])
def test_an_image_whose_name_is_not_utf_8_fails_alone(leafflow, tmp_path, monkeypatch, sources, few):
    monkeypatch.setattr(few_images, "_FEW", few)
    (tmp_path / "new" / LATIN).write_bytes(leaf(B, 30))
    good, bad = leafflow("identify", *sources, "--json").json
    assert good["top"][0]["species"] == A
    assert (bad["status"], bad["reason"]) == ("failed", "its name is not valid UTF-8; rename it")
    assert bad["source"].endswith(r"caf\xe9.jpg")


@pytest.mark.parametrize(
    "words",
    [
        ["ingest", LATIN],
        ["ingest", "new", "--pattern", LATIN],
        ["status", "--workspace", LATIN],
        ["export", "catalogue", f"{LATIN}.csv"],
    ],
)
def test_an_argument_that_is_not_utf_8_is_refused_by_name(leafflow, words):
    leafflow(*words).refused(2, r"caf\xe9.jpg", "not valid UTF-8")


@pytest.fixture
def proxied():
    """The variables for a SOCKS proxy that refuses every connection."""
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{dead.getsockname()[1]}"
        yield lambda kind: {"all_proxy": f"{kind}://{address}", "no_proxy": "", "NO_PROXY": ""}


@pytest.mark.parametrize("kind", ["socks5", "socks"])
def test_a_socks_proxy_is_passed_by(leafflow, proxied, kind):
    assert run_process("ingest", "new", "--json", env=proxied(kind)).json["processed"] == 1


def test_a_kind_of_proxy_that_cannot_be_used_is_named(leafflow, proxied):
    run_process("ingest", "new", env=proxied("socks4")).refused(2, "all_proxy", "socks5://")


def test_a_run_that_cannot_train_still_tells_of_its_ingest(leafflow):
    outcome = leafflow("run", "new", "--recipe", "sandalwood")
    outcome.refused(3, "folder per species")
    assert "Collection new: 1 images found, 1 processed" in outcome.out
    assert '"unchanged": 1' in leafflow("run", "new", "--json").out


@pytest.mark.parametrize(
    ("words", "command"), [([], "identify"), (["models"], "rollback"), (["export"], "traits")]
)
def test_a_bare_command_shows_its_help(words, command):
    assert command in run_here(*words).succeeded().out
