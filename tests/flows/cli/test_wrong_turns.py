"""Each is answered by one line that says what to do, and by its exit code."""

import json

import pytest

from tests.support.leaves import A, grow, leaf, put


@pytest.mark.parametrize(
    ("words", "code", "phrase"),
    [
        ("run leafs", 2, "leafs: no such file or folder; check the path"),
        ("run leaves --recipe leef", 2, "did you mean 'leaf'"),
        ("run leaves --classifier svn", 2, "did you mean 'svm'"),
        ("run leaves --labels labels.csv", 2, "labels.csv: no such file"),
        ("run leaves --rank order", 2, "'species', 'genus' or 'family'"),
        ("run leaves --recipie leaf", 2, "--recipe"),
        ("run", 2, "SOURCE"),
        ("trian", 2, "train"),
        ("train", 2, "run `leafflow run SOURCE`"),
        ("identify leaves", 2, "run `leafflow run SOURCE`"),
        ("identify leaves --output answers.doc", 2, "end the name in one of .csv"),
    ],
)
def test_a_mistyped_command_leaves_nothing_behind(words, code, phrase, leafflow, tmp_path):
    grow(tmp_path / "leaves", seeds=[0])
    leafflow(*words.split()).refused(code, phrase)
    assert [path.name for path in tmp_path.iterdir()] == ["leaves"]


def test_no_labels_then_one_species_and_no_model_yet(leafflow, tmp_path):
    image = put(tmp_path / "leaves/loose.jpg", leaf(A, 99))
    leafflow("run", "leaves").refused(3, "folder per species", "--labels")
    grow(tmp_path / "leaves", [A])
    leafflow("run", "leaves").refused(3, "at least two classes", A)
    leafflow("identify", image).refused(4, "no model yet; run `leafflow train`")
    assert "no model yet" in json.loads(leafflow("identify", image, "--json").out)["error"]
