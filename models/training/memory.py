"""Tuning of the memory allocator. A step frees hundreds of megabytes, and the next one asks for them again."""

import ctypes
import platform
from functools import cache

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # see `man mallopt`


@cache
def keep_what_is_freed() -> None:
    """Keep freed memory in the process. Otherwise Linux takes it back, and fills it with zeros at every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**25)  # arrays of up to 32 MB come from the heap
        mallopt(_M_TRIM_THRESHOLD, 2**30)  # the heap does not shrink until 1 GB is free
        mallopt(_M_TOP_PAD, 2**26)  # nor does a thread's heap, of 64 MB
