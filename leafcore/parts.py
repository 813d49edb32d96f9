"""The interchangeable parts of a recipe. A part's fields are the keys of its table in the recipe."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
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


@dataclass(frozen=True)
class Segmentation:
    """`mask` has the picture's height and width. `objects` counts sizeable objects, dropped ones included."""

    mask: Mask
    objects: int = 1


class Segmenter(Part):
    """Separates the plant from its background."""

    @abstractmethod
    def segment(self, picture: Picture) -> Segmentation:
        """Raise ImageError, with the reason, if there is nothing to find."""


class Preparation(Part):
    """Turns the frame and its mask into the view that descriptors measure."""

    @abstractmethod
    def prepare(self, picture: Picture, mask: Mask) -> Specimen: ...


class Descriptor(Part):
    """A family of features. The first line of a subclass's docstring heads its feature dictionary entry."""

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
