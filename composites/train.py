"""Train a segmenter's network on drawn scenes, and write the file that the product reads.

python -m composites.train plain|sheet FOLDER [--minutes 60] [--resume]

FOLDER gets NAME.onnx, to be copied beside the segmenter, and NAME.pt, from which --resume goes on.
"""

import argparse
import multiprocessing
import os
import threading
import time
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from composites.lessons import DESIGNS, Design, Stock, cropped, lesson
from composites.network import RULE, PlantNetwork, log_odds
from composites.stage import MAPS

# A share of the frame that is too small to matter.
_SPECK = 1e-4
_CROP = 256
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.03


def losses(network: PlantNetwork, design: Design, batch: list[Tensor]) -> Tensor:
    """Cross entropy of the pixels; 1 − soft IoU, by which a needle counts as a blade does; and the maps."""
    thumbnail, maps, places, colours, truth, shares = batch
    with torch.autocast(thumbnail.device.type, torch.bfloat16, enabled=thumbnail.is_cuda):
        output = network(thumbnail)
    odds = log_odds(output, places, colours)
    found = odds.sigmoid()
    wrong, shared = (((found - truth) ** 2 * shares).sum(dim=1), (found * truth * shares).sum(dim=1))
    by_map = cross_entropy(output[:, RULE:], maps, reduction="none").mean(dim=(0, 2, 3))
    return torch.stack(
        [
            4 * cross_entropy(odds, truth, shares, reduction="sum") / len(truth),
            (wrong / (wrong + shared + _SPECK)).mean(),
            *(weight * loss for weight, loss in zip(design.maps, by_map, strict=True)),
        ]
    )


def orthogonal(updates: Tensor) -> Tensor:
    """The nearest orthogonal matrices, roughly, as in the optimiser Muon (Jordan et al. 2024)."""
    updates = updates / (updates.norm(dim=(1, 2), keepdim=True) + 1e-9)
    for _ in range(5):
        gram = updates @ updates.mT
        updates = 3.4445 * updates + (2.0315 * gram @ gram - 4.775 * gram) @ updates
    return updates


def train(network: PlantNetwork, design: Design, stock: Stock, options: argparse.Namespace) -> None:
    """PyTorch's own Muon takes no convolutions."""
    kernels = [weights for weights in network.parameters() if weights.ndim == 4 and weights.shape[-1] > 1]
    others = [weights for weights in network.parameters() if weights.ndim < 4 or weights.shape[-1] == 1]
    shapes = {kernel.shape: [other for other in kernels if other.shape == kernel.shape] for kernel in kernels}
    momenta = {shape: torch.zeros_like(torch.stack(group).flatten(2)) for shape, group in shapes.items()}
    adam = torch.optim.AdamW(others, betas=(_MOMENTUM, 0.98), weight_decay=0, fused=True)
    start, history = time.monotonic(), []
    while (progress := (time.monotonic() - start) / (60 * options.minutes)) < 1:
        rate = options.rate * min((len(history) + 1) / 100, 1 - progress)
        if design.side > _CROP and len(history) % 4:
            batch = cropped(stock.batch(2 * options.batch), _CROP)
        else:
            batch = stock.batch(options.batch)
        parts = losses(network, design, batch)
        network.zero_grad()
        parts.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        adam.param_groups[0]["lr"] = rate / 4
        adam.step()
        with torch.no_grad():
            for shape, group in shapes.items():
                gradients = torch.stack([kernel.grad for kernel in group]).flatten(2)
                momenta[shape].lerp_(gradients, 1 - _MOMENTUM)
                updates = orthogonal(gradients.lerp_(momenta[shape], _MOMENTUM))
                for kernel, update in zip(group, updates, strict=True):
                    kernel.mul_(1 - rate * _WEIGHT_DECAY).sub_(update.view(shape), alpha=rate)
        history.append(parts.detach())
        if len(history) % 500 == 0:
            recent = " ".join(f"{value:.4f}" for value in torch.stack(history[-500:]).mean(dim=0))
            print(f"{progress:4.0%}  step {len(history)}  {stock.drawn} scenes  losses {recent}", flush=True)
            torch.save(network.state_dict(), options.folder / f"{options.name}.pt")


def export(network: PlantNetwork, design: Design, file: Path) -> None:
    blank = torch.zeros(1, 3, design.side, design.side)
    program = torch.onnx.export(network.cpu().eval(), (blank,), verbose=False)
    # The exporter notes where in which source file each operation was written.
    for node in program.model.graph:
        node.metadata_props.clear()
    program.save(file, external_data=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name", choices=DESIGNS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=60, help="0 only exports")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rate", type=float, default=0.008, help="the highest learning rate")
    parser.add_argument("--seed", type=int, default=1, help="tests and benchmarks draw the scenes of 0")
    parser.add_argument("--painters", type=int, default=os.cpu_count(), help="processes that draw scenes")
    parser.add_argument("--gigabytes", type=float, default=4, help="of scenes to keep on the device")
    options = parser.parse_args()
    design, checkpoint = DESIGNS[options.name], options.folder / f"{options.name}.pt"
    network = PlantNetwork(design.widths, len(MAPS))
    if options.resume:
        network.load_state_dict(torch.load(checkpoint, map_location="cpu"))
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.minutes:
        # Learning goes first where cores are few.
        with multiprocessing.get_context("fork").Pool(options.painters, os.nice, (6,)) as painters:
            device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
            torch.backends.cudnn.benchmark = True
            seeds = range(options.seed * 10**7, options.seed * 10**7 + 10**6)
            lessons = filter(None, painters.imap_unordered(partial(lesson, design), seeds, 8))
            stock = Stock(next(lessons), options.gigabytes, device)
            while stock.drawn < 10 * options.batch:
                stock.add(next(lessons))
            threading.Thread(target=lambda: [stock.add(parts) for parts in lessons], daemon=True).start()
            train(network.to(device, memory_format=torch.channels_last), design, stock, options)
            torch.save(network.state_dict(), checkpoint)
    export(network, design, checkpoint.with_suffix(".onnx"))


if __name__ == "__main__":
    main()
