"""The demo's synthetic leaves and sheets."""

from collections.abc import Callable, Sequence

import cv2

from leafcore.arrays import Array
from leafcore.images.drawing import SPECIES, draw_leaf
from leafcore.images.drawn_sheets import draw_sheet
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.workspace import Workspace

_PER_SPECIES = 30
_SHEETS_PER_SPECIES = 10
_SHEET_SPECIES = SPECIES[0], SPECIES[3], SPECIES[4]
_STRANGER = SPECIES[7]

type Drawn = tuple[Location, dict[str, Location]]
"""A folder of images sorted by species, and a new image of each species, which is not in it."""


def draw_leaves(workspace: Workspace) -> Drawn:
    return _draw(workspace.root / "demo", "leaves", "leaf", draw_leaf, SPECIES, SPECIES, _PER_SPECIES)


def draw_sheets(workspace: Workspace) -> Drawn:
    """The last of the new sheets is of a species that the folder lacks."""
    new = *_SHEET_SPECIES, _STRANGER
    return _draw(
        workspace.root / "demo", "sheets", "sheet", draw_sheet, _SHEET_SPECIES, new, _SHEETS_PER_SPECIES
    )


def _draw(
    root: Location,
    folder: str,
    prefix: str,
    draw: Callable[[str, int], Array],
    learnt: Sequence[str],
    new: Sequence[str],
    count: int,
) -> Drawn:
    fresh = {species: root / f"new/{prefix}-{number}.jpg" for number, species in enumerate(new, 1)}
    files = [
        (root / f"{folder}/{name}/{seed:02}.jpg", name, seed) for name in learnt for seed in range(count)
    ]
    for file, species, seed in [*files, *((file, species, count) for species, file in fresh.items())]:
        if file.entry() is None:
            file.write(cv2.imencode(".jpg", draw(species, seed)[..., ::-1])[1].tobytes())
    return root / folder, fresh
