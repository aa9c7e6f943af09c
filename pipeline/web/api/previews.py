"""Live images. Each is rendered on request, and viewers of the same picture share the work."""

import asyncio
import base64
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from pipeline.events.capture import IMAGE_PLANE_NAMES
from pipeline.events.pictures import encode_jpeg
from pipeline.media.layers import render_layer
from pipeline.web.bridge import AGGREGATOR_SOCKET_NAME, BridgeRequest, PackedFrame, send_request
from pipeline.web.source_pictures import MAX_PICTURE_SIZE, get_picture_socket_path
from stages.frame import Frame
from stages.records import DetectedObject, Track, unpack_records

MIN_PERIOD_S = 0.08  # However many viewers there are, a picture is rendered at most once in this time.
MAX_SMALL_WIDTH = 480  # Up to this width the analysis planes suffice.
LAYER_PLANES = {
    "image": IMAGE_PLANE_NAMES,
    "bands": ("luma", "band"),
    "permanence": ("permanence",),
    "redistribution": ("charge",),
    "silhouettes": ("mask", "object_labels"),
    "flow": ("luma", "mask", "flow"),
}

router = APIRouter()


class PreviewQuery(BaseModel, frozen=True):
    layer: Literal["image", "bands", "permanence", "redistribution", "silhouettes", "flow"] = "image"
    width: int = Field(MAX_PICTURE_SIZE, ge=16, le=8192, description="Maximum width of the image.")


class LiveFrame(BaseModel):
    """Documents the response of `get_frame`. Positions are in source pixels."""

    frame_index: int
    timestamp: float = Field(description="Stream time in seconds.")
    utc_time: float
    width: int
    height: int
    image: str = Field(description="A JPEG data URL.")
    tracks: list[dict[str, float | bool]] = Field(description=", ".join(Track._fields))
    objects: list[dict[str, float | None]] = Field(description=", ".join(DetectedObject._fields))


@dataclass
class Preview:
    packed: PackedFrame
    frame: Frame
    jpeg: bytes

    @cached_property
    def json(self) -> bytes:
        tracks = unpack_records(Track, self.frame.get_records(Track))
        objects = unpack_records(DetectedObject, self.frame.get_records(DetectedObject))
        content = {
            "frame_index": self.frame.index,
            "timestamp": self.frame.timestamp,
            "utc_time": self.packed.utc_time,
            "width": self.packed.geometry.source_width,
            "height": self.packed.geometry.source_height,
            "image": f"data:image/jpeg;base64,{base64.b64encode(self.jpeg).decode()}",
            "tracks": [track._asdict() for track in tracks],
            "objects": [detected._asdict() for detected in objects],
        }
        return msgspec.json.encode(content)


def _render_preview(packed: PackedFrame, query: PreviewQuery) -> Preview:
    frame, (height, width) = packed.to_frame(), packed.geometry.shape
    size = (query.width, max(height * query.width // width, 1)) if query.width < width else None
    return Preview(packed, frame, encode_jpeg(render_layer(query.layer, frame, packed.geometry, size)))


async def _fetch_frame(runtime_directory: Path, name: str, query: PreviewQuery) -> PackedFrame | None:
    """A large image comes from ingest, and is joined with that frame's records from the aggregator."""
    request, picture = BridgeRequest("frame", name, LAYER_PLANES[query.layer]), None
    if query.layer == "image" and query.width > MAX_SMALL_WIDTH:
        picture_request = BridgeRequest("frame", max_size=query.width)
        with suppress(ConnectionError):
            path = get_picture_socket_path(runtime_directory, name)
            if (picture := await send_request(path, picture_request, PackedFrame | None)) is None:
                return None
            request = BridgeRequest("frame", name, frame_index=picture.index)
    packed: PackedFrame | None = await send_request(
        runtime_directory / AGGREGATOR_SOCKET_NAME, request, PackedFrame | None
    )
    if packed and picture:
        packed.planes, packed.geometry = picture.planes, picture.geometry
    return packed


class PreviewCache:
    def __init__(self, runtime_directory: Path | None) -> None:
        self._runtime_directory = runtime_directory
        self._tasks: dict[tuple[str, PreviewQuery], asyncio.Task[Preview]] = {}

    async def _create_preview(self, name: str, query: PreviewQuery) -> Preview:
        if not (self._runtime_directory and (packed := await _fetch_frame(self._runtime_directory, name, query))):
            raise HTTPException(404, f"no running camera {name!r} delivers frames")
        return await asyncio.to_thread(_render_preview, packed, query)

    async def get_preview(self, name: str, query: PreviewQuery) -> Preview:
        key = name, query
        if key not in self._tasks:
            loop, expiry_time = asyncio.get_running_loop(), time.monotonic() + MIN_PERIOD_S
            task = loop.create_task(self._create_preview(name, query))
            task.add_done_callback(lambda _: loop.call_later(expiry_time - time.monotonic(), self._tasks.pop, key))
            self._tasks[key] = task
        return await asyncio.shield(self._tasks[key])


@router.get("/cameras/{name}/frame", response_model=LiveFrame)
async def get_frame(name: str, query: Annotated[PreviewQuery, Query()], request: Request) -> Response:
    """Return the current frame of a running camera, with its tracks and objects."""
    return Response((await request.app.state.previews.get_preview(name, query)).json, media_type="application/json")


@router.get("/cameras/{name}/image.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
async def get_image(name: str, query: Annotated[PreviewQuery, Query()], request: Request) -> Response:
    """Return the current image of a running camera, or of one of its layers."""
    return Response((await request.app.state.previews.get_preview(name, query)).jpeg, media_type="image/jpeg")
