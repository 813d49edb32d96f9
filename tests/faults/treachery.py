"""A descriptor that misbehaves on images that start with certain greys, as a library may on a bad file."""

import ctypes
import errno
import os
import resource
import signal
import time

import cv2
import numpy as np

from leafcore.parts import Descriptor

CRASH, HANG, HANG_WITH_GIL, RAISE, KILLED, NO_MEMORY = 10, 20, 30, 40, 50, 60
_fsync = os.fsync


class Treacherous(Descriptor):
    def columns(self):
        return {f"{moment}_{channel}": moment for moment in ("mean", "spread") for channel in "rgb"}

    def describe(self, specimen):
        if (grey := specimen.rgb[0, 0, 0]) == CRASH:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), signal.SIGSEGV)
        elif grey == KILLED:
            os.kill(os.getpid(), signal.SIGKILL)
        elif grey == NO_MEMORY:
            np.ones(2**60, np.uint8)
        elif grey == HANG:
            time.sleep(3600)
        elif grey == HANG_WITH_GIL:
            ctypes.PyDLL(None).sleep(3600)
        elif grey == RAISE:
            raise ZeroDivisionError("nobody foresaw this")
        return np.concatenate([specimen.rgb.mean((0, 1)), specimen.rgb.std((0, 1))])


def poisoned(grey):
    pixels = np.full((32, 32, 3), grey)
    pixels[16:] = 255
    return _png(pixels)


def harmless(species, seed):
    """Noise whose colour tells the species, 0 to 2."""
    pixels = np.random.default_rng([species, seed]).integers(100, 200, (32, 32, 3))
    pixels[..., species] += 50
    return _png(pixels)


def set_disk_full(full):
    def refuse(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    os.fsync = refuse if full else _fsync


def _png(pixels):
    return cv2.imencode(".png", pixels.astype(np.uint8))[1].tobytes()
