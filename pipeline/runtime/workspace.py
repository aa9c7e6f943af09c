"""The directories of a run: the locked output directory, and a private directory for sockets."""

import fcntl
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.errors import UserError
from pipeline.runtime.processes import fork_process

LOCK_FILE_NAME = ".lock"
MAX_RUNTIME_PARENT_BYTES = 60  # A socket's path is limited to 107 bytes.


def create_writable_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        cause = "it is not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise UserError(f"cannot write to the output directory {directory}: {cause}") from None


@contextmanager
def lock_output_directory(directory: Path) -> Iterator[None]:
    """Refuse a second instance. The kernel releases a POSIX lock when its process dies, and forks do not share it."""
    create_writable_directory(directory)
    try:
        descriptor = os.open(directory / LOCK_FILE_NAME, os.O_RDWR | os.O_CREAT, 0o666)
    except OSError as error:
        raise UserError(f"cannot write to the output directory {directory}: {error.strerror}") from None
    try:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise UserError(f"the output directory {directory} is in use by another running liac") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def create_runtime_directory() -> Iterator[Path]:
    """Yield a private directory, which a small child removes even if this process is killed."""
    try:
        is_default_usable = len(os.fsencode(tempfile.gettempdir())) <= MAX_RUNTIME_PARENT_BYTES
        directory = Path(tempfile.mkdtemp(prefix="liac-", dir=None if is_default_usable else "/tmp"))
    except OSError as error:
        raise UserError(f"cannot create a temporary directory for sockets: {error.strerror}; set TMPDIR") from None
    read_descriptor, write_descriptor = os.pipe()

    def remove_after_exit() -> int:
        os.setsid()  # Outlives a kill of the process group.
        os.closerange(0, read_descriptor)
        os.closerange(read_descriptor + 1, os.sysconf("SC_OPEN_MAX"))
        os.read(read_descriptor, 1)  # Returns once the supervisor and all its other children have exited.
        shutil.rmtree(directory, ignore_errors=True)
        return 0

    process_id = fork_process("liac cleanup", remove_after_exit)
    os.close(read_descriptor)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os.kill(process_id, signal.SIGKILL)
        os.close(write_descriptor)
        os.waitpid(process_id, 0)
