"""The columns of a listing, of the catalogue and of the labels."""

import pyarrow as pa

LISTING = pa.schema(
    {
        "path": pa.string(),
        "source": pa.string(),
        "size": pa.int64(),
        "stamp": pa.string(),
        "mask": pa.string(),
        "mask_stamp": pa.string(),
    }
)
LISTED = LISTING.append(pa.field("row", pa.int64()))
"""With the order of the listing, which SQL does not keep."""
CATALOGUE = pa.schema(
    [
        ("collection", pa.string()),
        *LISTING,
        *((name, pa.string()) for name in ("sha256", "key", "fingerprint", "reason")),
        ("removed", pa.bool_()),
        ("sequence", pa.int64()),
    ]
)
FORGOTTEN = "it was erased with `leafflow forget`"
"""The `reason` of a file whose content must not be stored again."""

NAME_COLUMNS = ("verbatim", "name", "species", "genus", "family")
RECORD_COLUMNS = (
    *("specimen", "gathering", "occurrence_id", "record_id"),
    *("catalog_number", "institution", "licence", "extra"),
)
CLAIM_COLUMNS = ("determined", "conflict", "rival")
LABELS = pa.schema(
    [
        *((name, pa.string()) for name in ("collection", "path", "origin", "sha256", *NAME_COLUMNS)),
        ("certain", pa.bool_()),
        *((name, pa.string()) for name in RECORD_COLUMNS),
        ("sequence", pa.int64()),
        *((name, pa.string()) for name in (*CLAIM_COLUMNS, "written", "overrides", "notes", "corrected_by")),
        ("reviewed", pa.bool_()),
        ("restored_from", pa.int64()),
    ]
)
DECIDED_AT = "coalesce(restored_from, sequence)"
"""SQL for when a curator decided. A decision that an undo has restored keeps its first time."""
