"""A small herbarium of drawn leaves: scans named by barcode, and its database's export."""

import csv
from pathlib import Path

from tests.support.leaves import A, B, C, D, leaf, put

FAMILIES = {A: "Syntheticaceae", B: "Syntheticaceae", C: "Imaginariaceae", D: "Imaginariaceae"}
EACH = 10
CSV = 'encoding="ISO-8859-1" fieldsTerminatedBy="," fieldsEnclosedBy="&quot;" ignoreHeaderLines="1"'
LICENCE = "https://example.org/licences/by"
# Specimens 0 to 39 are EACH of every species in turn. The first two have a second view.
MISLABELLED, WITH_VIEWS, ONE_GATHERING = 0, (0, 1), (12, 13)
UNNAMED, DOUBTFUL, GENUS_ONLY, UNSCANNED, BLANK = 40, 41, 42, 43, 44


def barcode(number):
    return f"{'ABC' if number % 2 else 'XYZ'}{number:04}"


def drawn_as(number):
    return list(FAMILIES)[number // EACH] if number < UNNAMED else A


def link(number):
    return f"https://example.org/images/{barcode(number)}.jpg"


def write_scans(root):
    for number in range(UNSCANNED):
        put(f"{root}/box {number % 3}/{barcode(number)}.jpg", leaf(drawn_as(number), number))
    for number in WITH_VIEWS:
        put(f"{root}/box {number % 3}/{barcode(number)}_b.jpg", leaf(drawn_as(number), 100 + number))
    put(f"{root}/box 0/{barcode(BLANK)}.jpg", b"")
    put(f"{root}/box 0/stray.jpg", leaf(B, 200))
    return root


def write_archive(root, **changed):
    """Laid out as Symbiota does it. `changed` gives other names, by barcode."""
    written = {MISLABELLED: C, UNNAMED: "", DOUBTFUL: A.replace(" ", " cf. "), GENUS_ONLY: A.split()[0]}
    occurrences = [
        {
            "id": str(900 + number),
            "institutionCode": barcode(number)[:3],
            "occurrenceID": f"urn:specimen:{number}",
            "catalogNumber": barcode(number),
            "family": FAMILIES[C if number == MISLABELLED else drawn_as(number)],
            "scientificName": changed.get(barcode(number), written.get(number, f"{drawn_as(number)} L.")),
            "recordedBy": "Älpha, A." if number % 2 else "A. Alpha",
            "recordNumber": str(ONE_GATHERING[0] if number in ONE_GATHERING else 100 + number),
            "country": ("Chile", "Kenya", "Nepal")[number % 3],
            "scale": "" if number % 2 else "2,5",
        }
        for number in range(BLANK + 1)
    ]
    media = [{"coreid": str(900 + n), "accessURI": link(n), "rights": LICENCE} for n in range(BLANK + 1)]
    sections = []
    for tag, kind, rows in (("core", "Occurrence", occurrences), ("extension", "Multimedia", media)):
        key, *terms = rows[0]
        write_csv(Path(root, f"{kind}.csv"), rows, "latin-1")
        fields = "".join(f'<field index="{i}" term="{term}"/>' for i, term in enumerate(terms, 1))
        sections.append(
            f'<{tag} rowType="{kind}" encoding="ISO-8859-1" ignoreHeaderLines="1">'
            f'<files><location>{kind}.csv</location></files><{key} index="0"/>{fields}</{tag}>'
        )
    return put(f"{root}/meta.xml", f"<archive>{''.join(sections)}</archive>".encode()).rpartition("/")[0]


def archive(layout=CSV, **tables):
    """The files of an archive, from comma-separated text per row type. Each first column is the id."""
    files, sections = {}, []
    for kind, text in tables.items():
        header, _, body = text.partition("\n")
        tag, key = ("extension", "coreid") if sections else ("core", "id")
        terms = enumerate(header.split(",")[1:], 1)
        fields = "".join(
            f'<field index="{i}" term="http://rs.tdwg.org/dwc/terms/{term}"/>' for i, term in terms
        )
        sections.append(
            f'<{tag} {layout} rowType="http://rs.tdwg.org/dwc/terms/{kind}">'
            f'<files><location>{kind}.txt</location></files><{key} index="0"/>{fields}</{tag}>'
        )
        files[f"{kind}.txt"] = text.encode("latin-1") if layout == CSV else body.replace(",", "\t").encode()
    meta = f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{"".join(sections)}</archive>'
    return files | {"meta.xml": meta.encode()}


def write_csv(path, rows, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def by_name(rows, column="source"):
    """Rows by their image's file name, less its extension."""
    return {Path(row[column]).stem: row for row in rows}
