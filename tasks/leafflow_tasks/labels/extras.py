"""The columns of a record that leafflow has no name for, as one JSON object."""

from collections.abc import Mapping
from json.encoder import encode_basestring

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def json_objects(columns: Mapping[str, pa.Array], rows: pa.Array) -> pa.Array:
    """For each of `rows`, its cells that are not empty. Built a column at a time, which is far faster."""
    members = [pa.repeat("", len(rows))]
    for name, column in columns.items():
        if not pc.max(pc.binary_length(column)).as_py():
            continue
        texts = column.take(rows)
        if _needs_escapes(texts):
            texts = pa.array([encode_basestring(text)[1:-1] for text in texts.to_pylist()], pa.string())
        member = pc.binary_join_element_wise(f',{encode_basestring(name)}:"', texts, '"', "")
        members.append(pc.if_else(pc.equal(texts, ""), "", member))
    body = pc.utf8_ltrim(pc.binary_join_element_wise(*members, ""), ",")
    return pc.binary_join_element_wise("{", body, "}", "")


def _needs_escapes(texts: pa.Array) -> bool:
    """One look at all their bytes is many times faster than one at each text."""
    content = np.frombuffer(texts.buffers()[2] or b"", np.uint8)
    return bool(((content < ord(" ")) | (content == ord('"')) | (content == ord("\\"))).any())
