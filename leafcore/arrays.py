"""Array types, and the one way that loops over pixels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Mask = NDArray[np.bool_]


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with Numba on first call, cache the result on disk, and release the GIL while it runs."""
    from numba import njit

    kernel = njit(nogil=True, error_model="numpy")(function)
    # Raised where neither the installation nor the home folder can be written, as in some containers.
    with suppress(RuntimeError):
        kernel.enable_caching()
    return cast(Function, kernel)
