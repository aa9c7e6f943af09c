"""Checkpoints of a recording: the complete state of every process at one frame, from which a replay is exact."""

import logging
import pickle
import shutil
from compression import zstd
from pathlib import Path
from typing import Any, override

import numpy as np

from pipeline.runtime.processes import RestartRequired

DIRECTORY_NAME = ".checkpoints"
COMPRESSION_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: -1,
    zstd.CompressionParameter.checksum_flag: 1,  # Detects a file that a power loss left incomplete.
}
ALLOWED_GLOBALS = {
    "builtins": {"bytearray", "frozendict", "range", "slice", "list", "int", "float", "set", "dict"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "numpy.random._pcg64": {"PCG64"},
    "numpy.random._pickle": {"__bit_generator_ctor", "__generator_ctor"},
    "numpy.random.bit_generator": {"SeedSequence", "__pyx_unpickle_SeedSequence"},
    "pipeline.ingest.items": {"FilePlacement", "ResumePoint"},
}

logger = logging.getLogger(__name__)


class _StatePickler(pickle.Pickler):
    @override
    def reducer_override(self, value: Any) -> Any:
        """Save a view as a view, where pickle would save an independent copy."""
        if type(value) is np.ndarray and type(base := value.base) is np.ndarray and base.flags.forc and value.size:
            return np.ndarray, (value.shape, value.dtype, base, value.ctypes.data - base.ctypes.data, value.strides)
        return NotImplemented


class _StateUnpickler(pickle.Unpickler):
    @override
    def find_class(self, module: str, name: str) -> Any:
        """Allow only data and the classes that `stages` defines, so that a checkpoint cannot call other functions."""
        if name in ALLOWED_GLOBALS.get(module, ()):
            return super().find_class(module, name)
        if module.startswith("stages."):
            value = super().find_class(module, name)
            if isinstance(value, type) and value.__module__ == module:
                return value
        raise pickle.UnpicklingError(f"a checkpoint may not refer to {module}.{name}")


class CheckpointDirectory:
    """Holds one subdirectory per frame index, with one file per process."""

    def __init__(self, camera_directory: Path) -> None:
        self._path = camera_directory / DIRECTORY_NAME

    def save_state(self, frame_index: int, process_name: str, state: object) -> None:
        """Save the state before the frame `frame_index`. A failure only lengthens a later replay."""
        path = self._path / str(frame_index) / process_name
        temporary_path = path.with_suffix(".partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with zstd.open(temporary_path, "wb", options=COMPRESSION_OPTIONS) as file:
                _StatePickler(file, pickle.HIGHEST_PROTOCOL).dump(state)
            temporary_path.replace(path)
        except OSError as error:
            logger.warning("Cannot write the checkpoint %s: %s", path, error.strerror)

    def load_state(self, frame_index: int, process_name: str) -> Any:
        path = self._path / str(frame_index) / process_name
        try:
            with zstd.open(path) as file:
                state = _StateUnpickler(file).load()
                file.read()  # Verifies the checksum.
        except Exception as error:  # Unpickling a damaged file can raise any exception type.
            raise RestartRequired(f"Cannot read the checkpoint {path} ({error}); replaying the recording") from None
        return state

    def _list_indices(self) -> list[int]:
        return [int(path.name) for path in self._path.glob("*") if path.name.isdecimal()]

    def find_latest_index(self, process_names: list[str], committed_index: int) -> int:
        """Return the last complete checkpoint whose earlier frames are all in the store, or 0 if there is none."""
        usable_indices = (
            index
            for index in self._list_indices()
            if index <= committed_index and all((self._path / str(index) / name).is_file() for name in process_names)
        )
        return max(usable_indices, default=0)

    def delete_before(self, end_index: int, kept_index: int) -> None:
        for index in self._list_indices():
            if index < end_index and index != kept_index:
                shutil.rmtree(self._path / str(index), ignore_errors=True)

    def delete_all(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)
