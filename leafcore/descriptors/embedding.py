"""The inner layers of a pretrained vision network, pooled over the plant."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.backbone import Tokens, layer_widths, load_backbone
from leafcore.networks.checkpoint import Checkpoint, find_checkpoint
from leafcore.networks.views import Canvas, View, blended, cut_out, upright, with_rim
from leafcore.parts import BatchedDescriptor
from leafcore.specimen import Specimen

Pool = Literal["summary", "mean", "spread"]
_MEANINGS = {
    "summary": "for the view as a whole",
    "mean": "averaged over the plant",
    "spread": "as its standard deviation over the plant",
}


class Embedding(BatchedDescriptor):
    """A pretrained network's layers for the plant, averaged over several views.

    `model` is a name on the Hugging Face hub or a folder that transformers has saved. `depths` picks layers
    by their share of the network's depth, so that one recipe suits any model. `align` first turns the
    plant's long axis upright. `clean_edges` takes the colour of the background out of the plant's outermost
    pixels, at some cost in detail. The plant is cut out with a `rim` of pixels and laid on white,
    unless it is shown `in_place`. With `blend`, the paper sets the exposure and the rim fades out.
    `bfloat16` rounds DINOv2's weights to that precision, and lets a CPU that can compute in it do so.
    """

    # A model that was trained in bfloat16 may be loaded in float32.
    drift = 0.1

    model: str = Field("facebook/dinov2-small", min_length=1)
    depths: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field((0.67, 1.0), min_length=1)
    pools: tuple[Pool, ...] = Field(("summary", "mean"), min_length=1)
    align: bool = True
    clean_edges: bool = True
    rim: int = Field(0, ge=0, le=50)
    blend: bool = False
    in_place: bool = False
    bfloat16: bool = False
    views: tuple[View, ...] = Field((View(size=224), View(size=224, turn=180)), min_length=1)
    # False for a model of format 2 or earlier, which learnt from pixels normalised without that file.
    read_processor: bool = Field(True, exclude=True)

    @field_validator("model")
    @classmethod
    def _absolute(cls, model: str) -> str:
        """Workers and later runs start in other folders."""
        folder = os.path.expanduser(model)
        return os.path.abspath(folder) if os.path.isdir(folder) else model

    @field_validator("pools")
    @classmethod
    def _each_once(cls, pools: tuple[Pool, ...]) -> tuple[Pool, ...]:
        return tuple(dict.fromkeys(pools))

    @model_validator(mode="after")
    def _squares_in_place(self) -> Self:
        if self.in_place and any(view.patches for view in self.views):
            raise ValueError("with in_place, give each view a size")
        return self

    def resolved_settings(self) -> dict[str, object]:
        return {"model": self._digest}

    def columns(self) -> dict[str, str]:
        return {
            f"layer{layer}_{pool}_{channel}": f"channel {channel} of layer {layer}, {_MEANINGS[pool]}"
            for layer, width in self._widths(self._checkpoint()).items()
            for pool in self.pools
            for channel in range(width)
        }

    def describe_batch(self, specimens: Sequence[Specimen]) -> Array:
        checkpoint = self._checkpoint()
        backbone, widths = load_backbone(checkpoint, self.bfloat16), self._widths(checkpoint)
        rows = np.zeros((len(specimens), len(self.pools) * sum(widths.values())), np.float32)
        for canvases in self._canvases(specimens, backbone.skips_background):
            for row, layers in zip(rows, backbone.run(canvases, list(widths)), strict=True):
                row += np.concatenate(
                    [pooled[pool] for pooled in map(_pooled, layers) for pool in self.pools]
                )
        return rows / len(self.views)

    def _canvases(
        self, specimens: Sequence[Specimen], background_is_free: bool
    ) -> Iterator[Iterator[Canvas]]:
        """View by view."""
        if self.in_place:
            squares = {
                size: [View(size=size).render_in_place(specimen, self.align) for specimen in specimens]
                for size in {view.size for view in self.views}
            }
            for view in self.views:
                yield map(view.posed, squares[view.size])
            return
        plants = [self._on_white(specimen) for specimen in specimens]
        for view in self.views:
            yield (view.render(plant, background_is_free) for plant in plants)

    def _on_white(self, specimen: Specimen) -> Canvas:
        if self.blend:
            plant = blended(specimen, self.rim)
        else:
            plant = cut_out(with_rim(specimen, self.rim) if self.rim else specimen, self.clean_edges)
        return upright(plant) if self.align else plant

    @cached_property
    def _digest(self) -> str:
        """Of the weights when first asked for. It travels to workers with the recipe."""
        return find_checkpoint(self.model, self.read_processor).digest

    def _checkpoint(self) -> Checkpoint:
        checkpoint = find_checkpoint(self.model, self.read_processor)
        if checkpoint.digest != self._digest:
            raise RecipeError(
                f"model {self.model!r} in {checkpoint.folder} is not the one that this run began with; "
                "give every worker the same files, and run again"
            )
        return checkpoint

    def _widths(self, checkpoint: Checkpoint) -> dict[int, int]:
        """The width of each layer used, by its number from 1."""
        widths = layer_widths(checkpoint)
        layers = sorted({max(1, round(depth * len(widths))) for depth in self.depths})
        return {layer: widths[layer - 1] for layer in layers}


def _pooled(tokens: Tokens) -> dict[str, Array]:
    # The constant matters only for a plant so thin that it vanishes from the view.
    weights = (tokens.cover + 1e-9) / (tokens.cover + 1e-9).sum()
    mean = weights @ tokens.local
    spread = np.sqrt(weights @ np.square(tokens.local - mean))
    return {"summary": tokens.summary, "mean": mean, "spread": spread}
