"""OpenVINO, started so that it reports to nobody, and graphs that any thread can run."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from typing import Any

from leafcore.arrays import Array
from leafcore.threads import network_threads

_PRECISIONS = {"float32": "f32", "bfloat16": "bf16"}
_all_cores = threading.Lock()


@cache
def openvino() -> Any:
    """The module."""
    # Importing OpenVINO reports its use to Intel, unless this package seems to be missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino
    import openvino.opset13

    return openvino


@cache
def core() -> Any:
    return openvino().Core()


class Graph:
    """What `build` returns, compiled for the CPU when it is first run."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._build = build
        self._idle: dict[tuple[int, str], deque[Any]] = {}

    def run(self, inputs: Array | list[Array], precision: str) -> list[Array]:
        threads = network_threads()
        idle = self._idle.setdefault((threads, precision), deque())
        with nullcontext() if threads == 1 else _all_cores:
            # A request serves one caller at a time, so each busy thread of a worker comes to have its own.
            try:
                request = idle.pop()
            except IndexError:
                request = self._compile(threads, precision).create_infer_request()
            outputs = list(request.infer(inputs, share_inputs=True).to_tuple())
            idle.append(request)
        return outputs

    def _compile(self, threads: int, precision: str) -> Any:
        options = {
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": _PRECISIONS[precision],
            # Every worker would be tied to the first core.
            "ENABLE_CPU_PINNING": False,
        }
        return core().compile_model(self._build(), "CPU", options)
