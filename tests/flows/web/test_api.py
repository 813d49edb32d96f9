import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from tests.faults import treachery
from tests.support.desk import Client
from tests.support.leaves import A, B, leaf, put
from tests.support.runs import listening_on, started
from tests.support.services import BIN, wait_for

STAGED = Path(__file__).parents[2] / "faults/staged"


def rounded(value):
    """The command answers for its images at once, which moves the last digits."""
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 3))


def test_identify_returns_what_the_command_prints(leafflow, desk):
    images = [leaf(A, 70), b"no image", leaf(B, 71)]
    files = [put(f"{number}.jpg", image) for number, image in enumerate(images)]
    for options in ({}, {"top": 2, "similar": 0, "keep_known": 0.5}):
        flags = (word for name, value in options.items() for word in (f"--{name.replace('_', '-')}", value))
        printed = leafflow.json("identify", *files, *flags)
        named = [row | {"source": Path(row["source"]).name} for row in printed]
        assert rounded(desk.identify(*images, **options).json()) == rounded(named)

    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda image: desk.identify(image, keep_known=1).json(), images[::2] * 12)
        assert [answer["species"] for [answer] in answers] == [A, B] * 12


def test_the_models_and_the_description(leafflow, desk):
    assert desk.get("/api/models").json() == leafflow.json("models", "list")
    assert desk.get("/api/models/quick@latest").json() == leafflow.json("models", "show", "quick@latest")
    assert desk.get("/api/health").json() == {"status": "ok", "model": "quick@1"}
    description = desk.get("/api/openapi.json").json()
    assert set(description["paths"]) == {
        "/api/identify",
        "/api/models",
        "/api/models/{reference}",
        "/api/health",
    }
    assert description["paths"]["/api/identify"]["post"]["security"] == [{"HTTPBearer": []}]
    assert set(description["components"]["schemas"]["Identification"]["properties"]) == set(
        desk.identify(b"").json()[0]
    )


def test_it_follows_production_without_a_restart(leafflow, desk):
    def answering():
        return desk.identify(leaf(A, 70)).headers["Leafflow-Model"]

    assert answering() == "quick@1"
    leafflow("train", "--rank", "family", "--name", "quick").succeeded()
    leafflow("models", "promote", "quick@2").succeeded()
    wait_for(lambda: answering() == "quick@2", seconds=10)
    assert desk.identify(leaf(A, 70), keep_known=1).json()[0]["species"] == "Syntheticaceae"
    assert desk.identify(leaf(A, 70), keep_known=1, model="quick@1").json()[0]["species"] == A


def test_a_bad_request_is_told_its_cause(desk, trained):
    for response, status, cause in [
        (desk.post("/api/identify"), 422, "images"),
        (desk.identify(b"", top=0), 422, "top"),
        (desk.identify(b"", model="quik"), 400, "did you mean 'quick'"),
        (desk.identify(b"", model=str(trained / "leafflow-workspace/models/quick/1")), 400, "no model of"),
        (desk.identify(*[b""] * 65), 413, "64 images"),
    ]:
        assert response.status_code == status
        assert cause in response.json()["error"]


def test_an_upload_that_crashes_or_hangs_fails_alone(leafflow, tmp_path, monkeypatch):
    from leafcore.descriptors import DESCRIPTORS

    monkeypatch.setitem(DESCRIPTORS, "treacherous", "tests.faults.treachery:Treacherous")
    for species, name in enumerate(("Acer rubrum", "Quercus alba")):
        for seed in range(6):
            put(f"leaves/{name}/{seed}.png", treachery.harmless(species, seed))
    leafflow("run", "leaves", "--recipe", STAGED / "recipe.toml", "--classifier", "lda").succeeded()
    environment = {"PYTHONPATH": f"{STAGED}:{STAGED.parents[2]}", "LEAFFLOW_IMAGE_TIMEOUT": 2}
    with started([BIN / "leafflow", "ui", "--port", 0, "--json"], tmp_path, **environment) as process:
        said = json.loads(process.stdout.readline())
        assert listening_on([process]) == {"127.0.0.1"}
        with Client(said["url"], httpx.URL(said["link"]).params["token"]) as desk:
            bad = map(treachery.poisoned, (treachery.CRASH, treachery.HANG_WITH_GIL))
            crashed, hung, good = desk.identify(*bad, treachery.harmless(1, 9), keep_known=1).json()
            assert "crashes the decoder" in crashed["reason"]
            assert "not done after 2 s" in hung["reason"]
            assert good["species"] == "Quercus alba"
            desk.page("/")
