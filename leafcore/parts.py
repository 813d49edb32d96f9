"""The interchangeable parts of a recipe. A part's fields are the keys of its table in the recipe."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
from leafcore.images.morphology import count_objects
from leafcore.specimen import Specimen


class Part(BaseModel):
    """Raise `version` when better code gives slightly different values for the same thing.

    The next ingest then describes the images again. Until it does their stored features serve, and published
    models go on answering for as long as their probes agree. A part that comes to measure something else
    needs a new name. A new setting must keep the old values at its default, which never changes.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    version: ClassVar[int] = 1

    def resolved_settings(self) -> dict[str, object]:
        """What the fingerprint covers in place of settings that only point to it, such as a file's name."""
        return {}


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`labels` has the picture's height and width, as uint8. 0 is background.

    What is described by itself, such as each leaf, has a number from 1, largest first. `left_out` counts
    sizeable objects that were dropped. `confidence` is the segmenter's estimate of its IoU, if any.
    """

    labels: Array
    left_out: int = 0
    confidence: float | None = None

    @cached_property
    def mask(self) -> Mask:
        return self.labels > 0

    @cached_property
    def count(self) -> int:
        return int(self.labels.max())

    def masks(self) -> Iterator[Mask]:
        """One for each number."""
        return (
            iter([self.mask])
            if self.count == 1
            else (self.labels == number for number in range(1, self.count + 1))
        )


class Segmenter(Part):
    """Separates the plant from its background. One that `looks_closer` sees small leaves again, enlarged."""

    looks_closer: ClassVar[bool] = False

    @abstractmethod
    def segment(self, picture: Picture) -> Segmentation:
        """Raise ImageError, with the reason, if there is nothing to find."""

    def divide(self, mask: Mask) -> Segmentation:
        """Number the leaves in a user's mask. Unless the segmenter can tell them apart, all of it is one."""
        return Segmentation(mask.view(np.uint8), count_objects(mask) - 1)


class Preparation(Part):
    """Turns the frame and its mask into the view that descriptors measure."""

    @abstractmethod
    def prepare(self, picture: Picture, mask: Mask) -> Specimen: ...


class Descriptor(Part):
    """A family of features. The first line of a subclass's docstring heads its feature dictionary entry.

    `drift` is the share by which its values may differ between machines before a model is refused.
    """

    drift: ClassVar[float] = 0.03

    @abstractmethod
    def columns(self) -> dict[str, str]:
        """Name and meaning of each value, in order. The recipe puts the descriptor's key in front."""

    @abstractmethod
    def describe(self, specimen: Specimen) -> Array:
        """One finite value per column. Raise ImageError, with the reason, if they cannot be measured."""


class BatchedDescriptor(Descriptor):
    """A descriptor that is faster on several specimens at once."""

    @abstractmethod
    def describe_batch(self, specimens: Sequence[Specimen]) -> Array:
        """One row per specimen."""

    def describe(self, specimen: Specimen) -> Array:
        row: Array = self.describe_batch([specimen])[0]
        return row
