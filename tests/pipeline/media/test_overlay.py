import math

import cv2
import numpy as np
import pytest

from pipeline.media.drawing import Canvas, get_color
from pipeline.media.layers import LAYER_NAMES, render_layer
from pipeline.media.overlay import Overlay
from stages.chain import Chain, ChainSettings
from stages.counting.records import Crossing, ZoneOccupancy
from stages.counting.settings import CountingSettings, Line, Zone
from stages.detector_settings import DetectorSettings
from stages.flow.records import MotionClass
from stages.flow.settings import FlowSettings
from stages.frame import FrameGeometry
from stages.records import DetectedObject, Track
from stages.tracking.settings import TrackingSettings
from tests.support.media import GRAY, create_frame
from tests.support.motion import Sprite, create_texture, render_sprites

GEOMETRY = FrameGeometry(400, 200, 2)
COUNTING = CountingSettings(
    lines=(Line(name="Süd 门", points=((0.1, 0.8), (0.9, 0.8))),),
    zones=(Zone(name="bay", points=((0.7, 0.2), (0.9, 0.2), (0.9, 0.5))),),
)


def render_records(*records_by_second, settings=None, **planes):
    """Return the last image, at the source size, of frames that are one second apart."""
    overlay = Overlay(GEOMETRY, settings or ChainSettings())
    for index, records in enumerate(records_by_second):
        overlay.update_state(frame := create_frame(GEOMETRY, index, index, records, **planes))
    overlay.draw_results(image := np.full((200, 400, 3), GRAY, np.uint8), frame)
    return image


def get_drawn_box(image):
    return cv2.boundingRect((image != GRAY).any(axis=2).view(np.uint8))


def contains_label(image, text):
    """Return whether `image` holds the label `text`, in any color."""
    label = np.zeros_like(image)
    Canvas(label, GEOMETRY).draw_label(text, (0, 0), (255, 255, 255))
    _, _, width, height = cv2.boundingRect(label[..., 0])
    return cv2.matchTemplate(image.max(axis=2), label[:height, :width, 0], cv2.TM_CCOEFF_NORMED).max() > 0.995


def create_track(x):
    return Track(17, x, 60, 20, 20, 0, 0, False)


def create_crossing(is_forward, speed_mps=math.nan):
    return Crossing(17, 0, 0, 0, is_forward, 0, 0, 1, 1, speed_mps, math.nan, 0)


def test_silhouettes_are_outlined_in_source_pixels():
    mask = np.zeros(GEOMETRY.shape, np.uint8)
    mask[20:40, 50:90] = 255
    image = render_records([], mask=mask)
    assert get_drawn_box(image) == pytest.approx((100, 40, 80, 40), abs=1)
    assert (image[45:75, 105:175] == GRAY).all()


def test_objects_get_boxes_when_tracking_is_off():
    settings = ChainSettings(tracking=TrackingSettings(enabled=False))
    image = render_records([DetectedObject(30, 40, 50, 60, 1, 0, 0, 0, 0)], settings=settings)
    assert get_drawn_box(image) == pytest.approx((30, 40, 50, 60), abs=1)


def test_a_track_has_a_box_an_id_and_a_trail_of_three_seconds():
    image = render_records(*([create_track(50 * second)] for second in range(6)))
    assert tuple(image[80, 260]) == get_color(17)
    assert contains_label(image, "17")
    assert not contains_label(image, "18")
    assert get_drawn_box(image)[0] == pytest.approx(110, abs=1)


def test_an_ended_track_leaves_nothing():
    assert (render_records([create_track(0)], [create_track(50)], []) == GRAY).all()


def test_an_arrow_shows_half_a_second_of_motion():
    assert get_drawn_box(render_records([MotionClass(0, 100, 50, 1, 160, 120)])) == pytest.approx(
        (100, 50, 80, 60), abs=5
    )


def test_counters_show_running_counts_direction_and_speed():
    first = [create_crossing(True), create_crossing(False), ZoneOccupancy(0, 4)]
    second = [create_track(100), create_crossing(True, speed_mps=10)]
    image = render_records(first, second, [create_track(110)], settings=ChainSettings(counting=COUNTING))
    for text in ("Süd 门 +2 −1", "bay 4", "17 · 36 km/h"):
        assert contains_label(image, text), text
    assert (image[168, 200] != GRAY).any()  # Forward is downward over a line drawn left to right.
    assert (image[152, 200] == GRAY).all()


@pytest.mark.parametrize("position", [(-50, -50), (399, 500)])
def test_a_label_stays_inside_the_image(position):
    image = np.full((200, 400, 3), GRAY, np.uint8)
    Canvas(image, GEOMETRY).draw_label("gate", position, get_color(0))
    assert contains_label(image, "gate")


@pytest.mark.parametrize("model", ["adaptive", "published"])
def test_each_layer_shows_the_moving_object(model):
    detector, flow = DetectorSettings(model=model), FlowSettings(enabled=True)
    chain = Chain(ChainSettings(detector=detector, flow=flow, tracking=TrackingSettings(enabled=False)), GEOMETRY)
    background = create_texture((200, 400), 0, mean=45, contrast=2)
    for index in range(-10, 10):
        image, mask = render_sprites(background, [Sprite(50, 60, 80, 60, 8, 0)] * (index >= 0), index)
        frame = chain.process_image(image, 1 + index / 25)
    for name in LAYER_NAMES:
        assert render_layer(name, frame, GEOMETRY).shape == (100, 200, 3)
        layer = render_layer(name, frame, GEOMETRY, (400, 200))
        assert np.abs(layer[mask > 0].mean(axis=0) - layer[mask == 0].mean(axis=0)).max() > 60, name
