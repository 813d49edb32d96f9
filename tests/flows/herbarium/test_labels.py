import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from dwca.darwincore.utils import qualname
from dwca.read import DwCAReader

from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.workspace import Workspace
from tests.support import herbarium as h
from tests.support.herbarium import barcode, by_name, read_csv, write_archive, write_csv
from tests.support.leaves import A, B, C, D, leaf, put


def manifest(model):
    version = Registry(Workspace.open("leafflow-workspace")).resolve(model, "latest")
    return by_name(version.manifest().to_pylist())


def links_in(file):
    return re.findall('url = "(.*)"\noutput = "(.*)"', locate(file).read().decode())


def test_an_archive_labels_scans_named_by_barcode(herbarium, catalogue):
    rows = catalogue()
    columns = ("status", "species", "verbatim", "occurrence_id", "institution", "licence", "label_origin")
    expected = ["ok", A, f"{A} L.", "urn:specimen:1", "ABC", h.LICENCE, "table"]
    assert [rows["ABC0001"][column] for column in columns] == expected
    assert [rows["ABC0001_b"][column] for column in columns] == expected
    assert (rows["stray"]["species"], rows[barcode(h.BLANK)]["status"]) == ("", "failed")


def test_what_did_not_match_is_listed_and_missing_links_are_ready_to_download(herbarium, leafflow):
    labels = herbarium.ingest["labels"]
    assert [(row["problem"], row["line"], row["key"]) for row in read_csv(labels["report"])] == [
        ("image has no row", "", "box 0/stray.jpg"),
        ("row has no image", str(h.UNSCANNED + 2), barcode(h.UNSCANNED)),
    ]
    assert links_in(labels["missing_links"]) == [(h.link(h.UNSCANNED), f"{barcode(h.UNSCANNED)}.jpg")]
    assert leafflow("export", "links", "all.txt", "--labels", herbarium.archive).code == 0
    assert [link for link, _ in links_in("all.txt")] == [h.link(number) for number in range(h.BLANK + 1)]


def test_only_certain_species_are_learnt_and_views_and_gatherings_share_a_fold(herbarium):
    rows = manifest("leaf")
    assert set(rows) == {*map(barcode, range(h.UNNAMED)), "XYZ0000_b", "ABC0001_b"}
    assert {row["label"] for row in rows.values()} == {A, B, C, D}
    for one, other in (("ABC0001", "ABC0001_b"), map(barcode, h.ONE_GATHERING)):
        assert (rows[one]["group"], rows[one]["fold"]) == (rows[other]["group"], rows[other]["fold"])
    assert len({row["group"] for row in rows.values()}) == h.UNNAMED - 1


def test_a_changed_and_a_partial_table_take_effect_and_recompute_nothing(herbarium, leafflow, catalogue):
    changed = write_archive("tonight", ABC0005=B)
    result = leafflow("ingest", herbarium.scans, "--labels", changed, "--json").json
    assert (result["processed"], result["labels"]["changed"]) == (0, 1)
    before = catalogue()
    assert before["ABC0005"]["species"] == B

    pd.DataFrame({"File name": ["ABC0007.jpg"], "Taxon": ["synthetica_nova"]}).to_excel("few.xlsx")
    assert leafflow("ingest", herbarium.scans, "--labels", "few.xlsx", "--json").json["processed"] == 0
    renamed = before["ABC0007"] | {"species": "Synthetica nova", "verbatim": "synthetica_nova"}
    assert catalogue() == before | {"ABC0007": renamed}


def test_a_higher_rank_with_synonyms_held_out_by_a_column_of_the_archive(herbarium, leafflow):
    synonyms = write_csv("synonyms.csv", [{"synonym": f"{D} L.", "accepted": "Novum pinnatum"}])
    options = "--rank", "genus", "--synonyms", synonyms, "--hold-out", "Country", "--classifier", "lda"
    result = leafflow("train", *options, "--json").json
    assert (result["model"], result["species"]) == (
        "leaf-genus",
        ["Fictophyllum", "Imaginaria", "Novum", "Synthetica"],
    )
    rows = manifest("leaf-genus")
    assert barcode(h.GENUS_ONLY) in rows
    folds = {(number % 3, rows[barcode(number)]["fold"]) for number in range(h.UNNAMED)}
    assert len(folds) == len({fold for _, fold in folds}) == 3


def test_scans_archive_workspace_and_exports_all_on_s3(leafflow, s3):
    for number in (1, 2, 12):
        put(f"{s3}/scans/{barcode(number)}.jpg", leaf(h.drawn_as(number), number))
    for file in Path(write_archive("export")).iterdir():
        put(f"{s3}/export/{file.name}", file.read_bytes())
    put(f"{s3}/export.zip", Path(shutil.make_archive("export", "zip", "export")).read_bytes())
    options = "--workspace", f"{s3}/workspace", "--json"
    first, second = (
        leafflow("ingest", f"{s3}/scans", "--labels", f"{s3}/{name}", *options).json["labels"]
        for name in ("export", "export.zip")
    )
    assert (first["changed"], second["changed"]) == (3, 0)
    assert len(links_in(second["missing_links"])) == h.BLANK + 1 - 3

    fixes = put(f"{s3}/fixes.csv", f"source,corrected_species\n{s3}/scans/XYZ0002.jpg,{B}\n".encode())
    assert leafflow("review", "--apply", fixes, *options).json["corrected"] == 1
    for table in ("catalogue", "features", "traits"):
        assert leafflow("export", table, f"{s3}/{table}.parquet", *options).json["rows"] == 3
        with io.BytesIO(locate(f"{s3}/{table}.parquet").read()) as stream:
            assert list(pd.read_parquet(stream).sort_values("source")["species"]) == [A, B, B]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["symbiota", "gbif-results.zip"])
def test_real_exports_label_scans_named_for_their_records(leafflow, catalogue, real_data, name):
    with DwCAReader(str(real_data / "dwca" / name)) as reader:
        records = {row.data[qualname("catalogNumber")]: row.data for row in reader}
    numbers = sorted(number for number in records if number.isalnum())[:3]
    for seed, number in enumerate(numbers):
        put(f"scans/{number}_a.jpg", leaf(A, seed))
    assert leafflow("ingest", "scans", "--labels", real_data / "dwca" / name).code == 0
    assert {name: (row["verbatim"], row["institution"]) for name, row in catalogue().items()} == {
        f"{number}_a": tuple(
            records[number][qualname(term)] for term in ("scientificName", "institutionCode")
        )
        for number in numbers
    }
