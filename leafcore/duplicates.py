"""Near-duplicates: the same photograph saved again, resized or in another format."""

import cv2

from leafcore.images import Picture

_SIDE = 16


def signature(picture: Picture) -> bytes:
    """A grey thumbnail of the whole frame."""
    grey = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).tobytes()
