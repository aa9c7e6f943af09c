import json
import pickle
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pipeline.config.loader import MAX_CONFIG_BYTES, load_config, parse_config
from pipeline.config.schema import MAX_CAMERA_COUNT
from pipeline.errors import UserError

TWO_CAMERAS = """
timezone = "Europe/London"

[detector]
model = "published"
band_count = 4

[[camera]]
name = "gate"
source = "rtsp://192.0.2.1/stream"
username = "viewer"
password_env = "GATE_PASSWORD"
detector.band_count = 16
lines = [{ name = "entry", points = [[0, 0.5], [1, 0.5]] }]

[[camera]]
name = "café.1"
source = "clips/a.mp4"
timezone = "Asia/Tokyo"
"""
CAMERA = '[[camera]]\nsource = "a.mp4"\n'


def get_error(text="", **command_line):
    with pytest.raises(UserError) as error:
        parse_config(text, Path("liac.toml"), **command_line)
    assert "\n" not in str(error.value)
    return str(error.value)


def test_cameras_inherit_and_override_the_shared_tables():
    config = parse_config(TWO_CAMERAS, Path("/etc/liac/liac.toml"))
    gate, cafe = config.cameras
    settings = gate.get_chain_settings(first_track_id=7)
    assert (settings.detector.model, settings.detector.band_count, settings.first_track_id) == ("published", 16, 7)
    assert settings.counting.lines[0].points == ((0, 0.5), (1, 0.5))
    assert (cafe.detector, cafe.source) == (config.detector, "/etc/liac/clips/a.mp4")
    assert [(camera.timezone, camera.is_live) for camera in config.cameras] == [
        ("Europe/London", True),
        ("Asia/Tokyo", False),
    ]
    assert pickle.loads(pickle.dumps(config)) == config


def test_set_takes_the_type_of_its_key():
    overrides = ["flow.enabled=true", "web.token=0123", "mqtt.username=12", "camera.café.1.detector.model = adaptive"]
    overrides += ["camera.gate.lines.entry.points=[[0,0],[1,1]]", "camera.0.timeout_s=2", 'output="a b"']
    config = parse_config(TWO_CAMERAS, overrides=overrides)
    gate, cafe = config.cameras
    assert (gate.flow.enabled, gate.timeout_s, gate.counting.lines[0].points) == (True, 2, ((0, 0), (1, 1)))
    assert (config.web.token.value, config.mqtt.username, config.output) == ("0123", "12", "a b")
    assert (gate.detector.model, cafe.detector.model) == ("published", "adaptive")


def test_set_overrides_a_value_that_a_camera_sets_itself():
    config = parse_config(TWO_CAMERAS, overrides=["detector.band_count=2"])
    assert [camera.detector.band_count for camera in config.cameras] == [2, 2]
    config = parse_config(TWO_CAMERAS, overrides=["camera.gate.detector.band_count=3", "detector.band_count=2"])
    assert [camera.detector.band_count for camera in config.cameras] == [3, 2]


def test_command_line_sources_get_unique_names(tmp_path):
    (tmp_path / "2026.05").mkdir()
    sources = ["a/x.mp4", "b/x.mkv", "x-2.mp4", f"{tmp_path}/2026.05/", "rtsp://u:p@cam.example:554/1", "/dev/video0"]
    sources += ["http://[::1]:80/", "a\udcffb\n.mp4", "...mp4", "é" * 120 + ".mp4"]
    names = [camera.name for camera in load_config(None, sources=sources).cameras]
    assert names[:8] == ["x", "x-2", "x-2-2", "2026.05", "cam.example", "video0", "::1", "a_b_"]
    assert names[8].strip(".")
    assert names[9] == "é" * 96


def test_a_command_line_source_uses_the_table_that_matches_it():
    (gate,) = parse_config(TWO_CAMERAS, sources=["rtsp://other:secret@192.0.2.1/stream"]).cameras
    assert (gate.name, gate.username, gate.password.value, gate.password_env) == ("gate", "other", "secret", "")
    by_name, unmatched = parse_config(TWO_CAMERAS, sources=["gate.mp4", "b.mp4"]).cameras
    assert (len(by_name.counting.lines), by_name.password_env, unmatched.counting.lines) == (1, "", ())
    (camera,) = parse_config("[[camera]]\nspeed_unit = 'mph'", sources=["b.mp4"]).cameras
    assert (camera.name, camera.counting.speed_unit) == ("b", "mph")


def test_options_apply_to_every_camera():
    config = parse_config(TWO_CAMERAS, lines=["entry=0,0,1,1", "a=b=0, 1, 1, 0"], loop=True, start_time="20260504T07Z")
    for camera in config.cameras:
        assert [(line.name, line.points[1]) for line in camera.counting.lines] == [("entry", (1, 1)), ("a=b", (1, 0))]
        assert (camera.loop, camera.start_time) == (True, datetime(2026, 5, 4, 7, tzinfo=UTC))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[detecter]", "unknown key detecter; did you mean detector?"),
        ("[[cameras]]", "did you mean camera?"),
        ("model = 'published'", "did you mean detector.model?"),
        ("detector.bandcount = 8", "did you mean detector.band_count?"),
        ("detector.band_count = 0", "detector.band_count must be from 1 to 256; got 0"),
        ("detector.band_count = '8'", "detector.band_count must be an integer"),
        ("detector.history_s = nan", "detector.history_s must be from"),
        ("detector.model = 'fast'", "detector.model must be one of"),
        ("detector = 1", "detector must be a table"),
        ("flow.enabled = 'yes'", "flow.enabled must be true or false"),
        ("timezone = 'europe/berlin'", "such as Europe/Berlin"),
        ("timezone = '../etc'", "timezone must be an IANA name"),
        ("[camera]", "camera must be an array of tables"),
        ("[[camera]]\nsource = 'ftp://192.0.2.1/a'", "has the scheme ftp"),
        ("[[camera]]\nsource = 'rtsp://192.0.2.1:port/a'", "numeric port"),
        (CAMERA + "name = '../a'", "name must be usable as a directory name"),
        (CAMERA + "name = 1", "camera.0.name must be text"),
        (2 * (CAMERA + "name = 'a'\n"), "'a' is used twice"),
        (CAMERA + "[[camera.line]]", "did you mean camera.a.lines?"),
        (CAMERA + "lines = [{ name = 'l', points = [[0, 0], [0, 0]] }]", "camera.a.lines.l.points"),
        (CAMERA + "lines = [{ name = 'l', points = [0, 0, 1, 1] }]", "camera.a.lines.l.points"),
        (CAMERA + "tracking.enable = true", "did you mean camera.a.tracking.enabled?"),
        (CAMERA + "start_time = '04/05/2026'", "camera.a.start_time must be an ISO 8601"),
        (CAMERA + "password = 'a'\npassword_env = 'B'", "password is given twice"),
        (CAMERA + "capture_size = 'big'", "capture_size must be WIDTHxHEIGHT"),
        ("a = 1\na = 2", "liac.toml is not valid TOML: Cannot overwrite a value (at"),
        ('output = "C:\\Users"', "single quotes"),
        ('output = "clips\\new"', "single quotes"),
        ("output = “a”", "typographic quotes"),
        ("a = " + "[" * 5000, "liac.toml is n"),
        (CAMERA * (MAX_CAMERA_COUNT + 1), f"exceed the limit of {MAX_CAMERA_COUNT}"),
    ],
    ids=lambda value: value[-30:],
)
def test_errors_name_the_key_and_the_cause(text, expected):
    assert expected in get_error(text)


def test_command_line_errors():
    assert "KEY=VALUE" in get_error(overrides=["detector.model"])
    assert "names: gate, café.1" in get_error(TWO_CAMERAS, overrides=["camera.door.loop=true"])
    assert "timezone is not a table" in get_error(TWO_CAMERAS, overrides=["timezone.a=1"])
    assert "NAME=X0,Y0,X1,Y1" in get_error(lines=["0,0,1,1"])
    assert "NAME=X0,Y0,X1,Y1" in get_error(lines=["a=0,0,1"])
    assert "camera.a.lines.l.points" in get_error(CAMERA, lines=["l=0,0,640,360"])
    assert "--start-time must be ISO 8601" in get_error(start_time="7 am")


@pytest.mark.parametrize(
    "keys",
    [
        "source = 'rtsp://u:hunter%232@192.0.2.1/a'",
        "source = 'rtsp://u:hunter#/?@2@192.0.2.1/a'",
        "source = ' RTSP://u:hunter2@192.0.2.1/a '",
        "source = 'rtsp://u@192.0.2.1/a'\npassword = 'hunter2'",
        "source = 'http://192.0.2.1/video.cgi?user=u&pwd=hunter2&rate=5'",
        "source = 'rtsp://192.0.2.1/user=u_password=hunter2_channel=1'",
    ],
)
def test_a_config_never_shows_a_camera_password(keys):
    config = parse_config(f"[[camera]]\n{keys}", Path("liac.toml"))
    (camera,) = config.cameras
    assert camera.name == "192.0.2.1"
    assert "hunter" in camera.password.value + camera.url.value
    assert "hunter" not in repr(config) + json.dumps(asdict(config), default=str)


@pytest.mark.parametrize(
    "keys",
    [
        "source = 'rtsp:/u:hunter2@192.0.2.1/a'",
        "source = 'u:hunter2@192.0.2.1/a'",
        "source = 'rtsp://u:hunter2'",
        "source = 'rtsp://u:123/hunter2@192.0.2.1/a'",
        "source = 'http://192.0.2.1/a?pwd=x@hunter2'",
        "source = 'ftp://u:hunter2@192.0.2.1/a'",
        "source = 'rtsp://u:hunter2@192.0.2.1/a'\npassword = 'hunter3'",
        "source = 'rtsp://192.0.2.1/a'\npassword = ['hunter2']",
        "source = 'rtsp://192.0.2.1/a'\npassword = hunter2",
        "source = 'rtsp://192.0.2.1/a'\npasword = 'hunter2'",
    ],
)
def test_an_error_never_shows_a_camera_password(keys):
    assert "hunter" not in get_error(f"[[camera]]\n{keys}")


def test_a_file_saved_on_windows_gives_the_same_config(tmp_path):
    path = tmp_path / "liac.toml"
    path.write_text(TWO_CAMERAS)
    expected = load_config(path)
    path.write_text(TWO_CAMERAS.replace('"clips/a.mp4"', r"'.\clips\a.mp4'"), encoding="utf-8-sig", newline="\r\n")
    assert load_config(path) == expected
    for encoding in ("utf-16", "cp1252"):
        path.write_text(TWO_CAMERAS, encoding=encoding)
        with pytest.raises(UserError, match="save it with the encoding UTF-8"):
            load_config(path)


def test_missing_and_oversized_files_are_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        load_config(tmp_path / "liac.toml")
    (tmp_path / "liac.toml").write_text("#" * (MAX_CONFIG_BYTES + 1))
    with pytest.raises(UserError, match="exceeds the limit"):
        load_config(tmp_path / "liac.toml")
