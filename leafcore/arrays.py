"""Array types, and the one way that loops over pixels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile with Numba on first call, cache the result on disk, and release the GIL while it runs."""
    from numba import njit

    kernel = njit(nogil=True, error_model="numpy")(function)
    # Raised where neither the installation nor the home folder can be written, as in some containers.
    with suppress(RuntimeError):
        kernel.enable_caching()
    return cast(_Function, kernel)
