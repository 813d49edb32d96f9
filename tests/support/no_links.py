"""Makes hard links fail as they do on exFAT, for Delta's own code too."""

import ctypes
import errno
import os
import platform
import struct

# link and linkat.
CALLS = {("Linux", "x86_64"): (86, 265), ("Linux", "aarch64"): (37,)}.get(
    (platform.system(), platform.machine())
)
_LOAD, _IF_EQUAL, _RETURN, _FAIL, _ALLOW = 0x20, 0x15, 0x06, 0x50000, 0x7FFF0000
_NO_NEW_PRIVILEGES, _SET_SECCOMP, _FILTER = 38, 22, 2


def forbid_hard_links():
    """For good, in this thread and all that it starts. So it is for the start of a child process."""
    steps = [(_LOAD, 0, 0, 0)]
    for call in CALLS:
        steps += [(_IF_EQUAL, 0, 1, call), (_RETURN, 0, 0, _FAIL | errno.EPERM)]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0) or prctl(_SET_SECCOMP, _FILTER, program, 0, 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
