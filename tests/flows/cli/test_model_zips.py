"""Models that are handed over as one zip."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import leafcore
from leafcore.errors import ModelError
from leafcore.model.files import CHECKSUMS, checksums_file
from leafcore.model.zips import zipped
from leafflow_tasks.storage.uris import locate
from tests.support.leaves import A, B, C, D, grow, leaf, put
from tests.support.quick import without_services


@pytest.fixture
def leafflow(tmp_path):
    with without_services(tmp_path) as quick:
        quick("run", grow("private-folder")).succeeded()
        quick("models", "export", "quick@1", "quick.zip").succeeded()
        put("new.jpg", leaf(A, 40))
        yield quick


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def all_it_holds(content):
    """Unpacked to the bottom."""
    if content.startswith(b"PK"):
        return b" ".join(name.encode() + all_it_holds(inner) for name, inner in members(content).items())
    if content.startswith(b"PAR1"):
        return str(pq.ParquetFile(io.BytesIO(content)).read().to_pydict()).encode()
    return content


def without_similar(answers):
    return [answer | {"similar": [like["species"] for like in answer["similar"]]} for answer in answers]


def test_the_zip_names_no_path_or_bucket(leafflow, s3, tmp_path):
    bucket = s3.split("/")[2]
    leafflow("ingest", grow(f"{s3}/scans", (B,), range(20, 26)), "--collection", bucket).succeeded()
    for seed in range(50, 58):
        put(f"private-folder/{B}/wrong-{seed}.jpg", leaf(A, seed))
    leafflow("run", "private-folder").succeeded()
    assert leafflow.json("models", "show", "quick@2")["gate"]["disputed"]
    leafflow("models", "export", "quick@2", f"{s3}/quick.zip").succeeded()

    original = zipped(
        {file.name: file.read_bytes() for file in Path("leafflow-workspace/models/quick/2").iterdir()}
    )
    for private in (bucket, "private-folder", tmp_path.name):
        assert private.encode() in all_it_holds(original)
        assert private.encode() not in all_it_holds(locate(f"{s3}/quick.zip").read())
    assert leafcore.load_model(f"{s3}/quick.zip").species == sorted([A, B, C])


def test_a_zip_or_a_folder_answers_with_no_workspace(leafflow, monkeypatch):
    expected = without_similar(leafflow.json("identify", "new.jpg"))
    shutil.unpack_archive("quick.zip", "unpacked/quick")
    shutil.make_archive("packed again", "zip", "unpacked")
    shutil.move("leafflow-workspace", "elsewhere")
    for model in ("quick.zip", "packed again.zip", "unpacked/quick", "elsewhere/models/quick/1"):
        assert without_similar(leafflow.json("identify", "new.jpg", "--model", model)) == expected
        assert leafcore.load_model(model).identify("new.jpg")[0].confidence == expected[0]["confidence"]
    assert not Path("leafflow-workspace").exists()

    monkeypatch.setattr("leafflow_tasks.identify.few_images._FEW", 0)
    assert without_similar(leafflow.json("identify", "new.jpg", "--model", "quick.zip")) == expected
    assert not Path("leafflow-workspace/identifications").exists()


def test_an_imported_model_is_one_like_any_other(leafflow):
    expected = without_similar(leafflow.json("identify", "new.jpg"))
    shutil.rmtree("leafflow-workspace")
    assert "It is in production" in leafflow("models", "import", "quick.zip").succeeded().out
    assert "here already, as quick@1" in leafflow("models", "import", "quick.zip").succeeded().out
    assert without_similar(leafflow.json("identify", "new.jpg")) == expected
    assert [row["species"] for row in leafflow.exported("identifications", "--format", "plain")] == [A]
    assert leafflow.json("review")["specimens"] == []
    leafflow("models", "export", "quick", "again.zip").succeeded()
    assert leafflow.json("run", grow("private-folder", (A, B, C, D)))["train"]["promoted"]


def test_an_import_does_not_take_production_from_another(leafflow):
    imported = leafflow.json("models", "import", "quick.zip")
    assert (imported["version"], imported["promoted"]) == (2, False)
    assert leafflow.json("models", "show")["version"] == 1
    assert leafflow.json("models", "import", "quick.zip", "--name", "theirs")["promoted"]
    leafflow("models", "import", "quick.zip", "--name", "../out").refused(2, "cannot name a model")


def test_a_damaged_zip_is_refused_and_changes_nothing(leafflow):
    whole = Path("quick.zip").read_bytes()
    files = members(whole)
    card = json.loads(files["model.json"])

    def resealed(**changes):
        sealed = {name: files[name] for name in files if name != CHECKSUMS}
        sealed["model.json"] = json.dumps(card | changes).encode()
        return zipped(sealed | {CHECKSUMS: checksums_file(sealed)})

    shutil.rmtree("leafflow-workspace")
    for content, cause in [
        (whole[:-50], "cut short"),
        (whole[:2000] + bytes(50) + whole[2050:], "damaged"),
        (zipped({"notes.txt": b""}), "holds no models"),
        (zipped(files | {"probes.npz": b"other"}), "probes.npz is missing or does not match"),
        (zipped(files | {"padding": bytes(120_000_000)}), "would unpack to"),
        (resealed(format=99), "newer release"),
        (resealed(metrics={}), "incomplete"),
    ]:
        leafflow("models", "import", put("bad.zip", content)).refused(4, "bad.zip", cause)
    leafflow("models", "import", "none.zip").refused(2, "none.zip", "no such file")
    leafflow("models", "import", put("bad.zip", resealed(name="../out"))).refused(2, "cannot name a model")
    assert not Path("leafflow-workspace").exists()
    with pytest.raises(ModelError, match="no zip"):
        leafcore.load_model("new.jpg")
