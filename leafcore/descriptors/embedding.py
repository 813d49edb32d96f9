"""The inner layers of a pretrained vision network, pooled over the plant."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from leafcore.arrays import Array
from leafcore.errors import RecipeError
from leafcore.networks.network import Tokens, layer_widths, load_network
from leafcore.networks.views import View, cut_out
from leafcore.networks.weights import find_weights
from leafcore.parts import BatchedDescriptor
from leafcore.specimen import Specimen

_POOLS = {
    "summary": "for the view as a whole",
    "mean": "averaged over the plant",
    "spread": "as its standard deviation over the plant",
}


class Embedding(BatchedDescriptor):
    """A pretrained network's last layers for the plant alone on white, averaged over several views.

    `model` is a name on the Hugging Face hub or a folder that transformers has saved.
    """

    model: str = Field("facebook/dinov2-small", min_length=1)
    layers: int = Field(2, ge=1)
    views: tuple[View, ...] = Field((View(size=224), View(size=224, turn=180)), min_length=1)

    def identity(self) -> dict[str, object]:
        return super().identity() | {"model": find_weights(self.model).digest}

    def columns(self) -> dict[str, str]:
        return {
            f"layer{layer}_{pool}_{channel}": f"channel {channel} of layer {layer}, {meaning}"
            for layer, width in self._widths().items()
            for pool, meaning in _POOLS.items()
            for channel in range(width)
        }

    def describe_batch(self, specimens: Sequence[Specimen]) -> Array:
        rows = np.zeros((len(specimens), len(_POOLS) * sum(self._widths().values())), np.float32)
        network = load_network(find_weights(self.model))
        plants = [cut_out(specimen) for specimen in specimens]
        for view in self.views:
            canvases = [view.render(plant, square=not network.skips_background) for plant in plants]
            for row, layers in zip(rows, network.run(canvases, self.layers, view.patches), strict=True):
                row += np.concatenate([_pooled(tokens) for tokens in layers]) / len(self.views)
        return rows

    def _widths(self) -> dict[int, int]:
        """The width of each layer used, by its number from 1."""
        widths = list(enumerate(layer_widths(find_weights(self.model)), 1))
        if self.layers > len(widths):
            raise RecipeError(f"layers: model {self.model!r} has only {len(widths)}; ask for fewer")
        return dict(widths[-self.layers :])


def _pooled(tokens: Tokens) -> Array:
    # The constant matters only for a plant so thin that it vanishes from the view.
    weights = (tokens.cover + 1e-9) / (tokens.cover + 1e-9).sum()
    mean = weights @ tokens.local
    return np.concatenate([tokens.summary, mean, np.sqrt(weights @ np.square(tokens.local - mean))])
