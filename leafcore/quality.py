"""Flags for images whose features deserve doubt."""

from dataclasses import dataclass

from leafcore.images import Picture
from leafcore.parts import Segmentation


@dataclass(frozen=True)
class Quality:
    """`score` runs from 0, a mask that is probably wrong, to 1. Reports show the lowest first."""

    flags: tuple[str, ...]
    score: float


def assess(picture: Picture, segmentation: Segmentation) -> Quality:
    flags = ("several_objects",) if segmentation.objects > 1 else ()
    return Quality(flags, 0.5 ** len(flags))
