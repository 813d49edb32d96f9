import csv
import io
import json
from datetime import datetime
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leafcore.errors import InputError
from leafflow_tasks.tables import zips
from leafflow_tasks.tables.reading import read_table
from leafflow_tasks.tables.text import encoding_of
from leafflow_tasks.tables.writing import write_table

WANTED = {"number": ["catalog number"], "name": ["scientific name", "species"]}
TEXT = 'Catalog Number,scientificName,Notes\n007,Populus × canadensis,"dry, é"\n8,Salix alba,\n'
ROWS = [
    {"number": "007", "name": "Populus × canadensis", "Notes": "dry, é"},
    {"number": "8", "name": "Salix alba", "Notes": None},
]
SEMICOLONS = "Catalog Number;scientificName;Notes\n007;Populus × canadensis;dry, é\n8;Salix alba;\n"


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=WANTED):
        path = tmp_path / "labels.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, wanted)

    return read


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


def written(table, suffix):
    stream = io.BytesIO()
    write_table(table, stream, suffix)
    return stream.getvalue()


SAVED_AS = {
    "plain": TEXT,
    "bom": TEXT.encode("utf-8-sig"),
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r"),
    "unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Species,,\nExported in May, by hand\n\n" + TEXT,
    "empty rows": TEXT.replace("\n", "\n,,\n\n"),
    "empty columns": TEXT.replace("\n", ",,\n"),
    "notes in the margin": TEXT.replace("Notes", "Notes,,").replace("alba,", "alba,,,check"),
    "short rows": TEXT.replace("alba,", "alba"),
    "padding": TEXT.replace("007,", " 007 , ").replace(',"', ', "'),
    "header spelling": TEXT.replace("Catalog Number,scientificName", " CATALOG_NUMBER ,dwc:scientificName"),
    "two exports joined": TEXT.replace("\n8", "\nCatalog Number,scientificName,Notes\n8"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_reads_the_same_however_it_was_saved(read, form):
    assert read(SAVED_AS[form]).drop_columns("_line").to_pylist() == ROWS


def test_utf_8_is_read_as_such_however_odd_its_characters(read):
    assert read("species\nÄ\0\x1b\x01\n")["name"].to_pylist() == ["Ä\0\x1b\x01"]


def test_lines_count_titles_gaps_and_line_breaks_in_cells(read):
    table = read('Title\n\nspecies,notes\nA,"one\ntwo"\n\nB,"Big" tree\n')
    assert table.to_pydict() == {"name": ["A", "B"], "notes": ["one\ntwo", "Big tree"], "_line": [4, 7]}


def test_the_earliest_alias_wins_and_other_columns_stay_distinct(read):
    table = read("species,Scientific name,,x,x,_line\n1,2,3,4,5,6\n")
    assert table.column_names == ["species", "name", "column 3", "x", "x (5)", "_line (6)", "_line"]


def test_a_table_with_no_wanted_column_still_finds_its_separator(read):
    assert read("a;b\n1,5;2\n", {}).to_pylist() == [{"a": "1,5", "b": "2", "_line": 2}]


def test_a_workbook_is_read_from_the_sheet_with_the_columns(read):
    rows = [
        ["Loans"],
        [],
        ["Catalog Number", "Species", "Date"],
        [7, "A", datetime(2020, 1, 2)],
        [1e12, "#N/A", None, None, "a note in the margin"],
    ]
    book = workbook([["Read me", "first"]], rows)
    book.worksheets[-1]["A4"].number_format = "00000"
    assert read(saved(book)).to_pylist() == [
        {"number": "00007", "name": "A", "Date": "2020-01-02", "_line": 4},
        {"number": "1000000000000", "name": None, "Date": None, "_line": 5},
    ]


def test_parquet_values_become_text(read):
    table = pa.table({"number": [7.0, float("nan")], "scale": pa.array([0.1, 2], pa.float32())})
    assert read(written(table, ".parquet")).to_pydict() == {
        "number": ["7", None],
        "scale": ["0.1", "2"],
        "_line": [2, 3],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "labels.csv is empty"),
        ("number,name\n1,Quercus L., 1753\n", "labels.csv, line 2: 3 values for 2 columns"),
        ('number,name\n1,A\n2,"B\n3,C\n', "labels.csv, line 3: a quotation mark is not closed"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), r"save it as \.xlsx or CSV"),
        (b"\x89PNG\x81\x8d" * 9, "not a table of text"),
        (b"PAR1 and no more", "labels.csv cannot be read: it is damaged"),
        (b"PK\x03\x04 and no more", "labels.csv cannot be read: it is damaged"),
    ],
)
def test_an_unusable_table_says_why(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv cannot be read: No such file"):
        read_table(tmp_path / "none.csv", WANTED)


def rewritten(content, member, change):
    stream = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as old, ZipFile(stream, "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return stream.getvalue()


def test_a_workbook_cannot_expand_without_bound(read, monkeypatch):
    monkeypatch.setattr(zips, "ALWAYS_ALLOWED_BYTES", 1000)
    content = saved(workbook([["species"], ["A"]]))
    with pytest.raises(InputError, match="over 200 times its size"):
        read(rewritten(content, "xl/worksheets/sheet2.xml", lambda xml: xml + b" " * 5_000_000))


def test_a_workbook_with_xml_entities_is_refused(read):
    content = saved(workbook([["species"], ["A"]]))
    entity = b'<!DOCTYPE x [<!ENTITY a "b">]><worksheet'
    with pytest.raises(InputError, match=r"labels\.csv.*save it again"):
        read(rewritten(content, "xl/worksheets/sheet2.xml", lambda xml: xml.replace(b"<worksheet", entity)))


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_formulas_are_guarded_and_come_back_as_they_were(read, suffix, separator):
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", "'=1", "-3.5", "'Peace'", 'a "b",\tc\nd']
    content = written(pa.table({"=name": pa.array(texts).dictionary_encode(), "n": [-1] * 8}), suffix)
    cells = [row[0] for row in csv.reader(io.StringIO(content.decode()), delimiter=separator)]
    assert cells == ["'=name", "'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "''=1", *texts[5:]]
    assert read(content, {})["=name"].to_pylist() == texts


def test_every_batch_is_written_with_lists_and_without_nan():
    table = pa.table(
        {"top": [[{"p": 0.5}], None], "x": [float("nan"), 1.5], "at": [datetime(2020, 1, 2, 3)] * 2}
    )
    assert json.loads(written(table.to_reader(1), ".json")) == [
        {"top": [{"p": 0.5}], "x": None, "at": "2020-01-02T03:00:00"},
        {"top": None, "x": 1.5, "at": "2020-01-02T03:00:00"},
    ]
    rows = csv.DictReader(io.StringIO(written(table.to_reader(1), ".csv").decode()))
    assert [row["top"] for row in rows] == ['[{"p": 0.5}]', ""]
    assert pq.read_table(io.BytesIO(written(table.to_reader(1), ".parquet")))["top"] == table["top"]


def test_no_rows_still_make_a_valid_file():
    empty = pa.table({"a": pa.array([], pa.string())})
    assert (written(empty, ".csv"), json.loads(written(empty, ".json"))) == (b'"a"\n', [])


def test_an_unknown_suffix_is_refused():
    with pytest.raises(InputError, match=r"did you mean '\.csv'"):
        written(pa.table({"a": [1]}), ".cvs")


def test_a_workbook_keeps_text_as_text(tmp_path):
    texts = ["=1+1", "007", "#REF!", "bell\a"]
    with (tmp_path / "my table.xlsx").open("wb") as stream:
        write_table(pa.table({"=name": texts, "area": [1.5, None, float("nan"), 2]}), stream, ".xlsx")
    rows = read_table(tmp_path / "my table.xlsx", {"=name": (), "area": ()}).to_pydict()
    assert (rows["=name"], rows["area"]) == ([*texts[:3], "bell\ufffd"], ["1.5", None, None, "2"])


def test_small_batches_share_a_row_group():
    table, stream = pa.table({"number": range(100)}), io.BytesIO()
    write_table(table.to_reader(3), stream, ".parquet")
    assert (pq.read_table(stream), pq.read_metadata(stream).num_row_groups) == (table, 1)


@pytest.mark.parametrize("encoding", ["utf_8", "cp1252", "utf_16"])
def test_a_long_table_is_judged_by_the_part_that_is_not_ascii(encoding, monkeypatch):
    monkeypatch.setattr("leafflow_tasks.tables.text._WEIGHED_BYTES", 200)
    content = ("leaf.jpg,Acer rubrum\n" * 100 + "last.jpg,Quercus × rosacea\n" * 20).encode(encoding)
    assert encoding_of(lambda: io.BytesIO(content), "labels.csv") == encoding
