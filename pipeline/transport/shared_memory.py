"""Shared memory as unlinked files, which the kernel frees when their last user exits, even after SIGKILL."""

import errno
import mmap
import os
import tempfile

SHARED_MEMORY_DIRECTORY = "/dev/shm"


def get_descriptor_path(descriptor: int) -> str:
    """Return a path by which other processes of this user can open `descriptor` while this process holds it."""
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def create_shared_file(size: int) -> int:
    """Return the descriptor of `size` zero bytes, in /dev/shm if they fit and else in the temporary directory.

    The space is reserved, because touching a mapped page that does not fit raises SIGBUS.
    """
    for directory in (SHARED_MEMORY_DIRECTORY, None):
        try:
            with tempfile.TemporaryFile(prefix="liac-", dir=directory) as file:
                os.posix_fallocate(file.fileno(), 0, size)
                return os.dup(file.fileno())
        except OSError:
            continue
    locations = f"{SHARED_MEMORY_DIRECTORY} or {tempfile.gettempdir()}"
    raise OSError(errno.ENOSPC, f"no space for {size / 2**20:.0f} MiB of shared memory in {locations}")


def map_shared_file(path: str) -> mmap.mmap:
    descriptor = os.open(path, os.O_RDWR)
    try:
        return mmap.mmap(descriptor, 0, trackfd=False)
    finally:
        os.close(descriptor)
