"""The tracker's state: fixed-size structured arrays. Positions are in analysis pixels and times in seconds."""

from typing import Any

import numpy as np

from stages.tracking.blocks import BLOCK_SIZE
from stages.tracking.boxes import BOX_DTYPE

NO_INDEX = -1
CELL_SIZE = 2  # Side in pixels of the cells on which silhouettes are analyzed.
LEVEL_COUNT = 3  # Of the luma pyramid.
MAX_CORNER_COUNT = 24  # Per track.
BAND_COUNT = 3  # Horizontal bands of a box whose colors are compared.
HISTORY_LENGTH = 256  # Frames.


def _define_dtype(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


# The current frame.
STEP_DTYPE = _define_dtype(
    sequence=int,  # Count of the frames processed before this one.
    timestamp=float,
    duration=float,  # Time since the previous frame.
    shift_x=float,  # Camera motion since the previous frame.
    shift_y=float,
    width=int,
    height=int,
    source_width=float,
    source_height=float,
    occlusion_timeout_s=float,
    stationary_timeout_s=float,
    sample_count=int,  # Samples ever added to the size model.
)

# A piece of a silhouette between necks.
PART_DTYPE = _define_dtype(
    box=BOX_DTYPE,
    area=float,
    radius=float,  # Of the largest inscribed disc.
    neck=float,  # Depth of the saddle toward a deeper part, relative to the radius; 0 if it touches none.
    owner=int,  # The first track whose main part this is, or the track that holds it as a fragment.
    owner_count=int,  # Tracks whose main part this is.
    residual=BOX_DTYPE,  # Extent and area of the cells that no owner's box covers.
    residual_area=float,
)

CORNER_DTYPE = _define_dtype(
    x=float,
    y=float,
    step_x=float,  # Motion since the previous frame.
    step_y=float,
    drift_x=float,  # Accumulated motion against the track.
    drift_y=float,
    travel=float,  # Distance moved with the track.
    missed_s=float,
    contrast=float,
    level=int,
    template_x=int,  # Where in its level the template was cut,
    template_y=int,
    offset_x=float,  # and the corner's position in the template.
    offset_y=float,
    is_matched=bool,
    is_inlier=bool,
    template=(np.uint8, BLOCK_SIZE**2),
)

# `progress`, `distance`, `separation` and the evidences are in sizes (see `boxes.get_size`).
TRACK_DTYPE = _define_dtype(
    box=BOX_DTYPE,
    seen=BOX_DTYPE,  # Extent of the track's share of the mask in this frame.
    support=BOX_DTYPE,  # Extent of the inlier corners that have traveled, if they move.
    area=float,
    radius=float,
    velocity_x=float,
    velocity_y=float,
    mean_velocity_x=float,  # Over a longer time, in which the swing of a limb cancels.
    mean_velocity_y=float,
    growth=float,  # Relative change of size per second.
    progress=float,  # Motion in this frame.
    distance=float,  # Path length.
    travel_x=float,  # Net motion in pixels.
    travel_y=float,
    separation=float,  # Path length while distinct from every neighbor.
    split_evidence=float,
    merge_evidence=float,
    age_s=float,
    missed_s=float,
    anchor_x=float,  # The position that the center has stayed near for `stationary_s`,
    anchor_y=float,
    anchor_travel_x=float,  # and likewise for the travel.
    anchor_travel_y=float,
    stationary_s=float,
    unverified_s=float,  # Time since corners that had traveled were last matched.
    typical_area=float,  # Of the objects at this position; 0 if unknown.
    typical_width=float,
    typical_height=float,
    next_sample_distance=float,
    relative_area=float,  # Lifetime means of area / typical_area and of the logarithm of width / height.
    flatness=float,
    size_sample_count=int,
    whole_size=float,  # The size before a partial occlusion.
    balance=float,  # The share of the smaller of the main part and the fragment in their area.
    verified_distance=float,  # The part of `distance` that traveled corners have measured.
    satellite_distance=float,  # The part of `distance` on which it accompanied a much larger track.
    color=(float, 3 * BAND_COUNT),  # Recent mean Y, U and V of each band.
    appearance=(float, 3 * BAND_COUNT),  # The same over the life of the identity.
    appearance_s=float,  # Time over which `appearance` was learned.
    alone_s=float,  # Time since the track was last shared or lost.
    contact_sequence=int,  # When it became shared or lost; 0 once its identity has been checked.
    visible_sequence=int,  # When it was last visible.
    track_id=int,
    part=int,  # The part that covers most of the box.
    fragment=int,  # The further part inside the box that looks most like another object,
    fragment_score=float,  # and how much.
    fragment_area=float,  # Of all further parts.
    next_owner=int,  # The next track with the same main part.
    partner=int,  # The adjacent track that `merge_evidence` is about.
    corner_count=int,
    inlier_count=int,
    birth_sequence=int,  # The first valid entry of the history,
    next_sequence=int,  # and the first one that is not emitted yet.
    is_active=bool,
    has_velocity=bool,
    is_trusted=bool,  # The box is known to hold one whole object.
    is_isolated=bool,
    is_shared=bool,  # Its main part holds other objects too.
    is_waiting=bool,  # It has moved and then stopped.
    is_visible=bool,  # It has a part, or corners that still move.
    is_confirmed=bool,
    has_id=bool,
    is_released=bool,  # Its points are being emitted.
    is_parked=bool,  # It has exceeded `stationary_timeout_s`; the slot stays in use until layer 1 absorbs the object.
    is_ended=bool,
    is_discarded=bool,  # Its remaining points belong to the track that it was merged into.
    # Requests to the NumPy code, valid within one frame.
    needs_id=bool,
    needs_check=bool,
    needs_split=bool,
    needs_merge=bool,
)

SAMPLE_DTYPE = _define_dtype(
    x=float, y=float, size=float, log_area=float, log_width=float, log_height=float, weight=float, track_id=int
)
