"""The demo's synthetic leaves."""

import cv2

from leafcore.images.drawing import SPECIES, draw_leaf
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.workspace import Workspace

_PER_SPECIES = 30


def draw_demo(workspace: Workspace) -> tuple[Location, dict[str, Location]]:
    """A folder of leaves sorted by species, and one more leaf of each species that is not in it."""
    folder, fresh = workspace.root / "demo/leaves", {}
    for index, species in enumerate(SPECIES):
        fresh[species] = workspace.root / f"demo/new/leaf-{index + 1}.jpg"
        files = [folder / f"{species}/{number:02}.jpg" for number in range(_PER_SPECIES)]
        for seed, file in enumerate([*files, fresh[species]]):
            if file.entry() is None:
                file.write(cv2.imencode(".jpg", draw_leaf(species, seed)[..., ::-1])[1].tobytes())
    return folder, fresh
