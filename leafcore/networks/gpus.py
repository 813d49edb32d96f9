"""The GPUs that PyTorch can use here."""

import os
import sys
from functools import cache
from glob import glob
from importlib.util import find_spec

# NVIDIA, AMD, Intel, and any under WSL.
_DEVICE_FILES = "/dev/nvidia[0-9]*", "/dev/kfd", "/dev/dri/renderD*", "/dev/dxg"
_VISIBLE = "CUDA_VISIBLE_DEVICES"


@cache
def count_gpus() -> int:
    """0 without the extra `deep`. PyTorch is slow to import, so it is asked only if there may be one."""
    if not all(find_spec(package) for package in ("torch", "transformers")):
        return 0
    if sys.platform == "linux" and not any(map(glob, _DEVICE_FILES)):
        return 0
    import torch

    return int(torch.accelerator.device_count()) if torch.accelerator.is_available() else 0


def gpu_environments() -> list[dict[str, str]]:
    """For each GPU, the variables under which a process sees that one alone."""
    count, visible = count_gpus(), os.environ.get(_VISIBLE)
    names = visible.split(",") if visible else map(str, range(count))
    return [{_VISIBLE: name.strip()} for name in names][:count]
