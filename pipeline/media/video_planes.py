"""Extra ring planes for the annotated video, which show the image in more detail than the analysis planes."""

from pipeline.ingest.items import Picture
from stages.frame import Array, FrameGeometry, PlaneSpec

MAX_PLANE_SIZE = 1280  # Bounds the shared memory that these planes add.
_PREFIX = "video_"


def _get_video_geometry(geometry: FrameGeometry) -> FrameGeometry:
    return FrameGeometry.from_source_size(geometry.source_width, geometry.source_height, MAX_PLANE_SIZE)


def get_video_plane_specs(geometry: FrameGeometry) -> dict[str, PlaneSpec]:
    """Return no planes if the analysis planes are as detailed."""
    video_geometry = _get_video_geometry(geometry)
    specs = video_geometry.get_input_planes() if video_geometry.scale < geometry.scale else {}
    return {_PREFIX + name: spec for name, spec in specs.items()}


def select_video_planes(planes: dict[str, Array]) -> dict[str, Array]:
    """Return the video planes of a ring slot under the names of the input planes; there may be none."""
    return {name.removeprefix(_PREFIX): plane for name, plane in planes.items() if name.startswith(_PREFIX)}


def write_video_planes(picture: Picture, geometry: FrameGeometry, planes: dict[str, Array]) -> None:
    if video_planes := select_video_planes(planes):
        picture.write_planes(_get_video_geometry(geometry), video_planes)
