import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.loader import parse_config
from pipeline.errors import UserError
from pipeline.web.editor.config_file import write_atomically
from pipeline.web.editor.config_text import write_drawing
from pipeline.web.editor.drawing import Drawing

TABLES = """\
# The site.
timezone = "Europe/London"  # Local time.

# The first camera.
[[camera]]
name = "gate"  # By the road.
source = "rtsp://host/a#b"

# Surveyed in May.
[[camera.lines]]
name = "north"
points = [
    [0.1, 0.2],  # The kerb.
    [0.9, 0.2],
]

[camera.detector]
min_area = 50  # No birds.

# The second camera.
[[camera]]
name = "yard"
source = "yard.mp4"

# Shared.
[detector]
exclusions = [[[0, 0], [0.2, 0], [0.2, 0.1]]]  # The clock.
# The end."""
INLINE = """\
[[camera]]  # Inline.
name = 'gate'
source = 'gate.mp4'
lines = [
    { name = "north", points = [[0.1, 0.2], [0.9, 0.2]] },  # Surveyed in May.
    { name = "south", points = [[0.1, 0.8], [0.9, 0.8]] },
]
calibration = { lines = ["north", "south"], distance_m = 20 }  # By tape.
detector.min_area = 50  # No birds.

[[camera]]
source = 'yard.mp4'
"""
TRIANGLE = [(0.1, 0.1), (0.5, 0.1), (0.5, 0.5)]
CALIBRATION = {"image_points": [*TRIANGLE, (0.1, 0.6)], "ground_points": [(0, 0), (7, 0), (7, 9), (0, 9)]}

names = st.sampled_from(["north", "south", 'a "b" \\ # c', "[[camera]]", "Straße <b>"])
lines = st.fixed_dictionaries(
    {
        "name": names,
        "points": st.sampled_from([[(0.1, 0.2), (0.9, 0.2)], [(0.3, 0.0), (0.3, 1.0)]]),
        "leg": st.sampled_from([None, "east"]),
    }
)
drawings = st.builds(
    Drawing,
    lines=st.lists(lines, max_size=3, unique_by=lambda line: line["name"]),
    zones=st.lists(st.fixed_dictionaries({"name": names, "points": st.just(TRIANGLE)}), max_size=1),
    exclusions=st.lists(st.just(TRIANGLE), max_size=2),
    calibration=st.sampled_from([None, CALIBRATION]),
    speed_unit=st.sampled_from(["km/h", "mph"]),
)


def read_drawing(text, camera_index=0):
    return Drawing.from_camera(parse_config(text).cameras[camera_index])


@pytest.mark.parametrize("original", [TABLES, INLINE], ids=["tables", "inline"])
@given(edits=st.lists(drawings, min_size=1, max_size=3), camera_index=st.integers(0, 1))
def test_drawings_round_trip_and_everything_else_stays(original, edits, camera_index):
    text = original
    for drawing in edits:
        text = write_drawing(text, camera_index, read_drawing(text, camera_index), drawing)
        assert read_drawing(text, camera_index) == drawing
    assert [comment for comment in re.findall("# .*", original) if comment not in text] == []
    assert parse_config(text).cameras[1 - camera_index] == parse_config(original).cameras[1 - camera_index]
    assert parse_config(text).cameras[0].detector.min_area == 50


def test_renaming_changes_one_line_of_text():
    old = read_drawing(TABLES)
    new = old.model_copy(deep=True)
    new.lines[0].name = "main road"
    assert write_drawing(TABLES, 0, old, new) == TABLES.replace('"north"', '"main road"') + "\n"


def test_comment_stays_above_its_camera():
    old = read_drawing(TABLES)
    new = Drawing(**old.model_dump() | {"zones": [{"name": "porch", "points": TRIANGLE}]})
    assert "# The second camera.\n[[camera]]\n" in write_drawing(TABLES, 0, old, new)


def test_write_keeps_link_permissions_and_line_endings(tmp_path):
    target, link = tmp_path / "site.toml", tmp_path / "link.toml"
    target.write_bytes(b"a = 1\r\n")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, "a = 2\n")
    assert (link.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (True, b"a = 2\r\n", 0o600)
    assert sorted(tmp_path.iterdir()) == [link, target]


def test_failed_write_names_the_file(tmp_path):
    with pytest.raises(UserError, match=r"cannot write the config .*site\.toml"):
        write_atomically(tmp_path / "missing/site.toml", "")
