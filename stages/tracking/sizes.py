"""Learns how large objects usually appear at each position, from the tracks that have passed there."""

import math

from stages.frame import Array
from stages.jit import internal_kernel, kernel
from stages.tracking.boxes import Row, get_center, get_size, touches_border
from stages.tracking.state import NO_INDEX

SAMPLE_COUNT = 1024
SAMPLE_SPACING = 0.4  # Sizes that a track moves between two samples.
NEIGHBOR_RADIUS = 4.0  # Sizes of a sample within which it counts.
VERTICAL_WEIGHT = 6.0  # Perspective changes size faster along y than along x.
FULL_INLIER_COUNT = 12.0  # A sample with fewer inlier corners has less weight,
CROWDED_WEIGHT = 0.3  # and so has one with a neighbor, since it may be a piece or a group.
MAX_FRAGMENT_AREA = 0.2  # Fragments of more than this fraction of the area count as a neighbor.
MIN_WEIGHT = 1.0  # Of all samples, below which the typical size is unknown.
QUANTILE = 0.3  # Below the median, since trucks and merged groups are sampled too.
MAX_RELATIVE_AREA = 1.5
BIN_COUNT = 64
BIN_WIDTH = 0.25  # Of the natural logarithm of the area.


@internal_kernel
def _estimate_typical_size(track: Row, samples: Array, sample_count: int, histogram: Array) -> None:
    """Set the weighted QUANTILE of the area, and the mean shape, of other tracks' samples near `track`."""
    center_x, center_y = get_center(track.box)
    total = log_width = log_height = 0.0
    for index in range(BIN_COUNT):
        histogram[index] = 0.0
    for index in range(sample_count):
        sample = samples[index]
        distance = (sample.x - center_x) ** 2 + (VERTICAL_WEIGHT * (sample.y - center_y)) ** 2
        reach = (NEIGHBOR_RADIUS * sample.size) ** 2
        if distance < reach and sample.track_id != track.track_id:
            weight = sample.weight * (1 - distance / reach)
            histogram[min(int(sample.log_area / BIN_WIDTH), BIN_COUNT - 1)] += weight
            total += weight
            log_width += weight * (sample.log_width - sample.log_area / 2)
            log_height += weight * (sample.log_height - sample.log_area / 2)
    track.typical_area = 0.0
    if total < MIN_WEIGHT:
        return
    remaining, index = QUANTILE * total, 0
    while histogram[index] < remaining:
        remaining -= histogram[index]
        index += 1
    log_area = (index + remaining / histogram[index]) * BIN_WIDTH
    track.typical_area = math.exp(log_area)
    track.typical_width = math.exp(log_width / total + log_area / 2)
    track.typical_height = math.exp(log_height / total + log_area / 2)


@kernel
def update_size_model(tracks: Array, slots: Array, samples: Array, histogram: Array, step: Row) -> None:
    """Each time that a track has moved SAMPLE_SPACING, refresh its typical size and sample its own."""
    for slot in slots:
        track, box = tracks[slot], tracks[slot].box
        if track.distance < track.next_sample_distance or track.is_ended or track.part == NO_INDEX:
            continue
        track.next_sample_distance = track.distance + SAMPLE_SPACING
        _estimate_typical_size(track, samples, min(step.sample_count, SAMPLE_COUNT), histogram)
        log_width, log_height = math.log(box.right - box.left), math.log(box.bottom - box.top)
        if touches_border(box, step):
            continue
        if track.typical_area > 0:
            track.size_sample_count += 1
            relative_area = min(track.area / track.typical_area, MAX_RELATIVE_AREA)
            track.relative_area += (relative_area - track.relative_area) / track.size_sample_count
            track.flatness += (log_width - log_height - track.flatness) / track.size_sample_count
        if track.has_id and track.inlier_count > 2:
            sample = samples[step.sample_count % SAMPLE_COUNT]
            step.sample_count += 1
            sample.x, sample.y = get_center(box)
            sample.size, sample.track_id = get_size(box), track.track_id
            sample.log_area, sample.log_width, sample.log_height = math.log(1 + track.area), log_width, log_height
            sample.weight = min(track.inlier_count / FULL_INLIER_COUNT, 1.0) ** 2
            sample.weight *= (
                1.0 if track.is_isolated and track.fragment_area < MAX_FRAGMENT_AREA * track.area else CROWDED_WEIGHT
            )
