import cv2
import numpy as np
import pytest

from leafcore.images.drawing import SPECIES, draw_leaf
from tests.support.leaves import put
from tests.support.rulers import Design, with_ruler


def test_photographs_of_leaves_are_measured_by_their_ruler_or_by_a_reference(leafflow):
    image = np.pad(draw_leaf(SPECIES[0], 0, 700), ((0, 200), (0, 200), (0, 0)), "edge")
    ruled = with_ruler(image, Design(length=100), 6, (450, 800))
    # Cut from a leaf, so that it passes for one.
    squared = cv2.rectangle(image.copy(), (720, 720), (839, 839), (70, 120, 50), cv2.FILLED)
    for name, rgb in (("ruled", ruled), ("squared", squared)):
        put(f"photographs/{name}.png", cv2.imencode(".png", rgb[..., ::-1])[1].tobytes())
    leafflow("ingest", "photographs", "--recipe", "leaf").succeeded()
    rows = leafflow.exported("traits", "--reference", "square:20")
    assert [row["scale_source"] for row in rows] == ["ruler", "reference"]
    assert [float(row["pixels_per_mm"]) for row in rows] == pytest.approx([6, 6], rel=0.005)
    assert float(rows[0]["area_mm2"]) == pytest.approx(float(rows[1]["area_mm2"]), rel=0.02)
