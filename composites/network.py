"""The network that finds plants: a small U-Net whose output is a colour rule for each part of the frame.

It sees a thumbnail. For each cell of 2×2 thumbnail pixels it gives weights for red, green and blue and an
offset. Interpolated and applied to the picture at any size, these give the log odds of plant, with edges as
sharp as the picture's (Gharbi et al. 2017, "Deep bilateral learning"; Wu et al. 2018, "Fast end-to-end
trainable guided filter").
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

RULE = 4
"""The first channels of the output. The others are the log odds of `stage.MAPS`."""

# A rule has to be steep to place an edge, and this lets small weights say so.
_STEEPNESS = 16
_DARK = 0.08


def _layer(before: int, after: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class PlantNetwork(nn.Module):
    """`widths` are the channels at a half, a quarter and so on of the thumbnail's side."""

    def __init__(self, widths: tuple[int, ...], maps: int) -> None:
        super().__init__()
        self.stem = _layer(3, widths[0], stride=2, size=4)
        steps = list(pairwise(widths))
        self.down = nn.ModuleList(_layer(fine, coarse, stride=2) for fine, coarse in steps)
        # Coarse levels cost little, so they get more layers.
        self.across = nn.ModuleList(
            nn.Sequential(*(_layer(width, width) for _ in range(1 if level == 0 else 2)))
            for level, width in enumerate(widths[1:])
        )
        self.whole = nn.Conv2d(widths[-1], widths[-1], 1)
        self.narrow = nn.ModuleList(_layer(coarse, fine, size=1) for fine, coarse in steps)
        self.up = nn.ModuleList(_layer(fine, fine) for fine, _ in steps)
        self.head = nn.Conv2d(widths[0], RULE + maps, 1)

    def forward(self, thumbnail: Tensor) -> Tensor:
        """(batch, 3, side, side) from 0 to 1 gives (batch, RULE + maps, side / 2, side / 2)."""
        # On a log scale, less light only shifts the values.
        levels = [self.stem(torch.log(thumbnail + _DARK) + 1)]
        for down, across in zip(self.down, self.across, strict=True):
            coarser = down(levels[-1])
            levels.append(coarser + across(coarser))
        state = levels.pop()
        state = state * self.whole(functional.adaptive_avg_pool2d(state, 1)).sigmoid()
        for narrow, up in zip(self.narrow[::-1], self.up[::-1], strict=True):
            state = up(levels.pop() + functional.interpolate(narrow(state), scale_factor=2))
        with torch.autocast(thumbnail.device.type, enabled=False):
            weights, offset, maps = self.head(state.float()).tensor_split([3, RULE], dim=1)
            weights = _STEEPNESS * weights
            usual = functional.avg_pool2d(thumbnail, 2)
            return torch.cat([weights, offset - (weights * usual).sum(dim=1, keepdim=True), maps], dim=1)


def log_odds(output: Tensor, places: Tensor, colours: Tensor) -> Tensor:
    """(batch, pixels), for (batch, 3, pixels) `colours` at (batch, 2, pixels) x and y from −1 to 1."""
    grid = places.mT[:, None]
    rules = functional.grid_sample(output[:, :RULE], grid, padding_mode="border", align_corners=False)[
        :, :, 0
    ]
    return (rules[:, :3] * colours).sum(dim=1) + rules[:, 3]
