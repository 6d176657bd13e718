"""Has glibc give large blocks back to the system, so that a burst of files does not swell the process for good."""

import ctypes
import gc
import platform

_MMAP_THRESHOLD, _TRIM_THRESHOLD, _ARENA_MAX = -3, -1, -8  # from malloc.h


def tune() -> None:
    """Left alone, it keeps freed blocks of up to 32 MB, in a heap for each thread."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_MMAP_THRESHOLD, 1 << 20)
        set_option(_TRIM_THRESHOLD, 8 << 20)
        set_option(_ARENA_MAX, 1)  # Python's threads take turns anyway


def give_back() -> None:
    """Return what a crowd has left behind. It takes a tenth of a second or more, so it is for when one has gone."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
