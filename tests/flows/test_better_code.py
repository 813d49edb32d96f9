"""A release whose segmenter has improved meets a workspace from the one before."""

import pyarrow.parquet as pq
import pytest

from tests.support.leaves import A, B, grow, leaf, put
from tests.support.runs import QUICK_RECIPE
from tests.support.services import run_process

UPGRADE = """
from leafcore.segmentation.plain.segmenter import PlainBackground
PlainBackground.version += 1
"""


@pytest.mark.prefect
def test_stored_features_serve_until_an_ingest_replaces_them_and_says_so(leafflow, tmp_path):
    grow(tmp_path / "leaves", [A, B])
    (tmp_path / "quick.toml").write_text(QUICK_RECIPE)
    leafflow("run", "leaves", "--recipe", "quick.toml").succeeded()
    put(tmp_path / "upgrade/sitecustomize.py", UPGRADE.encode())

    def upgraded(*words):
        environment = {
            "PYTHONPATH": str(tmp_path / "upgrade"),
            "LEAFFLOW_SCHEDULER": "",
            "LEAFFLOW_WORKERS": "1",
        }
        return run_process(*words, env=environment).succeeded()

    (tmp_path / "leaves").rename(tmp_path / "away")
    upgraded("export", "features", "features.parquet")
    assert len(pq.read_table("features.parquet")) == 12
    retrained = upgraded("train", "--json").json
    assert (retrained["images"], retrained["promoted"]) == (12, True)

    (tmp_path / "away").rename(tmp_path / "leaves")
    image = put(tmp_path / f"leaves/{B}/new.jpg", leaf(B, 40))
    summary = upgraded("ingest", "leaves").out
    assert "13 processed" in summary
    assert "12 images were described again" in summary
    assert upgraded("identify", image, "--model", "quick@1", "--json").json[0]["top"][0]["species"] == B
