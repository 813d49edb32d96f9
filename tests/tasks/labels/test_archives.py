import json
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from dwca.darwincore.utils import qualname
from dwca.read import DwCAReader

from leafcore.errors import InputError
from leafflow_tasks.labels.matching import match_labels
from leafflow_tasks.tables import delimited, zips
from tests.support.herbarium import CSV, archive

SITE = "https://example.org"
GBIF = r'encoding="UTF-8" fieldsTerminatedBy="\t" fieldsEnclosedBy="" ignoreHeaderLines="0"'


def edited(files, old, new):
    assert old.encode() in files["meta.xml"]
    return files | {"meta.xml": files["meta.xml"].replace(old.encode(), new.encode())}


@pytest.fixture(params=["folder", "zip", "zipped folder"])
def match(request, tmp_path):
    def match(files, images):
        path = tmp_path / "export"
        if request.param == "folder":
            path.mkdir(exist_ok=True)
            for name, content in files.items():
                (path / name).write_bytes(content)
        else:
            with ZipFile(path, "w", ZIP_DEFLATED) as zipped:
                for name, content in files.items():
                    zipped.writestr(name if request.param == "zip" else f"export/{name}", content)
        return match_labels(path, images)

    return match


def columns(found, *names):
    return {row["image"]: tuple(row[name] for name in names) for row in found.rows.to_pylist()}


PLAIN = archive(Occurrence="id,catalogNumber,scientificName\n1,A1,Salix alba\n")


@pytest.mark.parametrize("layout", [CSV, GBIF])
def test_images_match_through_media_associated_media_or_catalogue_number(match, layout):
    files = archive(
        layout,
        Occurrence="id,catalogNumber,scientificName,associatedMedia,license\n"
        "1,A1,Populus ×canadensis,,CC0\n"
        f"2,A2,Salix alba,{SITE}/two.jpg | {SITE}/lost two.jpg,CC0\n"
        "3,A3,Acer,,CC0\n"
        "4,A4,Tilia,,CC0\n",
        Multimedia="coreid,identifier,accessURI,goodQualityAccessURI,type,license\n"
        f"1,urn:m1,{SITE}/one_big.jpg,{SITE}/one.jpg,StillImage,CC-BY\n"
        f"3,{SITE}/f00d,,,StillImage,CC-BY-NC\n"
        f"4,urn:m4,{SITE}/four.jpg,,StillImage,\n"
        f"4,{SITE}/four.mp3,,,Sound,\n",
    )
    found = match(files, ["one.jpg", "x/two.tif", "A3.jpg", "1.jpg"])
    assert columns(found, "record_id", "name", "licence") == {
        "one.jpg": ("1", "Populus × canadensis", "CC-BY"),
        "x/two.tif": ("2", "Salix alba", "CC0"),
        "A3.jpg": ("3", "Acer", "CC-BY-NC"),
    }
    assert found.missing_links == {f"{SITE}/lost%20two.jpg": "lost two.jpg", f"{SITE}/four.jpg": "four.jpg"}
    assert found.rows_without_image.slice(0, 99).to_pylist() == [
        {"line": 5 if layout == CSV else 4, "key": "A4"}
    ]
    assert found.problems == []


def test_links_that_share_a_file_name_stay_missing(match):
    files = archive(
        Occurrence="id,scientificName\n1,Acer\n2,Acer\n",
        Multimedia=f"coreid,identifier\n1,{SITE}/1/default.jpg\n2,{SITE}/2/default.jpg\n",
    )
    found = match(files, ["1/default.jpg"])
    assert columns(found, "record_id") == {"1/default.jpg": ("1",)}
    assert list(found.missing_links) == [f"{SITE}/2/default.jpg"]
    found = match(files, ["default.jpg"])
    assert (found.images_without_row, len(found.missing_links)) == (["default.jpg"], 2)


def test_the_current_determination_is_used(match):
    files = archive(
        Occurrence="id,catalogNumber,scientificName,family\n"
        "1,A1,Acer,Sapindaceae\n2,A2,Acer,\n3,A3,,\n4,A4,Acer,\n5,A5,Acer,\n",
        Identification="coreid,scientificName,identificationIsCurrent,dateIdentified,identificationQualifier\n"
        "1,Tilia,1,1950,\n1,Ulmus,0,2020,\n"
        "2,Tilia,,2020,\n"
        "3,Tilia,,2001-05-01,\n3,Ulmus,,3 May 1999,\n3,Salix,0,2020,\n"
        "4,Acer,1,,cf.\n"
        "5,Acer,1,1950,\n5,Tilia,1,1900,\n",
    )
    found = match(files, [f"A{n}.jpg" for n in range(1, 6)])
    assert found.rows["rival"].to_pylist() == ["its history calls 'Tilia' current", None, None, None, None]
    assert list(columns(found, "name", "certain", "family").values()) == [
        ("Acer", True, "Sapindaceae"),
        ("Acer", True, None),
        ("Tilia", True, None),
        ("Acer", False, None),
        ("Acer", True, None),
    ]


def test_symbiotas_undefined_is_no_determination(match):
    files = archive(
        Occurrence="id,catalogNumber,scientificName\n1,A1,Salix alba\n2,A2,undefined\n",
        Identification="coreid,scientificName,identificationIsCurrent\n1,undefined,1\n2,undefined,1\n2,Acer,\n",
    )
    assert columns(match(files, ["A1.jpg", "A2.jpg"]), "name", "certain", "rival") == {
        "A1.jpg": ("Salix alba", True, None),
        "A2.jpg": ("Acer", True, None),
    }


def test_a_doubt_that_was_edited_out_of_the_record_is_listed(match):
    files = archive(
        Occurrence="id,catalogNumber,scientificName,identificationQualifier,dateIdentified\n1,A1,Acer,,1950\n",
        Identification="coreid,scientificName,identificationIsCurrent,dateIdentified\n"
        "1,cf. Acer,1,2020-05-01\n",
    )
    assert columns(match(files, ["A1.jpg"]), "certain", "rival", "determined") == {
        "A1.jpg": (True, "its history doubts that", "2020-05-01")
    }


def test_gbifs_names_for_one_species_are_one_class(match):
    rows = [
        ("Viola arcuata Blume", "Viola arcuata", "Viola arcuata"),
        ("Viola verecunda A.Gray", "Viola arcuata", "Viola verecunda"),
        ("BOLD:AAB1234", "Viola arcuata", "BOLD:AAB1234"),
        ("Viola arcuata var. minor Hara", "Viola arcuata", ""),
        ("Viola arcuata Blume", "Viola arcuata", "Viola cf. arcuata"),
        ("Viola L.", "", "Viola aff. arcuata"),
        ("BOLD:AAB9999", "", ""),
    ]
    header = "id,gbifID,scientificName,species,verbatimScientificName,genus\n"
    text = header + "".join(f"{n},{n},{','.join(row)},Viola\n" for n, row in enumerate(rows))
    found = match(archive(GBIF, Occurrence=text), [f"{n}.jpg" for n in range(len(rows))])
    assert list(columns(found, "species", "certain").values()) == [
        *[("Viola arcuata", True)] * 4,
        ("Viola arcuata", False),
        (None, False),
        (None, True),
    ]


def test_doubt_in_gbifs_verbatim_file_counts(match):
    files = archive(
        GBIF,
        Occurrence="id,gbifID,scientificName\n1,1,Salix alba\n2,2,Salix alba\n3,3,Salix alba\n",
        Verbatim="coreid,scientificName,identificationQualifier\n"
        "1,Salix cf. alba,\n2,Salix alba,aff.\n3,Salix alba,\n",
    )
    found = match(edited(files, "terms/Verbatim", "terms/Occurrence"), ["1.jpg", "2.jpg", "3.jpg"])
    assert found.rows["certain"].to_pylist() == [False, False, True]


def test_defaults_unmapped_columns_and_an_id_that_is_also_a_term(match):
    fields = '<field index="0" term="occurrenceID"/><field term="institutionCode" default="ABC"/></core>'
    files = edited(edited(PLAIN, "</core>", fields), 'index="2"', 'index="2" default="Acer"')
    found = match(files | {"Occurrence.txt": b"a,b,c,d\n1,A1,,unmapped\n"}, ["A1.jpg"])
    assert columns(found, "occurrence_id", "record_id", "specimen", "name", "extra") == {
        "A1.jpg": ("1", "1", "ABC:A1", "Acer", '{"occid":"1"}')
    }


def test_malformed_rows_are_reported_by_line_and_the_rest_kept(match):
    rows = '1,A1,Acer,"two\nlines"\n2,A2\n3,A3,Acer,a,b\n4,A4,Acer,"open\n5,A5,Acer,"é"\n'
    files = archive(Occurrence=f"id,catalogNumber,scientificName,locality\n{rows}")
    found = match(files, [f"A{n}.jpg" for n in range(1, 6)])
    assert [json.loads(extra)["locality"] for extra in found.rows["extra"].to_pylist()] == ["two\nlines", "é"]
    assert [problem.split(":")[0][-6:] for problem in found.problems] == ["line 4", "line 5", "line 6"]


def test_lines_are_counted_across_blocks(match, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_ROWS", 4)
    rows = [f'{n},A{n},Acer,"a ""b""{chr(10) * (n % 7 == 0)}c"' for n in range(1, 30)]
    text = "id,catalogNumber,scientificName,locality\n" + "\n".join(rows).replace("\n20,", "\n\n,,,\n20,")
    found = match(archive(Occurrence=text), ["A1.jpg", "A7.jpg"])
    lines = {row.split(",")[1]: n for n, row in enumerate(text.splitlines(), 1) if ",A" in row}
    del lines["A1"], lines["A7"]
    assert {row["key"]: row["line"] for row in found.rows_without_image.slice(0, 99).to_pylist()} == lines
    assert [json.loads(row["extra"])["locality"] for row in found.rows.to_pylist()] == ['a "b"c', 'a "b"\nc']
    assert found.problems == []


def test_a_malformed_first_row_does_not_set_the_width(match):
    files = archive(GBIF, Occurrence="id,catalogNumber,scientificName\n1,A1,Acer,x\n2,A2,Acer\n3,A3,Acer\n")
    assert match(files, ["A1.jpg", "A2.jpg", "A3.jpg"]).images_without_row == ["A1.jpg"]


def test_gbifs_simple_download_needs_no_meta_xml(match):
    found = match({"0001.csv": b'gbifID\tlocality\tspecies\n77\t"open\tSalix alba\n'}, ["77.jpg"])
    assert columns(found, "name", "record_id") == {"77.jpg": ("Salix alba", "77")}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (">Occurrence.txt", ">../outside.txt", "not inside the archive"),
        (">Occurrence.txt", ">{outside}", "not inside the archive"),
        ("<archive", '<!DOCTYPE a [<!ENTITY b "c">]><archive', "declares XML entities"),
        ("</archive>", "", "meta.xml cannot be used: no element found"),
        ("ISO-8859-1", "zlib", "not a text encoding"),
        ("ISO-8859-1", "UTF-16", "cannot be read"),
        ('index="2"', 'index="2000000000"', "need indexes from 0 to"),
        ("terms/Occurrence", "terms/Event", "export the occurrences"),
    ],
)
def test_a_bad_meta_xml_is_refused(match, tmp_path, old, new, message):
    outside = tmp_path / "outside.txt"
    outside.write_bytes(PLAIN["Occurrence.txt"])
    with pytest.raises(InputError, match=message):
        match(edited(PLAIN, old, new.format(outside=outside)), ["A1.jpg"])


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    (folder := tmp_path / "export").mkdir()
    (folder / "meta.xml").write_bytes(PLAIN["meta.xml"])
    (tmp_path / "outside.txt").write_bytes(PLAIN["Occurrence.txt"])
    (folder / "Occurrence.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(InputError, match="not inside the archive"):
        match_labels(folder, ["A1.jpg"])


@pytest.mark.parametrize("match", ["zip"], indirect=True)
def test_a_zip_cannot_expand_without_bound(match, monkeypatch):
    monkeypatch.setattr(zips, "ALWAYS_ALLOWED_BYTES", 1000)
    with pytest.raises(InputError, match="over 200 times its size"):
        match(PLAIN | {"Occurrence.txt": b"\n" * 1_000_000}, [])


def test_a_file_named_over_and_over_is_read_once(match):
    location = "<location>Occurrence.txt</location>"
    files = edited(PLAIN, location, location * 3)
    assert len(match(files, []).rows_without_image) == 1


def test_a_half_downloaded_zip_is_named(tmp_path):
    (tmp_path / "export.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(InputError, match=r"export\.zip cannot be read: it is damaged"):
        match_labels(tmp_path / "export.zip", [])


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["symbiota", "gbif-results.zip"])
def test_real_exports_read_as_an_independent_reader_reads_them(real_data, name):
    with DwCAReader(str(real_data / "dwca" / name)) as reader:
        expected = {row.id: row.data for row in reader}
    images = [f"{number}.jpg" for row in expected.values() if (number := row[qualname("catalogNumber")])]
    found = match_labels(real_data / "dwca" / name, sorted(set(images)))
    assert found.rows.num_rows > 40
    for row in found.rows.to_pylist():
        record = expected[row["record_id"]]
        assert row["image"] == f"{record[qualname('catalogNumber')]}.jpg"
        assert row["verbatim"] == record[qualname("scientificName")]
        assert json.loads(row["extra"]).get("locality", "") == record[qualname("locality")].strip()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_a_zipped_table_reads_as_it_does_unzipped(match, encoding):
    table = 'file\tspecies\na.jpg\t"Quercus × rosacea Bechst., 1813"\n'.encode(encoding)
    assert columns(match({"labels.txt": table}, ["a.jpg"]), "name") == {"a.jpg": ("Quercus × rosacea",)}


def test_bytes_of_another_encoding_cost_their_row_and_are_reported(match):
    files = archive(GBIF, Occurrence="id,catalogNumber,scientificName\n1,A1,Acer\n2,A2,Salix × rubens\n")
    files["Occurrence.txt"] += "3\tA3\tQuercus × rosacea\n".encode("cp1252")
    found = match(files, ["A1.jpg", "A2.jpg", "A3.jpg"])
    assert columns(found, "name") == {"A1.jpg": ("Acer",), "A2.jpg": ("Salix × rubens",)}
    [problem] = found.problems
    assert "line 3: it holds bytes that are not of the encoding" in problem


def test_a_cell_may_be_very_long(match):
    outline = "POLYGON((" + "1.5 2.5, " * 30_000 + "))"
    files = archive(Occurrence=f'id,catalogNumber,scientificName,footprintWKT\n1,A1,Acer,"{outline}"\n')
    assert json.loads(match(files, ["A1.jpg"]).rows["extra"][0].as_py())["footprintWKT"] == outline
