"""Any vision model of transformers, in float32, on a GPU if there is one. It needs the extra `deep`."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from leafcore.arrays import Array
from leafcore.networks.checkpoint import Checkpoint, silenced
from leafcore.networks.patches import EMBEDDING_WEIGHTS, PatchEmbedding
from leafcore.networks.rounding import can_round, with_rounded_layers


class PyTorchNetwork:
    def __init__(self, checkpoint: Checkpoint, bfloat16: bool) -> None:
        import torch

        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        model = _read_model(checkpoint).eval().requires_grad_(False)
        if bfloat16 and can_round(checkpoint.config):
            tensors = with_rounded_layers({name: it.numpy() for name, it in model.state_dict().items()})
            model.load_state_dict({name: torch.from_numpy(it) for name, it in tensors.items()})
        self._model = model.to(self._device)
        accepted = inspect.signature(self._model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in accepted else {}

    @cached_property
    def patch_embedding(self) -> PatchEmbedding:
        return PatchEmbedding(*(self._model.get_parameter(name).cpu().numpy() for name in EMBEDDING_WEIGHTS))

    def token_states(self, tokens: Array, layers: Sequence[int]) -> list[Array]:
        """From DINOv2's (batch, tokens, width) first tokens, the output of each of `layers`."""
        state, states = self._tensor(tokens), []
        for number, layer in enumerate(self._model.encoder.layer[: max(layers)], 1):
            state = layer(state)
            if number in layers:
                states.append(state.cpu().numpy())
        return states

    def image_states(self, pixels: Array) -> list[Array]:
        """From normalised (batch, height, width, 3) pixels, (batch, tokens, width) for every layer."""
        images = self._tensor(pixels).permute(0, 3, 1, 2)
        states = self._model(pixel_values=images, output_hidden_states=True, **self._options).hidden_states
        # A convolutional network gives (batch, channels, rows, columns).
        return [(state.flatten(2).mT if state.ndim == 4 else state).cpu().numpy() for state in states[1:]]

    def _tensor(self, values: Array) -> Any:
        import torch

        return torch.from_numpy(values).to(self._device)


def _read_model(checkpoint: Checkpoint) -> Any:
    import torch
    import transformers

    showed_progress = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with silenced("transformers"):
            model, report = transformers.AutoModel.from_pretrained(
                checkpoint.folder,
                local_files_only=True,
                trust_remote_code=False,
                use_safetensors=True,
                # Named here, since a model's own settings could ask for a kernel from the hub.
                attn_implementation="sdpa"
                if "dinov2" in checkpoint.config.get("model_type", "")
                else "eager",
                dtype=torch.float32,
                output_loading_info=True,
            )
    finally:
        if showed_progress:
            transformers.logging.enable_progress_bar()
    # transformers fills what is missing with random values. No token passes through the pooler.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise checkpoint.lacks(missing[0])
    return getattr(model, "vision_model", model)
