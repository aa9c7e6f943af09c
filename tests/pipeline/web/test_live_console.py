"""The console under `liac run`, started without a config file."""

import base64
import shutil
import signal
import socket
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from pipeline.config.loader import load_config
from pipeline.media.layers import LAYER_NAMES
from tests.support.console import draw_shape, open_page, save_drawing, wait_for_image
from tests.support.recordings import CENTER_LINE, X264, run_ffmpeg
from tests.support.runs import Run, wait_until

MARKUP_NAME = "<img src=x onerror=alert(1)> & #1 50%"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("live")


@pytest.fixture(scope="module")
def run(directory, baseline_path):
    gate_path = run_ffmpeg(f"-vf trim=3:10,setpts=(PTS-STARTPTS)/2 -r 20 {X264}", directory / "gate.mp4", baseline_path)
    sources = gate_path, shutil.copy(gate_path, directory / f"{MARKUP_NAME}.mp4")
    settings = "flow.enabled=true", "events.clips=true", "detector.max_analysis_size=160"
    options = "--realtime", "--loop", "--line", CENTER_LINE, *(f"--set={setting}" for setting in settings)
    with Run(*sources, *options, "-o", directory / "results") as run:
        run.wait_for_frames(camera="gate")
        yield run


def test_overview_shows_each_camera_and_names_stay_text(browser, run):
    with open_page(browser, run.url) as page:
        cards = page.locator(".camera-card")
        expect(cards.locator("h2")).to_have_text(["gate", MARKUP_NAME])
        for text in ("Up", "fps", "ms latency"):
            expect(cards.last).to_contain_text(text)
        wait_for_image(cards.last.locator("img"))
        cards.last.click()
        expect(page.locator("h1")).to_have_text(MARKUP_NAME)
        for layer in LAYER_NAMES:
            with page.expect_response(f"**/{quote(MARKUP_NAME, safe='()')}/frame?layer={layer}") as response:
                page.get_by_role("button", name=layer.capitalize()).click()
            assert response.value.ok
        wait_for_image(page.locator(".tile img").first)
        assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("layer", LAYER_NAMES)
def test_layer_shows_the_moving_box(run, layer):
    def shows_box():
        response = run.client.get("/api/cameras/gate/image.jpg", params={"layer": layer, "width": 160})
        image = cv2.imdecode(np.frombuffer(response.raise_for_status().content, np.uint8), cv2.IMREAD_COLOR)
        assert image.shape == (90, 160, 3)
        return cv2.absdiff(image[45], image[10]).max() > 50

    wait_until(shows_box)


def test_large_image_has_the_source_size_and_the_boxes_of_its_frame(run):
    def find_frame():
        frame = run.client.get("/api/cameras/gate/frame").json()
        return frame if any(40 < box["x"] < 240 for box in frame.get("objects", ())) else None

    frame = wait_until(find_frame)
    image = cv2.imdecode(np.frombuffer(base64.b64decode(frame["image"].partition(",")[2]), np.uint8), 0)
    [box] = frame["objects"]
    assert image.shape == (180, 320)
    assert np.flatnonzero(image[90] > 200).mean() == pytest.approx(box["x"] + box["width"] / 2, abs=3)


def test_event_plays_its_clip(browser, run):
    with open_page(browser, run.url, "events") as page:
        page.get_by_label("Camera").select_option("gate")
        expect(page.locator(".tile", has_text=MARKUP_NAME)).to_have_count(0)
        page.locator(".tile", has_text="clip").first.click()
        expect(page.locator("dialog video")).to_have_js_property("videoWidth", 320)


def test_viewers_that_never_read_do_not_stall_the_pipeline(run):
    request = b"GET /api/cameras/gate/frame HTTP/1.1\r\nHost: localhost\r\n\r\n"
    connections = [socket.create_connection(("127.0.0.1", run.port)) for _ in range(20)]
    for connection in connections:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        connection.sendall(request * 100)
    run.wait_for_frames(30, camera="gate")
    assert run.client.get("/api/cameras/gate/frame").json()["width"] == 320
    assert run.get_metric("liac_stage_restarts_total") == 0
    for connection in connections:
        connection.close()


def test_saved_line_applies_live_and_a_broken_config_is_shown(browser, run, directory):
    path = directory / "results/config.toml"
    with open_page(browser, run.url, "cameras/gate/draw") as page:
        draw_shape(page, "Line", (0.3, 0.1), (0.3, 0.9))
        page.get_by_label("Name").last.fill("<b>left</b>")
        save_drawing(page)
        page.get_by_role("link", name="View").click()
        row = page.get_by_role("row").filter(has=page.get_by_role("cell", name="<b>left</b>", exact=True))
        expect(row.get_by_role("link")).to_be_visible()
        assert run.get_metric("liac_crossings_total", line="<b>left</b>") >= 1
        line_names = [[line.name for line in camera.counting.lines] for camera in load_config(path).cameras]
        assert line_names == [["center", "<b>left</b>"], ["center"]]

        path.write_text(path.read_text() + "colour = 1\n")
        run.process.send_signal(signal.SIGHUP)
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("colour")
        wait_for_image(page.locator(".viewer img"))
