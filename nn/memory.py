"""Tuning of the memory allocator, which the first backward pass does.

A training step frees hundreds of megabytes, and the next one asks for them again.
Linux would take them back, and fill them with zeros, at every step.
"""

import ctypes
import platform
from functools import cache


@cache
def keep_what_is_freed() -> None:
    """Keep up to 1 GB of freed memory in the process. See `man mallopt`."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-3, 2**25)  # M_MMAP_THRESHOLD: arrays of up to 32 MB come from the heap
        mallopt(-1, 2**30)  # M_TRIM_THRESHOLD: it does not shrink until 1 GB is free
        mallopt(-2, 2**26)  # M_TOP_PAD: nor does a thread's heap, of 64 MB
