import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import leafcore
from leafcore.errors import RecipeError
from leafcore.model.files import recipe_of
from leafcore.networks.checkpoint import find_checkpoint
from leafcore.recipes import load_recipe, parse_recipe
from tests.support.leaves import A, leaf


@pytest.fixture
def folder(tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "config.json").write_text("{}")
    (model / "model.safetensors").write_bytes(b"weights")
    return model


def recipe_with(model):
    return parse_recipe({"name": "mine", "descriptors": {"embedding": {"model": str(model)}}})


def test_without_the_extra_another_kind_of_model_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(RecipeError, match=r'needs the extra `deep`.*pip install ".\[deep\]"'):
        leafcore.LeafFeatures(recipe_with(folder)).transform([leaf(A, 0)])


def test_the_normalisation_may_be_in_a_processors_settings(folder):
    before = find_checkpoint(str(folder))
    settings = {"image_processor": {"image_mean": [0.5] * 3, "image_std": 0.25}}
    (folder / "processor_config.json").write_text(json.dumps(settings))
    now = find_checkpoint(str(folder))
    assert (now.normalisation, now.digest != before.digest) == (([0.5] * 3, [0.25] * 3), True)


def test_a_model_of_format_2_keeps_the_normalisation_that_it_learnt_with(folder):
    then = recipe_with(folder)
    card = {"recipe": then.document, "fingerprint": then.fingerprint}
    (folder / "processor_config.json").write_text('{"image_processor": {"image_mean": [0.5, 0.5, 0.5]}}')
    assert recipe_of(card | {"format": 2}).fingerprint == card["fingerprint"]
    assert recipe_of(card | {"format": 3}).fingerprint != card["fingerprint"]


@pytest.mark.parametrize(
    ("model", "revision"), [("facebook/dinov2-small", "ed25f3a31f01"), ("someone/network@v2", "v2/")]
)
def test_a_download_asks_for_its_revision_and_shows_its_progress(model, revision, tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200)
            self.send_header("X-Repo-Commit", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
            self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content)

    content = b'{"image_mean": 0.5}'
    script = f"from leafcore.networks.checkpoint import find_checkpoint; find_checkpoint({model!r})"
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        # With this position, the bar is drawn as on a terminal.
        env |= {"HF_HUB_CACHE": str(tmp_path), "TQDM_POSITION": "-1", "HF_HUB_ETAG_TIMEOUT": "2000000000"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    assert [path for path in asked if f"/resolve/{revision}" not in path] == []
    assert "model.safetensors: 100%" in done.stderr


@pytest.mark.parametrize("changed", ["model.safetensors", "config.json", "preprocessor_config.json"])
def test_the_fingerprint_follows_the_contents_and_not_the_place(folder, changed):
    copy = shutil.copytree(folder, folder.with_name("copy"))
    assert recipe_with(copy).fingerprint == recipe_with(folder).fingerprint
    (copy / changed).write_text('{"other": 1}')
    assert recipe_with(copy).fingerprint != recipe_with(folder).fingerprint


@pytest.mark.weights
def test_a_copy_of_the_hub_model_is_the_same_model(tmp_path):
    recipe = load_recipe("sheet")
    table = recipe.document["descriptors"]["embedding"]
    (tmp_path / "copy").symlink_to(find_checkpoint(table["model"]).folder)
    moved = {"embedding": table | {"model": str(tmp_path / "copy")}}
    assert parse_recipe(recipe.document | {"descriptors": moved}).fingerprint == recipe.fingerprint


def test_a_relative_folder_is_stored_as_an_absolute_one(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert recipe_with("model").document["descriptors"]["embedding"]["model"] == str(folder)


def test_every_shard_counts_and_must_be_there(folder):
    (folder / "model.safetensors").rename(folder / "one.safetensors")
    shards = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(shards))
    with pytest.raises(RecipeError, match="has no complete"):
        find_checkpoint(str(folder))
    digests = set()
    for content in (b"some", b"others"):
        (folder / "two.safetensors").write_bytes(content)
        digests.add(find_checkpoint(str(folder)).digest)
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("model.safetensors", "pytorch_model.bin", "pickles are never loaded"),
        ("config.json", "x", "no config.json"),
    ],
)
def test_an_incomplete_folder_is_refused(folder, old, new, cause):
    (folder / old).rename(folder / new)
    with pytest.raises(RecipeError, match=cause):
        find_checkpoint(str(folder))


def test_a_mistyped_folder_is_refused(tmp_path):
    with pytest.raises(RecipeError, match="is no folder"):
        find_checkpoint(str(tmp_path / "absent"))


@pytest.mark.weights
def test_cached_weights_need_no_hub_and_an_unknown_name_is_refused():
    asked = []

    class EmptyHub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

    digest = find_checkpoint("facebook/dinov2-small").digest
    script = (
        "from leafcore.networks.checkpoint import find_checkpoint\n"
        "print(find_checkpoint('facebook/dinov2-small').digest)\n"
        "find_checkpoint('nobody/nothing')"
    )
    with HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_OFFLINE": "0"}
        done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
        hub.shutdown()
    assert done.stdout.strip() == digest
    assert set(asked) == {"/nobody/nothing/resolve/main/config.json"}
    assert "RecipeError: model 'nobody/nothing' is no folder and cannot be fetched" in done.stderr
