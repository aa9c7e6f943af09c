"""The default model on generated scenes, each with one disturbance."""

import cv2
import numpy as np
import pytest

from liac import Detector

WIDTH, HEIGHT, FRAME_RATE = 320, 240, 15
MARGIN = 60  # Of the scenery around the view, for camera motion.


def create_texture(seed, shape, blur):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=shape), (0, 0), blur)
    return noise / noise.std()


def create_scenery(seed=0):
    """Return float BGR ground with coarse and fine texture and painted lines."""
    shape = HEIGHT + 2 * MARGIN, WIDTH + 2 * MARGIN
    gray = 120 + 14 * create_texture(seed, shape, 12) + 7 * create_texture(seed + 1, shape, 1.5)
    gray[::50], gray[1::50], gray[:, ::70], gray[:, 1::70] = 200, 200, 60, 60
    tint = 14 * create_texture(seed + 2, shape, 25)
    return np.dstack([gray - 12 - tint, gray + 6, gray + tint]).astype(np.float32)


SCENERY, OTHER_SCENERY = create_scenery(), create_scenery(10)[::-1, ::-1]


def view_scenery(x=0.0, y=0.0, scenery=SCENERY):
    center = MARGIN + (WIDTH - 1) / 2 + x, MARGIN + (HEIGHT - 1) / 2 + y
    return cv2.getRectSubPix(np.ascontiguousarray(scenery), (WIDTH, HEIGHT), center)


def draw_car(image, x, y=170, color=(40, 40, 170)):
    """Draw a 44 by 24 car whose left edge is at `x`, and return its mask."""
    mask, x = np.zeros(image.shape[:2], np.uint8), round(x)
    cv2.rectangle(mask, (x, y), (x + 43, y + 23), 255, cv2.FILLED)
    image[mask > 0] = color
    cv2.rectangle(image, (x + 26, y + 3), (x + 33, y + 20), (15, 15, 15), cv2.FILLED)
    return mask > 0


def process_scene(render, duration_s, car_start_s=None, frame_rate=FRAME_RATE, **keys):
    """Yield (time, result, car mask) for the images `render(time)`, with sensor noise and optionally a car."""
    detector, generator = Detector(tracking=False, **keys), np.random.default_rng(0)
    noise = generator.normal(0, 2, (2 * HEIGHT, WIDTH, 1)).astype(np.float32)
    for index in range(round(duration_s * frame_rate)):
        time = index / frame_rate
        image = render(time)
        car = draw_car(image, -100 if car_start_s is None else 80 * (time - car_start_s) - 44)
        image = image + noise[generator.integers(HEIGHT) :][:HEIGHT]
        yield time, detector.process_frame(np.clip(image, 0, 255).astype(np.uint8), time), car


def compute_overlap(mask, expected):
    return np.count_nonzero((mask > 0) & expected) / np.count_nonzero((mask > 0) | expected)


def assert_only_the_car_is_found(results, settling_s=0.0):
    overlaps = []
    for time, result, car in results:
        false_objects = [box for box in result.objects if not car[box.y :, box.x :][: box.height, : box.width].any()]
        assert time < settling_s or not false_objects, f"false object at {time:.2f} s"
        if car.sum() == 44 * 24:
            overlaps.append(compute_overlap(result.mask, car))
    assert np.mean(overlaps) > 0.8


def render_shake(time):
    return view_scenery(4 * np.sin(17 * time), 3 * np.sin(23 * time))


def render_exposure_step(time):
    return view_scenery() * (1.0 if time < 3 else 1.25)


def render_cloud(time):
    columns = np.arange(WIDTH, dtype=np.float32)[:, None]
    return view_scenery() * (1 - 0.35 * np.exp(-(((columns - 70 * (time - 3)) / 70) ** 2)))


def render_cast_shadow(time):
    shade = np.ones((HEIGHT, WIDTH), np.float32)
    cv2.ellipse(shade, (round(60 * (time - 2)), 70), (35, 20), 0, 0, 360, 0.7, cv2.FILLED)
    return view_scenery() * cv2.GaussianBlur(shade, (0, 0), 3)[..., None]


LEAVES = (np.array([50, 110, 60]) * (1 + 0.35 * create_texture(5, (100, 140), 2)[..., None])).astype(np.float32)
WAVES = 22 * create_texture(6, (90, 4000), 1.5).astype(np.float32)


def render_foliage(time):
    image = view_scenery()
    image[10:90, 20:130] = cv2.getRectSubPix(LEAVES, (110, 80), (70 + 3 * np.sin(7 * time), 50 + 2 * np.sin(9 * time)))
    return image


def render_water(time):
    image, offset = view_scenery(), round(45 * time)
    image[:90] = np.array([140, 110, 80]) + WAVES[:, offset : offset + WIDTH, None]
    return image


def render_clock(time):
    image = view_scenery().astype(np.uint8)
    cv2.putText(image, "12:{:02}:{:02}".format(*divmod(int(time) + 597, 60)), (8, 30), 0, 0.7, (255, 255, 255), 2)
    return image


DISTURBANCES = {
    "none": lambda time: view_scenery(),
    "shake": render_shake,
    "drift": lambda time: view_scenery(0.8 * time, -0.3 * time),
    "exposure ramp": lambda time: view_scenery() * (1 - 0.04 * time),
    "exposure step": render_exposure_step,
    "cloud": render_cloud,
    "cast shadow": render_cast_shadow,
    "foliage": render_foliage,
    "water": render_water,
    "clock": render_clock,
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_disturbance_is_not_an_object_and_hides_none(name):
    assert_only_the_car_is_found(process_scene(DISTURBANCES[name], 9, car_start_s=4))


@pytest.mark.parametrize("frame_rate", [5, 60])
def test_frame_rate_does_not_matter(frame_rate):
    assert_only_the_car_is_found(process_scene(render_clock, 6, car_start_s=2, frame_rate=frame_rate))


def test_an_object_in_the_first_frame_leaves_no_ghost():
    assert_only_the_car_is_found(process_scene(DISTURBANCES["none"], 3.5, car_start_s=-0.5), settling_s=1)


def render_infrared():
    gray = view_scenery() @ np.array([0.1, 0.2, 0.6], np.float32)
    return np.dstack([gray] * 3)


def render_lamp():
    rows, columns = np.indices((HEIGHT, WIDTH))
    return view_scenery() * (0.6 + 1.1 * np.exp(-((columns - 200) ** 2 + rows**2) / 150**2))[..., None]


@pytest.mark.parametrize(
    ("render_before", "render_after"),
    [
        pytest.param(view_scenery, render_infrared, id="infrared switch"),
        pytest.param(lambda: view_scenery() * 0.25, render_lamp, id="lights on"),
        pytest.param(view_scenery, lambda: view_scenery(45, -30), id="moved camera"),
        pytest.param(view_scenery, lambda: view_scenery(scenery=OTHER_SCENERY), id="another view"),
    ],
)
def test_a_scene_change_is_reported_and_gives_no_object(render_before, render_after):
    results = list(process_scene(lambda time: render_before() if time < 3 else render_after(), 8, car_start_s=4.5))
    assert [time for time, result, _ in results if result.is_scene_changed] == [3]
    assert_only_the_car_is_found(results)


@pytest.mark.parametrize(
    "render",
    [
        pytest.param(lambda progress: view_scenery(50 * progress), id="pan"),
        pytest.param(lambda progress: view_scenery() * (1 - 0.75 * progress), id="fade"),
    ],
)
def test_a_gradual_scene_change_gives_no_object(render):
    results = list(process_scene(lambda time: render(np.clip(time / 2 - 1, 0, 1)), 8, car_start_s=4.5))
    assert any(result.is_scene_changed for _, result, _ in results)
    assert_only_the_car_is_found(results)


def test_a_truck_that_fills_most_of_the_view_is_no_scene_change():
    def render(time):
        image, front = view_scenery(), max(0, round(500 * (time - 2)))
        image[30:210, max(0, front - 400) : front] = (
            1.5 * view_scenery(scenery=OTHER_SCENERY)[30:210, max(0, front - 400) : front]
        )
        return image

    results = [result for _, result, _ in process_scene(render, 4, frame_rate=25)]
    assert not any(result.is_scene_changed for result in results)
    assert results[-1].objects == []
    assert np.count_nonzero(results[58].mask) > 0.9 * 160 * 180


def test_a_restless_scene_is_not_reset_for_ever():
    generator = np.random.default_rng(0)
    results = process_scene(
        lambda time: generator.uniform(0, 255, (HEIGHT, WIDTH, 3)) if time > 1 else view_scenery(), 4
    )
    assert max(time for time, result, _ in results if result.is_scene_changed) < 2


def test_an_exclusion_hides_only_its_region():
    right_half = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]
    masks = np.array([result.mask for _, result, _ in process_scene(render_shake, 6, 1, exclusions=[right_half])])
    assert masks[..., : WIDTH // 2].any()
    assert not masks[..., WIDTH // 2 :].any()


def test_a_dark_car_stays_whole_and_apart_from_its_neighbor():
    def render(time):
        image = view_scenery() * 0.6
        for y in (100, 132):
            draw_car(image, 80 * (time - 2) - 44, y, color=(42, 48, 44))
        return image

    counts = [len(result.objects) for time, result, _ in process_scene(render, 5.5) if time > 3]
    assert set(counts) == {2}
