import cv2
import numpy as np
import pytest

from pipeline.config.loader import load_config
from tests.support.console import create_client, list_items
from tests.support.runs import run_liac

LEFT_LINE = {"name": "left", "points": [[0.25, 0], [0.25, 1]]}
ZONE = {"name": "corner", "points": [[0, 0], [0.1, 0], [0, 0.1]]}


def edit_drawing(client, **changes):
    [camera] = client.get("/api/cameras").json()["cameras"]
    url = f"/api/cameras/{camera['name']}/drawing"
    return client.put(url, params={"revision": camera["revision"]}, json=camera["drawing"] | changes)


def read_image(client, url):
    return cv2.imdecode(np.frombuffer(client.get(url).raise_for_status().content, np.uint8), cv2.IMREAD_COLOR)


def find_white_center(image):
    """Return the x of the baseline's white box, as a fraction of the image."""
    columns = np.nonzero(image[..., 1] > 225)[1]  # Includes the pixels under the green box that is drawn over it.
    return (columns.min() + columns.max()) / 2 / image.shape[1]


def check_pictures(client, crossing):
    """The full image is the frame at the crossing's offset, and the thumbnail is cropped around the box."""
    expected_x = (160 + 60 * (crossing["source_offset_s"] - 7)) / 320
    assert find_white_center(read_image(client, crossing["image_url"])) == pytest.approx(expected_x, abs=0.015)
    assert find_white_center(read_image(client, crossing["thumbnail_url"])) == pytest.approx(0.5, abs=0.15)


def test_crossing_is_traceable_to_the_video(output_directory):
    client = create_client(output_directory)
    [crossing] = list_items(client, "crossings")
    assert (crossing["line"], crossing["source_file"]) == ("center", "base.mp4")
    assert crossing["source_offset_s"] == pytest.approx(7, abs=0.2)
    check_pictures(client, crossing)


def test_moved_line_is_recounted_with_pictures_from_the_video(output_directory):
    client = create_client(output_directory)
    assert not client.get("/api/cameras/base/counts").json()["is_recounted"]
    edit_drawing(client, lines=[LEFT_LINE]).raise_for_status()
    [crossing] = list_items(client, "crossings", camera="base")
    assert crossing["source_offset_s"] == pytest.approx(7 - 80 / 60, abs=0.2)
    check_pictures(client, crossing)
    counts = client.get("/api/cameras/base/counts").json()
    totals = {(counter["name"], counter["direction"]): counter["total"] for counter in counts["counters"]}
    assert totals == {("left", "forward"): 0, ("left", "backward"): 1}
    assert client.get("/api/report").text.splitlines() == run_liac("report", output_directory).stdout.splitlines()


def test_config_sets_the_time_zone_of_times_and_ranges(output_directory):
    (output_directory / "config.toml").write_text("timezone = 'Asia/Kolkata'")
    [crossing] = list_items(create_client(output_directory), "crossings", start="2026-06-02T13:30")
    assert crossing["time"].startswith("2026-06-02T13:30:0")
    assert crossing["time"].endswith("+05:30")


def test_event_has_a_snapshot(output_directory):
    client = create_client(output_directory)
    [event] = list_items(client, "events", kind="motion")
    assert event["duration_s"] == pytest.approx(5.6, abs=1)
    assert find_white_center(read_image(client, event["snapshot_url"])) < 0.5
    assert list_items(client, "events", kind="scene_change") == []


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"line": "north", "direction": "forward", "size_class": "vehicle"},
        {"movement": "NBL"},
        {"size_class": "large", "start": "2026-06-02T06:30", "end": "2026-06-02T10:15+02:00"},
    ],
    ids=str,
)
def test_pages_are_complete_and_equal_after_a_recount(survey_directory, filters):
    client = create_client(survey_directory)
    [*stored] = client.get("/api/crossings", params=filters | {"limit": 1000}).json()["items"]
    assert len(stored) > 7
    assert [item["time"] for item in stored] == sorted((item["time"] for item in stored), reverse=True)
    page_size = len(stored) // 4
    assert list_items(client, "crossings", limit=page_size, **filters) == stored
    edit_drawing(client, zones=[ZONE]).raise_for_status()
    assert client.get("/api/cameras/intersection/counts").json()["is_recounted"]
    assert list_items(client, "crossings", camera="intersection", limit=page_size, **filters) == stored


def test_each_count_equals_its_list(survey_directory):
    client = create_client(survey_directory)
    counts = client.get("/api/cameras/intersection/counts", params={"interval": "1h", "last_s": 7200}).json()
    assert [interval["coverage"] for interval in counts["intervals"]] == [1, 1]
    time_range = {key: counts["intervals"][1][key] for key in ("start", "end")}
    counters = [counter for counter in counts["counters"] if counter["name"] != "unassigned"]
    assert sum(counter["counts"][1] for counter in counters) > 300
    for counter in counters:
        filters = {counter["kind"]: counter["name"], "size_class": "vehicle"}
        filters |= {"direction": counter["direction"]} if counter["direction"] else {}
        assert len(list_items(client, "crossings", **filters, **time_range)) == counter["counts"][1]


def test_crossing_without_video_still_has_a_picture(survey_directory):
    client = create_client(survey_directory)
    crossing = client.get("/api/crossings").json()["items"][0]
    assert read_image(client, crossing["thumbnail_url"]).any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lines": [LEFT_LINE, LEFT_LINE]}, "unique names"),
        ({"lines": [LEFT_LINE | {"name": ""}]}, "name"),
        ({"lines": [LEFT_LINE | {"points": [[0, 0], [0, 0]]}]}, "zero length"),
        ({"exclusions": [[[0, 0], [2, 0], [0, 1]]]}, "exclusions"),
        ({"calibration": {"lines": ["a", "b"], "distance_m": 5}}, "unknown line"),
        ({"calibration": {}}, "calibration"),
    ],
)
def test_invalid_drawing_is_explained_and_changes_nothing(output_directory, changes, message):
    path, text = output_directory / "site.toml", "[[camera]]  # Mine.\nname = 'base'\nsource = 'base.mp4'\n"
    path.write_text(text)
    response = edit_drawing(create_client(output_directory, path), **changes)
    assert (response.status_code, path.read_text()) == (422, text)
    assert message in response.json()["detail"]


def test_concurrent_edit_is_refused(output_directory):
    client = create_client(output_directory)
    revision = client.get("/api/cameras").json()["cameras"][0]["revision"]
    edit_drawing(client, zones=[ZONE]).raise_for_status()
    assert client.put("/api/cameras/base/drawing", params={"revision": revision}, json={}).status_code == 409
    counting = load_config(output_directory / "config.toml").cameras[0].counting
    assert [shape.name for shape in counting.lines + counting.zones] == ["center", "corner"]


@pytest.mark.parametrize(
    ("url", "status_code"),
    [
        ("crossings?limit=0", 422),
        ("crossings?cursor=x", 422),
        ("crossings?start=0001-01-01T00:00", 200),
        ("events?start=yesterday", 422),
        ("events?camera=other", 404),
        ("cameras/base/counts?interval=7m", 422),
        ("cameras/base/counts?start=2030-01-01T00:00", 200),
        ("cameras/base/frame", 404),
        ("report?format=pdf", 422),
    ],
)
def test_unusual_query(output_directory, url, status_code):
    assert create_client(output_directory).get(f"/api/{url}").status_code == status_code


def test_openapi_schema_describes_the_pages(output_directory):
    schema = create_client(output_directory).get("/api/openapi.json").json()
    assert {"/api/status", "/api/events", "/api/crossings", "/api/report", "/metrics"} <= schema["paths"].keys()
    assert {"cursor", "limit"} <= {entry["name"] for entry in schema["paths"]["/api/events"]["get"]["parameters"]}
