"""Tunes a worker process's garbage collector and allocator for work in batches."""

import ctypes
import gc
import os
import platform

COLLECT_AFTER_OBJECTS = 20_000
"""Python's default of 700 would start the garbage collector many times within one batch."""
ARENAS = 2
_M_ARENA_MAX = -8


def tune() -> None:
    """Set the process up. Call it once its modules are imported, and before its threads start."""
    # Batches set the collector off, and it would walk every imported module each time.
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    # glibc gives each thread an arena, which keeps the memory of the largest batch that the thread ever had.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, ARENAS)
