"""`forget` leaves nothing of an image in the workspace but its hash, and the models that learnt from it."""

import hashlib
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.leaves import A, B, grow, leaf, put

SECRET = f"leaves/{A}/secret.jpg"
WORKSPACE = Path("leafflow-workspace")


def traces(*texts):
    """The files that hold one of the texts, in use or not."""

    def content(file):
        is_table = file.suffix == ".parquet"
        return str(pq.read_table(file).to_pylist()) if is_table else file.read_text(errors="replace")

    files = (file for file in WORKSPACE.rglob("*") if file.is_file() and "models" not in file.parts)
    return {
        file.relative_to(WORKSPACE).parts[0] for file in files if any(it in content(file) for it in texts)
    }


@pytest.fixture
def sha256(leafflow):
    put(SECRET, leaf(B, 40))
    leafflow("ingest", grow("leaves", (A, B))).succeeded()
    return hashlib.sha256(leaf(B, 40)).hexdigest()


def test_rows_features_and_pictures_go_and_the_rest_stays(leafflow, sha256):
    leafflow("train").succeeded()
    leafflow("review").succeeded()
    leafflow.correct({SECRET: B}).succeeded()
    leafflow("identify", "leaves").succeeded()
    leafflow("compact").succeeded()
    assert traces("secret", sha256) == {"catalogue", "labels", "features", "identifications", "reports"}
    others = [row for row in leafflow.exported("catalogue") if row["sha256"] != sha256]
    assert leafflow.json("forget", SECRET)["models"] == ["quick@1"]
    assert traces("secret", sha256) == set()
    assert (leafflow.exported("catalogue"), Path(SECRET).read_bytes()) == (others, leaf(B, 40))
    assert (
        len(leafflow.exported("features"))
        == len(leafflow.exported("identifications", "--format", "plain"))
        == 12
    )


def test_it_stays_out_wherever_it_lies_until_that_is_undone(leafflow, sha256):
    leafflow("forget", sha256).succeeded()
    shutil.move(SECRET, moved := f"leaves/{B}/moved.jpg")
    for _ in range(2):
        result = leafflow.json("ingest", "leaves")
        assert (result["forgotten"], result["unchanged"], result["failed"]) == (1, 12, [])
        assert "labels" not in traces("moved.jpg")
    assert leafflow.json("train")["images"] == 12
    assert leafflow.json("forget", moved)["models"] == []
    leafflow("identify", moved).refused(6, "leafflow forget")
    assert (traces(sha256), len(leafflow.exported("catalogue"))) == (set(), 12)
    leafflow("forget", "--undo", moved).succeeded()
    assert leafflow.json("ingest", "leaves")["processed"] == 1


def test_a_deleted_image_is_known_by_its_path_and_a_stranger_is_refused(leafflow, sha256):
    Path(SECRET).unlink()
    leafflow("ingest", "leaves").succeeded()
    leafflow("forget", SECRET, "leaves/other.jpg").refused(2, "other.jpg", "nothing was erased")
    assert leafflow.json("forget", SECRET)["forgotten"] == [sha256]
    assert traces("secret", sha256) == set()
