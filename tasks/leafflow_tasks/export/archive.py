"""Writes a Darwin Core Archive: a core of occurrences, one extension, and the files that describe them."""

import io
import uuid
from datetime import UTC, datetime
from typing import BinaryIO
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa

from leafflow_tasks.tables.writing import write_table

IS_CURRENT = "identificationIsCurrent"
_DWC = "http://rs.tdwg.org/dwc/terms/"
_EML = "https://eml.ecoinformatics.org/eml-2.2.0"
_PROFILE = "https://rs.gbif.org/schema/eml-gbif-profile/1.3/eml.xsd"


def write_archive(core: pa.Table, row_type: str, extension: pa.Table, title: str, stream: BinaryIO) -> None:
    """The first column of each table is the key that joins them."""
    meta = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/", metadata="eml.xml")
    with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        for tag, kind, part in (("core", "Occurrence", core), ("extension", row_type, extension)):
            name = f"{kind.lower()}.csv"
            write_table(part, content := io.BytesIO(), ".csv")
            archive.writestr(name, content.getbuffer())
            meta.append(_description(tag, kind, name, part.column_names))
        for name, root in (("meta.xml", meta), ("eml.xml", _metadata(core, title))):
            indent(root)
            archive.writestr(name, tostring(root, encoding="UTF-8", xml_declaration=True))


def _description(tag: str, kind: str, name: str, columns: list[str]) -> Element:
    section = Element(
        tag,
        rowType=_DWC + kind,
        encoding="UTF-8",
        fieldsTerminatedBy=",",
        linesTerminatedBy="\\n",
        fieldsEnclosedBy='"',
        ignoreHeaderLines="1",
    )
    SubElement(SubElement(section, "files"), "location").text = name
    SubElement(section, columns[0], index="0")
    for index, term in enumerate(columns[1:], 1):
        namespace = "https://symbiota.org/terms/" if term == IS_CURRENT else _DWC
        SubElement(section, "field", index=str(index), term=namespace + term)
    return section


def _metadata(core: pa.Table, title: str) -> Element:
    """GBIF's profile of EML, with the herbaria as its authors. The licence is the publisher's to add."""
    codes = sorted(filter(str.isprintable, core["institutionCode"].drop_null().unique().to_pylist()))
    owner = ", ".join(codes) or "unknown"
    attributes = {
        "xmlns:eml": _EML,
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:schemaLocation": f"{_EML} {_PROFILE}",
        "xml:lang": "en",
    }
    root = Element(
        "eml:eml", attributes, packageId=str(uuid.uuid4()), system="http://gbif.org", scope="system"
    )
    dataset = SubElement(root, "dataset")
    texts = {
        "title": title,
        "creator/organizationName": owner,
        "metadataProvider/organizationName": owner,
        "pubDate": datetime.now(UTC).date().isoformat(),
        "language": "en",
        "abstract/para": f"{title}, for {len(core):,} occurrences.",
        "contact/organizationName": owner,
    }
    for path, text in texts.items():
        element = dataset
        for tag in path.split("/"):
            element = SubElement(element, tag)
        element.text = text
    return root
