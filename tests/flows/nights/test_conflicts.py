"""Claims that disagree are listed everywhere, and not learnt from until a curator decides."""

from pathlib import Path

import cv2
import pyarrow as pa
import pytest

from leafflow_tasks.store.catalogue import labels_table
from leafflow_tasks.store.registry import Registry
from leafflow_tasks.store.schemas import LABELS
from leafflow_tasks.store.workspace import Workspace
from tests.support.herbarium import archive, read_csv, write_csv
from tests.support.leaves import A, B, C, grow, leaf, put


def learnt():
    version = Registry(Workspace.open("leafflow-workspace")).resolve("latest")
    return {Path(row["source"]).stem: row["label"] for row in version.manifest().to_pylist()}


def conflicts(leafflow):
    return [(Path(row["source"]).stem, row["kind"]) for row in leafflow.exported("conflicts")]


@pytest.fixture
def database(leafflow):
    """Writes the table of twelve scans with some cells changed, and ingests them."""
    for number in range(12):
        put(f"scans/ABC{number:04}.jpg", leaf((A, B)[number % 2], number))

    def database(command="ingest", **changes):
        rows = [
            {"occid": 900 + n, "catalogNumber": f"ABC{n:04}", "scientificName": (A, B)[n % 2]}
            | {"associatedMedia": "", "dateIdentified": "1990"}
            | changes.get(f"ABC{n:04}", {})
            for n in range(12)
        ]
        return leafflow.json(command, "scans", "--labels", write_csv("records.csv", rows))

    return database


def test_a_link_to_one_record_on_a_file_named_for_another(leafflow, database):
    result = database("run", ABC0001={"associatedMedia": "https://example.org/ABC0002.jpg"})
    assert conflicts(leafflow) == [("ABC0002", "link")]
    assert "ABC0002" not in learnt()
    assert "linked to ABC0001" in Path(result["ingest"]["report"]).read_text()
    [event] = [event for event in leafflow.events if event.name == "leafflow.ingest.conflicts"]
    assert (event.images, event.kinds) == (1, ["link"])
    review = leafflow.json("review")
    assert "named for ABC0002" in read_csv(review["table"])[0]["conflict"]
    assert "named for ABC0002" in Path(review["report"]).read_text()

    write_csv("settled.csv", [row | {"corrected_species": A} for row in leafflow.exported("conflicts")])
    leafflow("review", "--apply", "settled.csv").succeeded()
    leafflow.night("scans")
    assert (conflicts(leafflow), learnt()["ABC0002"]) == ([], A)


def test_a_resized_copy_under_two_names(leafflow):
    grow("leaves", (A, B))
    original = put(f"leaves/{A}/original.jpg", leaf(A, 30, 512))
    cv2.imwrite(
        f"leaves/{B}/small.jpg", cv2.resize(cv2.imread(original), (300, 300), interpolation=cv2.INTER_AREA)
    )
    result = leafflow.json("run", "leaves")
    assert (result["ingest"]["in_conflict"], len(result["ingest"]["conflicts"])) == (2, 1)
    assert sorted(conflicts(leafflow)) == [("original", "copy"), ("small", "copy")]
    assert (result["train"]["images"], result["train"]["left_out"]["conflicting"]) == (12, 2)
    leafflow.correct({f"leaves/{B}/small.jpg": A}).succeeded()
    assert (conflicts(leafflow), leafflow.json("train")["images"]) == ([], 14)


def test_determinations_that_are_newer_than_the_curators(leafflow, database):
    cases = {
        "ABC0000": (B, {"scientificName": C}),
        "ABC0002": (A, {"scientificName": C}),
        "ABC0001": (B, {"scientificName": B.replace(" ", " cf. ")}),
        "ABC0003": (A, {"dateIdentified": "2199-01-01"}),
    }
    decisions = {f"scans/{number}.jpg": decision for number, (decision, _) in cases.items()}
    database()
    leafflow.correct(decisions).succeeded()
    assert (
        database("run", **{number: {"dateIdentified": "1991"} for number in cases})["ingest"]["conflicts"]
        == []
    )
    assert [learnt()[number] for number in cases] == list(decisions.values())

    database("run", **{number: change for number, (_, change) in cases.items()})
    assert conflicts(leafflow) == [(number, "correction") for number in sorted(cases)]
    assert (learnt().keys() & cases, leafflow.exported("corrections")) == (set(), [])
    leafflow.correct(decisions).succeeded()
    assert conflicts(leafflow) == []


def test_corrections_go_to_the_database_and_agree_when_they_come_back(leafflow, database):
    database()
    row = {"source": Path("scans/ABC0000.jpg").resolve(), "corrected_species": B}
    leafflow("review", "--apply", write_csv("r.csv", [row | {"notes": "hairy", "corrected_by": "A. Alpha"}]))
    [sent] = leafflow.exported("corrections", "--format", "symbiota")
    columns = ("occid", "sciname", "identifiedBy", "identificationRemarks", "isCurrent")
    assert [sent[column] for column in columns] == ["900", B, "A. Alpha", "hairy", "1"]
    database(ABC0000={"scientificName": f"{B} L.", "dateIdentified": sent["dateIdentified"]})
    assert conflicts(leafflow) == []


def test_a_record_that_changed_while_the_table_lay_with_the_curator(leafflow, database):
    database("run")
    rows = read_csv(leafflow.json("review", "--limit", 1)["table"])
    database(**{rows[0]["catalog_number"]: {"scientificName": C}})
    confirmed = write_csv("r.csv", [rows[0] | {"corrected_species": rows[0]["species"]}])
    leafflow("review", "--apply", confirmed).succeeded()
    assert conflicts(leafflow) == [(rows[0]["catalog_number"], "correction")]


@pytest.mark.parametrize("header", ["gbifID", "id"])
def test_an_id_of_gbif_or_of_a_spreadsheet_is_no_occid(leafflow, header):
    rows = [{header: 900 + n, "catalogNumber": f"ABC{n}", "species": (A, B)[n % 2]} for n in range(8)]
    for number, row in enumerate(rows):
        put(f"scans/ABC{number}.jpg", leaf(row["species"], number))
    leafflow("run", "scans", "--labels", write_csv("gbif.csv", rows)).succeeded()
    leafflow("identify", "scans").succeeded()
    assert {row["occid"] for row in leafflow.exported("identifications", "--format", "symbiota")} == {""}


def test_a_history_that_disagrees_is_listed_and_open_only_if_newer_than_a_curator(leafflow):
    put("scans/A1.jpg", leaf(A, 0))

    def ingest(current, date):
        files = archive(
            Occurrence=f"id,catalogNumber,scientificName\n1,A1,{A}\n",
            Identification=f"coreid,scientificName,isCurrent,dateIdentified\n1,{current},1,{date}\n",
        )
        for name, content in files.items():
            put(f"export/{name}", content)
        leafflow("ingest", "scans", "--labels", "export").succeeded()
        return [(row["kind"], row["open"], row["species"]) for row in leafflow.exported("conflicts")]

    assert ingest(C, 1950) == [("history", "false", A)]
    leafflow.correct({"scans/A1.jpg": B}).succeeded()
    assert (ingest(B, 2199), ingest(C, 2199)) == ([], [("correction", "true", B)])


def test_a_remark_that_format_1_stored_as_a_name(leafflow):
    grow("leaves", [A], range(2))
    leafflow("ingest", "leaves").succeeded()
    remark = dict.fromkeys(("verbatim", "name", "species"), "Check later") | {"origin": "correction"}
    remark |= {"sha256": leafflow.exported("catalogue")[0]["sha256"], "certain": True, "sequence": 1}
    labels_table(Workspace.open("leafflow-workspace")).append(pa.Table.from_pylist([remark], LABELS))
    assert (conflicts(leafflow), leafflow.exported("corrections")) == ([("0", "correction")], [])
