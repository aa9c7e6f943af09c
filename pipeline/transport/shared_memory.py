"""Shared memory as anonymous files, which the kernel frees when their last user exits, even after SIGKILL.

They are not in /dev/shm, so the size of that file system does not limit them.
"""

import ctypes
import mmap
import os

# Some builds of Python lack os.memfd_create.
_memfd_create = ctypes.CDLL(None, use_errno=True).memfd_create
MFD_CLOEXEC = 1


def get_descriptor_path(descriptor: int) -> str:
    """Return a path by which other processes of this user can open `descriptor` while this process holds it."""
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def create_shared_file(size: int) -> int:
    """Return the descriptor of `size` zero bytes. They are reserved, so touching them cannot raise SIGBUS."""
    descriptor: int = _memfd_create(b"liac", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    os.posix_fallocate(descriptor, 0, size)
    return descriptor


def map_shared_file(path: str) -> mmap.mmap:
    """Map all pages at once, which costs a fraction of faulting them in during the first frames."""
    descriptor = os.open(path, os.O_RDWR)
    try:
        return mmap.mmap(descriptor, 0, mmap.MAP_SHARED | mmap.MAP_POPULATE, trackfd=False)
    finally:
        os.close(descriptor)
