"""Tuning the allocators. It affects the whole process, so it is done only on request."""

import atexit
import ctypes
import gc
import mmap
import platform
from functools import cache

_HEAP_BYTES = 4 * 2**30
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

# Options of mallopt(3), from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8


@cache
def keep_freed_memory() -> None:
    """Keep one heap that never shrinks, on huge pages. Without glibc, this does nothing.

    XLA frees its scratch memory after every call. By default that goes back to the kernel, and faulting it in again
    takes as long as the arithmetic. Call this before JAX starts its threads: a thread that has already allocated
    keeps a heap of its own, which does shrink.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)  # never give the top of the heap back
    libc.mallopt(_M_MMAP_MAX, 0)  # large blocks come from the heap too
    libc.mallopt(_M_ARENA_MAX, 1)  # and all threads share it
    libc.malloc.restype = ctypes.c_void_p
    if start := libc.malloc(ctypes.c_size_t(_HEAP_BYTES)):  # addresses only: no memory is used until it is touched
        first_page = start + -start % mmap.PAGESIZE
        libc.madvise(ctypes.c_void_p(first_page), ctypes.c_size_t(_HEAP_BYTES - mmap.PAGESIZE), mmap.MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(start))


def collect_garbage_seldom() -> None:
    """Importing JAX makes objects by the hundred thousand, which Python would search again and again, and at exit."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
