"""The options of a run that are not part of the config."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

from pipeline.config.schema import Config
from pipeline.errors import UserError


class Shard(NamedTuple):
    shard_index: int
    shard_count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not match or int(match[1]) >= int(match[2]):
            raise UserError(f"--shard must be I/N with I from 0 to N-1, such as 0/3; got {text!r}")
        return cls(int(match[1]), int(match[2]))

    def contains_camera(self, camera_name: str) -> bool:
        """Assign by rendezvous hashing, so that adding a shard moves only the cameras that it takes over."""

        def compute_weight(index: int) -> bytes:
            return hashlib.sha256(f"{index}/{camera_name}".encode()).digest()

        return max(range(self.shard_count), key=compute_weight) == self.shard_index


@dataclass(frozen=True)
class RunOptions:
    save_masks: bool = False
    save_video: bool = False
    shard: Shard | None = None
    reload_config: Callable[[], Config] | None = None  # Called on SIGHUP; raises UserError for an invalid config.
