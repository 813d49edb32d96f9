import hashlib
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dwca.darwincore.utils import qualname
from dwca.read import DwCAReader
from PIL import Image

import leafcore
from leafcore.images.drawing import draw_mask
from tests.support import herbarium as h
from tests.support.herbarium import barcode, by_name, write_csv
from tests.support.leaves import A, B, leaf, put

DWC = "http://rs.tdwg.org/dwc/terms/"
READERS = {
    "csv": pd.read_csv,
    "tsv": partial(pd.read_csv, sep="\t"),
    "xlsx": pd.read_excel,
    "parquet": pd.read_parquet,
    "json": partial(pd.read_json, precise_float=True),
}


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_exported_features_are_those_of_the_python_interface(herbarium, leafflow, suffix):
    assert leafflow("export", "features", f"out.{suffix}", "--json").json["rows"] == 46
    table = READERS[suffix](f"out.{suffix}").set_index("source")
    image, transformer = herbarium.scans / "box 1/ABC0001.jpg", leafcore.LeafFeatures("leaf")
    [expected] = transformer.fit_transform([image])
    assert list(table.columns) == ["sha256", "species", *transformer.get_feature_names_out()]
    sha256, species, *values = table.loc[str(image)]
    assert (sha256, species) == (hashlib.sha256(image.read_bytes()).hexdigest(), A)
    np.testing.assert_array_equal(np.float32(values), expected)
    assert pd.isna(table["species"][f"{herbarium.scans}/box 2/{barcode(h.DOUBTFUL)}.jpg"])


@pytest.mark.parametrize("suffix", READERS)
def test_the_catalogue_is_the_same_in_every_format(herbarium, leafflow, catalogue, suffix):
    assert leafflow("export", "catalogue", f"out.{suffix}").code == 0
    rows = by_name(READERS[suffix](f"out.{suffix}").astype(object).fillna("").to_dict("records"))
    for name, expected in catalogue().items():
        for column in ("status", "species", "occurrence_id", "sha256", "reason"):
            assert rows[name][column] == expected[column]


def test_copies_and_conflicts_have_their_status_and_a_formula_stays_text(leafflow, catalogue):
    for path, seed in (("Acer/1", 1), ("Acer/2", 1), ("Acer/3", 2), ("=1+1/4", 2), ("=1+1/5", 3)):
        put(f"leaves/{path}.jpg", leaf(A, seed))
    assert leafflow("ingest", "leaves").code == 0
    rows = catalogue()
    assert [rows[name]["status"] for name in "12345"] == ["ok", "duplicate", "conflict", "conflict", "ok"]
    assert rows["5"]["species"] == "'=1+1"
    assert leafflow("export", "catalogue", "out.xlsx").code == 0
    # A formula would have no value until a spreadsheet ran it.
    assert set(pd.read_excel("out.xlsx")["species"]) == {"Acer", "=1+1"}
    assert leafflow("export", "features", "out.parquet", "--json").json["rows"] == 5


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("catalogue out.xls", "did you mean '.xlsx'"),
        ("traits out.zip", "cannot be written as '.zip'"),
        ("features out.csv --collection scan", "did you mean 'scans'"),
        ("features out.csv --recipe sandalwood", "ingest SOURCE --recipe sandalwood"),
        ("identifications out.csv", "nothing has been identified"),
        ("traits out.csv --pixels-per-mm 0", "must be above 0"),
        ("traits out.csv --scale-column scael", "did you mean 'scale'"),
        ("traits out.csv --scale-column country", "is 'Chile'"),
        ("links out.txt --labels absent.zip", "absent.zip: no such file"),
    ],
)
def test_an_export_that_cannot_be_made_says_why_and_leaves_no_file(herbarium, leafflow, words, phrase):
    leafflow("export", *words.split()).refused(2, phrase)
    assert os.listdir() == ["leafflow-workspace"]


def test_identifications_go_back_to_their_occurrences(herbarium, leafflow, exported):
    assert leafflow("identify", herbarium.scans, "--keep-known", 1).code == 0
    assert leafflow("export", "identifications", "out.zip").code == 0
    with DwCAReader("out.zip") as archive:
        found = {row.id: [part.data for part in row.extensions] for row in archive}
    [two_views] = found["901"]
    assert two_views[qualname("scientificName")] == A
    assert two_views[qualname("identifiedBy")] == "leafflow model leaf version 1"
    assert str(900 + h.BLANK) not in found
    assert len(found) == len(exported("identifications")) == h.UNSCANNED + 1

    symbiota = exported("identifications", "--format", "symbiota", "--undetermined", "--collection", "scans")
    assert [(row["catalogNumber"], row["sciname"], row["isCurrent"]) for row in symbiota] == [
        (barcode(number), A, "0") for number in (h.UNNAMED, h.DOUBTFUL, h.GENUS_ONLY)
    ]
    plain = by_name(exported("identifications", "--format", "plain"))
    assert (len(plain), plain["stray"]["species"], plain[barcode(h.BLANK)]["status"]) == (47, B, "failed")


@pytest.mark.prefect
def test_traits_are_in_pixels_and_in_millimetres_only_where_there_is_a_scale(herbarium, exported):
    rows = by_name(exported("traits", "--scale-column", "scale"))
    scaled, unscaled = rows["XYZ0002"], rows["ABC0003"]
    assert float(scaled["area_px2"]) == pytest.approx(draw_mask(A, 2, 256).sum(), rel=0.02)
    assert float(scaled["area_mm2"]) == pytest.approx(float(scaled["area_px2"]) / 2.5**2)
    assert float(scaled["length_mm"]) == pytest.approx(float(scaled["length_px"]) / 2.5)
    assert (unscaled["length_mm"], unscaled["area_mm2"], unscaled["occurrence_id"]) == (
        "",
        "",
        "urn:specimen:3",
    )
    assert float(unscaled["length_px"]) > float(unscaled["width_px"]) > 0
    assert "empty" in rows[barcode(h.BLANK)]["reason"]


def test_a_table_of_scales_outranks_dpi_tags_which_count_only_on_request(leafflow, exported):
    for name in ("listed", "tagged", "plain"):
        put(f"leaves/{name}.jpg", leaf(A, 0))
        with Image.open(f"leaves/{name}.jpg") as image:
            image.copy().save(f"leaves/{name}.jpg", **({} if name == "plain" else {"dpi": (254, 254)}))
    assert leafflow("ingest", "leaves").code == 0
    assert {row["pixels_per_mm"] for row in exported("traits")} == {""}

    scales = write_csv("scales.csv", [{"Image": "listed.jpg", "Pixels per mm": "4"}])
    options = "--scales", scales, "--use-dpi", "--pixels-per-mm", 2
    assert leafflow("export", "traits", "out.zip", "--format", "dwc", *options).code == 0
    with DwCAReader("out.zip") as archive:
        facts = {
            (Path(row.id).stem, part.data[f"{DWC}measurementUnit"]): part.data[f"{DWC}measurementValue"]
            for row in archive
            for part in row.extensions
            if part.data[f"{DWC}measurementType"] == "length"
        }
    found = {name: float(facts[name, "px"]) / float(facts[name, "mm"]) for name, _ in facts}
    assert found == pytest.approx({"listed": 4, "tagged": 10, "plain": 2})
