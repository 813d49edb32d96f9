"""From folders and tables to classes and folds. The images are only hashes and signatures."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from leafcore.errors import InputError, TrainingError
from leafcore.images.copies import SIGNATURE_BYTES
from leafcore.recipes import load_recipe
from leafflow_tasks.labels.classes import Selection, labelled_images
from leafflow_tasks.labels.store import label_collection
from leafflow_tasks.labels.tables import read_column
from leafflow_tasks.store.catalogue import catalogue_table, snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.schemas import CATALOGUE
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed
from leafflow_tasks.train.training_set import build_training_set

TWO_SPECIES = [f"{name}/{number}.jpg" for name in ("Acer rubrum", "Salix alba") for number in range(3)]


class Herbarium:
    def __init__(self, folder):
        self.table, self.workspace = folder / "labels.csv", Workspace.create(str(folder / "workspace"))
        self.store, self.collections = FeatureStore(self.workspace, load_recipe("leaf")), {}

    def ingest(self, paths, table=None, name="scans", pattern=None, copies=None, resaved=None, file=None):
        """`copies` and `resaved` say which other image a path repeats, exactly or nearly."""
        hashes = [hashlib.sha256(f"{name}/{(copies or {}).get(p, p)}".encode()).hexdigest() for p in paths]
        looks = [hashlib.shake_128(f"{name}/{(resaved or {}).get(p, p)}".encode()) for p in paths]
        rows = pa.table(
            {"path": paths, "source": [f"{name}/{p}" for p in paths], "sha256": hashes, "key": hashes}
        )
        signed = rows.append_column("signature", pa.array([look.digest(SIGNATURE_BYTES) for look in looks]))
        self.store.table.append(completed(signed, self.store.table.schema))
        collection = replace(self.collections.get(name, Collection(name, name, {})), pattern=pattern)
        if table:
            (added := self.table.with_name(file or f"{name}.csv")).write_text(table, encoding="utf-8")
        else:
            added, collection = None, replace(collection, tables=[])
        with snapshot(self.workspace) as current:
            constants = {"collection": name, "removed": False, "sequence": current.next_sequence()}
            stored = completed(rows, CATALOGUE, fingerprint=self.store.recipe.fingerprint, **constants)
            catalogue_table(self.workspace).append(stored)
            self.collections[name], summary = label_collection(
                self.workspace, current, collection, rows, added and str(added)
            )
        return summary.changed

    def column(self, name):
        with snapshot(self.workspace) as current:
            return current.query(f"SELECT {name} FROM images ORDER BY source")[0].to_pylist()

    def labelled(self, **options):
        with snapshot(self.workspace) as current:
            return labelled_images(self.workspace, current, Selection(list(self.collections), **options))

    def classes(self, **options):
        return self.labelled(**options).sort_by("source")["label"].to_pylist()

    def build_training_set(self, **options):
        return build_training_set(self.labelled(**options), self.store, Selection([], **options))

    def together(self):
        """The sets of images that must share a fold."""
        data, groups = self.build_training_set(), {}
        for source, group in zip(data.images["source"].to_pylist(), data.rows.groups, strict=True):
            groups.setdefault(group, []).append(source.rpartition("/")[2].removesuffix(".jpg"))
        return sorted(sorted(group) for group in groups.values() if len(group) > 1)


@pytest.fixture
def herbarium(tmp_path):
    return Herbarium(tmp_path)


def test_a_table_outranks_folders_until_it_is_forgotten(herbarium):
    paths = ["Acer/1.jpg", "Salix_alba/2.jpg", "Salix_alba/3.jpg", "top.jpg"]
    assert herbarium.ingest(paths, "file,species\n2.jpg,acer\n3.jpg,\n") == 3
    assert herbarium.classes() == ["Acer", "Acer", "Salix alba", None]
    assert herbarium.ingest(paths) == 2
    assert herbarium.classes() == ["Acer", "Salix alba", "Salix alba", None]
    assert herbarium.ingest(paths) == 0


def test_folders_of_families_are_no_labels_beside_a_table(herbarium):
    paths = [f"Fagaceae/{number}.jpg" for number in range(4)]
    herbarium.ingest(paths)
    herbarium.ingest(paths, "id,species\n0,Quercus robur\n1,Fagus sylvatica\n2,Fagaceae\n")
    assert herbarium.classes() == ["Quercus robur", "Fagus sylvatica", None, None]


def test_a_partial_table_changes_only_its_rows_and_its_columns(herbarium):
    paths = ["1.jpg", "2.jpg", "3.jpg"]
    full = "file,barcode,occurrenceID,species,family,collector,recordNumber,country,notes\n"
    herbarium.ingest(
        paths, full + "".join(f"{n},0{n},urn:{n},Acer negundo,Aceraceae,Alpha,{n},Peru,x\n" for n in "123")
    )
    few = "file,barcode,species,notes\n1,1,Acer rubrum,\n2,99,Salix alba,\n"
    assert [herbarium.ingest(paths, few, file="few.csv") for _ in range(2)] == [2, 0]
    # The second image now belongs to another record.
    assert herbarium.column("occurrence_id") == ["urn:1", None, "urn:3"]
    assert herbarium.column("gathering") == ["alpha 1", None, "alpha 3"]
    assert herbarium.column("family") == ["Aceraceae", None, "Aceraceae"]
    extras = list(map(json.loads, herbarium.column("extra")))
    assert [(extra.get("country"), extra.get("notes")) for extra in extras] == [
        ("Peru", None),
        (None, None),
        ("Peru", "x"),
    ]


def test_a_value_that_the_database_has_cleared_is_cleared(herbarium):
    for number in ("7", ""):
        herbarium.ingest(["1.jpg"], f"barcode,species,collector,recordNumber\n1,V01,Alpha,{number}\n")
    assert herbarium.column("gathering") == [None]


def test_views_in_species_folders_stay_together_when_a_table_names_one(herbarium):
    paths = [*TWO_SPECIES, "Salix alba/t7_north.jpg", "Salix alba/t7_south.jpg", "Acer rubrum/t7_east.jpg"]
    paths += ["Salix alba/9_a.jpg", "Salix alba/9_b.jpg"]
    herbarium.ingest(paths, "file,species\nt7_south.jpg,Salix alba\n", pattern=r"t(\d+)_")
    assert herbarium.together() == [["9_a", "9_b"], ["t7_north", "t7_south"]]
    assert herbarium.column("catalog_number").count("7") == 1  # Only the table's: two folders have a tree 7.


def test_chains_of_specimen_gathering_copy_and_likeness_share_a_fold(herbarium):
    rows = ["a,s1,,", "b,s1,Alpha,5", "c,s2,A. Alpha,05", "d,s3,,", "e,s4,Alpha,s.n.", "f,s5,Alpha,s.n."]
    rows += ["g,s6,,", "h,s7,,", "i,s7,,"]
    table = "file,specimen,collector,recordNumber,species\n" + "".join(f"{row},Salix alba\n" for row in rows)
    paths = [*TWO_SPECIES, *(f"{name}.jpg" for name in "abcdefghi")]
    herbarium.ingest(paths, table, resaved={"d.jpg": "c.jpg"}, copies={"h.jpg": "g.jpg"})
    assert herbarium.together() == [["a", "b", "c", "d"], ["g", "i"]]


def test_one_number_in_two_collections_is_one_specimen_only_under_one_name(herbarium):
    herbarium.ingest(TWO_SPECIES)
    herbarium.ingest(["7.jpg", "8.jpg"], "barcode,species\n7,Salix alba\n8,Salix alba\n", "old")
    herbarium.ingest(["7.jpg", "8.jpg"], "barcode,species\n7,Salix alba\n8,Acer rubrum\n", "new")
    assert herbarium.together() == [["7", "7"]]


def test_copies_count_once_and_conflicts_and_rare_species_not_at_all(herbarium):
    copies = {"Salix alba/copy.jpg": "Salix alba/0.jpg", "Salix alba/torn.jpg": "Acer rubrum/torn.jpg"}
    rare = ["Tilia/1.jpg", "Tilia/1_a.jpg", "Tilia/2.jpg"]
    herbarium.ingest([*TWO_SPECIES, *copies, "Acer rubrum/torn.jpg", *rare, "top.jpg"], copies=copies)
    data = herbarium.build_training_set()
    assert sorted(data.images["source"].to_pylist()) == [f"scans/{path}" for path in TWO_SPECIES]
    assert [data.species[code] for code in data.rows.labels] == data.images["label"].to_pylist()
    assert data.left_out == {
        "unlabelled": 1,
        "not_measurable": 0,
        "conflicting": 2,
        "copies": 1,
        "rare_species": [{"species": "Tilia", "specimens": 2}],
    }
    with pytest.raises(TrainingError, match=r"two classes with 4 independent specimens each, and has 0"):
        herbarium.build_training_set(min_specimens=4)


SYNONYMS = {"Negundo aceroides": "Acer negundo", "Lepidobalanus": "Quercus", "Compositae": "Asteraceae"}
NAMES = [
    ("Quercus robur L.,Fagaceae", "Quercus robur", "Quercus", "Fagaceae"),
    ("quercus_robur subsp. robur,", "Quercus robur", "Quercus", "Fagaceae"),
    ("Quercus x rosacea,Quercaceae", "Quercus × rosacea", "Quercus", "Fagaceae"),
    ("Quercus sp.,Fagaceae", None, "Quercus", "Fagaceae"),
    ("Lepidobalanus,", None, "Quercus", "Fagaceae"),
    ("Quercus cf. robur,Fagaceae", None, None, None),
    ("indet.,", None, None, None),
    ("Acer rubrum,Sapindaceae", "Acer rubrum", "Acer", "Sapindaceae"),
    ("Negundo aceroides var. alba,Aceraceae", "Acer negundo", "Acer", "Sapindaceae"),
    ("Compositae,", None, None, "Asteraceae"),
    ("V01,", "V01", None, None),
]


def test_names_become_classes_at_each_rank(herbarium):
    table = "id,scientificName,family\n" + "".join(f"{n},{row[0]}\n" for n, row in enumerate(NAMES, 10))
    herbarium.ingest([f"{n + 10}.jpg" for n in range(len(NAMES))], table)
    for position, rank in enumerate(("species", "genus", "family"), 1):
        assert herbarium.classes(rank=rank, synonyms=SYNONYMS) == [row[position] for row in NAMES]


@pytest.mark.parametrize("column", ["institution", "institutionCode", "collector", "Site/plot"])
def test_a_hold_out_makes_a_fold_of_each_value_however_tables_head_it(herbarium, column):
    places = {"old": ("Herbarium,Collector", "north"), "new": ("institutionCode,recordedBy", "North")}
    for name, (headers, north) in places.items():
        rows = (
            f"{path},{path[:-6]}{f',{place}' * 3}\n"
            for path, place in zip(TWO_SPECIES, [north, "south", "west"] * 2, strict=True)
        )
        herbarium.ingest(TWO_SPECIES, f"file,species,{headers},site/plot\n{''.join(rows)}", name)
    data = herbarium.build_training_set(hold_out=column)
    numbers = [source[-5] for source in data.images["source"].to_pylist()]
    assert len(set(zip(numbers, data.rows.folds, strict=True))) == len(np.unique(data.rows.folds)) == 3


def test_a_hold_out_needs_a_column_with_two_values(herbarium):
    herbarium.ingest(TWO_SPECIES, "file,species,country\nSalix alba/0.jpg,Salix alba,Peru\n")
    with pytest.raises(InputError, match="did you mean 'country'"):
        herbarium.build_training_set(hold_out="contry")
    with pytest.raises(TrainingError, match="all images have the same collection"):
        herbarium.build_training_set(hold_out="collection")


def test_a_column_is_read_without_plant_names_and_rows_must_agree_on_it(tmp_path):
    table, paths = tmp_path / "scales.csv", ["1.jpg", "2.jpg", "3.jpg"]
    table.write_text("Barcode;Scale\n1;11,8\n2;NA\n")
    assert read_column(str(table), paths, None, "scale") == ["11,8", None, None]
    assert read_column(str(table), paths, None, "specimen") == ["1", "2", None]
    table.write_text("file,scale\n1.jpg,11.8\n1.jpg,23.6\n")
    with pytest.raises(InputError, match="lines 2, 3: the rows disagree"):
        read_column(str(table), paths, None, "scale")
