"""What the pages say of a workspace, also as it changes beneath them."""

import re
import shutil
from pathlib import Path

import cv2
import numpy as np

from tests.support.desk import desk_here, form_of, pictured, sha256, words
from tests.support.herbarium import BLANK, LICENCE, MISLABELLED, UNNAMED, barcode
from tests.support.leaves import A, B, C, D, grow, leaf, put


def test_an_empty_workspace_says_what_to_do_and_is_followed_as_it_fills(leafflow):
    with desk_here() as desk:
        assert "leafflow run MY_IMAGES" in words(desk.page("/"))
        for path in ("/browse", "/review", "/models", "/identify", "/reports"):
            desk.page(path)
        assert desk.get("/api/health").json() == {"status": "ok", "model": None}
        assert "no model yet" in desk.identify(leaf(A, 0)).json()["error"]
        assert not Path("leafflow-workspace").exists()

        drawn = {}
        for seeds in (range(2), range(2, 12)):
            for number, (species, seed) in enumerate((it, seed) for it in (A, B, C) for seed in seeds):
                drawn[sha256(put(f"unsorted/{seeds.start}-{number}.jpg", leaf(species, seed)))] = species
            leafflow("ingest", "unsorted").succeeded()
            assert f"unsorted: {3 * len(seeds)} new or changed images" in words(desk.page("/"))
        # There is neither a model nor a label.
        for image in list(drawn)[-1:-30:-12]:
            similar = pictured(desk.page(f"/specimens/{image}/similar"))
            assert (len(similar), image in similar) == (10, False)
            assert [drawn[other] for other in similar[:3]] == [drawn[image]] * 3


def test_home_counts_what_waits_and_links_every_report(desk):
    home = desk.page("/")
    for phrase in ("0 held models", "4 answers to check", "1 failed image ", "quick@1", "47 new or changed"):
        assert phrase in words(home)
    links = re.findall(r'href="(/reports/[^"]+)"', desk.page("/reports").text)
    assert len(links) == len(list(Path("leafflow-workspace/reports").iterdir())) >= 2
    for link in links:
        assert "sandbox" in desk.page(link).headers["Content-Security-Policy"]
    shutil.rmtree("leafflow-workspace/reports")
    assert "Its report" not in words(desk.page("/"))
    assert "Confusion matrix" in words(desk.page("/models/quick@1/card"))


def test_browsing_filters_and_searches(desk, scans):
    def found(**filters):
        by_hash = {sha256(path): name for name, path in scans.items()}
        return sorted(by_hash[image] for image in pictured(desk.page("/browse", **filters)))

    assert found() == found(collection="scans") == sorted(scans)
    assert found(species=B.upper()) == sorted(barcode(number) for number in range(10, 20))
    assert found(status="failed") == [barcode(BLANK)]
    assert found(search="abc0001") == ["ABC0001", "ABC0001_b"]
    assert found(search="urn:specimen:33") == [barcode(33)]
    assert found(search=f"{B.split()[1]} xyz") == [barcode(number) for number in range(10, 20, 2)]
    assert found(search="%") == found(search="' OR 1=1 --") == found(collection="none") == []
    assert len(found(start=40)) == len(scans) - 40
    assert found(start=10**6) == []


def test_a_flag_finds_its_images(leafflow):
    tiny = put("leaves/tiny.jpg", leaf(A, 0, 48))
    leafflow("ingest", grow("leaves")).succeeded()
    with desk_here() as desk:
        assert 'value="too_few_pixels"' in desk.page("/browse").text
        assert sha256(tiny) in pictured(desk.page("/browse", flag="too_few_pixels"))
        assert pictured(desk.page("/browse", flag="pixels")) == []


def test_a_specimen_has_its_record_its_labels_origin_and_a_ranking(desk, scans):
    page = desk.page(f"/specimens/{sha256(scans[barcode(MISLABELLED)])}")
    for phrase in (
        f"Name {C}",
        "Its record",
        "urn:specimen:0",
        LICENCE,
        "country Chile",
        "in cross-validation",
    ):
        assert phrase in words(page)
    assert pictured(page) == [sha256(scans[f"{barcode(MISLABELLED)}_b"])]
    assert A in words(desk.page(f"/specimens/{sha256(scans[barcode(UNNAMED)])}/ranking"))
    assert "the file is empty" in words(desk.page(f"/specimens/{sha256(scans[barcode(BLANK)])}"))


def test_zooming_gives_the_files_own_pixels_upright(leafflow):
    from PIL import Image

    upright = cv2.resize(cv2.imdecode(np.frombuffer(leaf(A, 0), np.uint8), cv2.IMREAD_COLOR), (5000, 4000))
    upright[1000:1100, 3000:3100:2], upright[1000:1100, 3001:3100:2] = 0, 255
    Path("leaves").mkdir()
    (exif := Image.Exif())[0x112] = 6
    Image.fromarray(np.rot90(upright[..., ::-1])).save("leaves/large.jpg", exif=exif, quality=95)
    leafflow("ingest", "leaves").succeeded()
    with desk_here() as desk:
        box = {"left": 0.59375, "top": 0.25, "right": 0.625, "bottom": 0.28125}
        part = desk.page(f"/pictures/{sha256('leaves/large.jpg')}/region", **box).content
    grey = cv2.imdecode(np.frombuffer(part, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert grey.shape == (125, 157)
    assert np.abs(np.diff(grey[50, 40:120].astype(int))).mean() > 100
    assert np.abs(np.diff(grey[50, :25].astype(int))).mean() < 10


def test_a_held_model_is_explained_promoted_and_rolled_back(leafflow):
    leafflow("run", grow("leaves", seeds=range(12))).succeeded()
    wrong = {sha256(put(f"leaves/{B}/wrong-{seed}.jpg", leaf(A, seed))) for seed in range(50, 56)}
    assert not leafflow.json("run", "leaves")["train"]["promoted"]
    with desk_here() as desk:

        def answering():
            return desk.identify(leaf(D, 0)).headers["Leafflow-Model"]

        assert "1 held model " in words(desk.page("/"))
        page = desk.page("/models/quick@2")
        assert "disputes" in words(page)
        assert set(pictured(page)) == wrong
        assert "Confusion matrix" in words(desk.page("/models/quick@2/card"))
        assert answering() == "quick@1"

        promoted = desk.post("/models/quick@2/promote", data=form_of(page))
        assert (answering(), leafflow.json("models", "show")["version"]) == ("quick@2", 2)
        assert "0 held models" in words(desk.page("/"))
        assert desk.post("/models/quick/rollback", data=form_of(page)).status_code == 400
        desk.post("/models/quick/rollback", data=form_of(promoted)).raise_for_status()
        assert answering() == "quick@1"

        Path("leafflow-workspace/models/quick/2/probes.npz").write_bytes(b"damaged")
    with desk_here() as desk:
        assert "probes.npz" in words(desk.page("/"))
        refused = desk.post("/models/quick@2/promote", data=form_of(desk.page("/models/quick@2")))
        assert (refused.status_code, leafflow.json("models", "show")["version"]) == (409, 1)


def test_a_damaged_card_closes_no_page(scans):
    Path("leafflow-workspace/models/quick/1/model.json").write_text("{")
    with desk_here() as desk:
        for path in ("/", "/models"):
            assert "model.json is missing or damaged" in words(desk.page(path))
        desk.page("/review")


def test_a_workspace_and_its_images_in_s3(leafflow, s3):
    leafflow("run", grow(f"{s3}/leaves"), "--workspace", f"{s3}/workspace").succeeded()
    with desk_here(workspace=f"{s3}/workspace") as desk:
        assert "quick@1" in words(desk.page("/"))
        image = pictured(desk.page("/browse", species=A))[0]
        assert desk.page(f"/pictures/{image}/small").headers["Content-Type"] == "image/jpeg"
        assert len(pictured(desk.page(f"/specimens/{image}/similar"))) == 10
        desk.decide(desk.page("/review", image=image), "correct", name=B).raise_for_status()
        assert desk.identify(leaf(C, 40), keep_known=1).json()[0]["species"] == C
    rows = leafflow.exported("catalogue", "--workspace", f"{s3}/workspace")
    assert [row["species"] for row in rows if row["sha256"] == image] == [B]
