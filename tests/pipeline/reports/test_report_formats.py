import csv
import io
from datetime import datetime

import openpyxl
import pytest
from playwright.sync_api import sync_playwright

from benchmarks.survey import write_survey
from pipeline.errors import UserError
from pipeline.reports.formats import FORMATS
from pipeline.reports.utdf_format import list_utdf_notes
from tests.support.recordings import find_program, write_baseline
from tests.support.runs import run_liac, run_recording
from tests.support.trajectories import CENTER_LINE, LEG_LINES

MOVEMENTS = [(10, "south", "west"), (20, "south", "south"), (30, "west", "east"), (40, "east", None)]
FORMULA_NAMES = ["=1+1", "+1", "-1", "@SUM(A1)", "{=1+1}", "http://example.com"]


def read_workbook(store):
    return openpyxl.load_workbook(io.BytesIO(store.render_report("xlsx")))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"))


def open_report(browser, store):
    """Return the page, and the URLs that it requested."""
    path, page, urls = store.directory / "report.html", browser.new_page(), []
    path.write_bytes(store.render_report("html"))
    page.on("request", lambda request: urls.append(request.url))
    page.goto(path.as_uri())
    return page, urls


def test_utdf_adds_u_turns_to_left_turns_and_omits_missing_video(store):
    store.write_movements(MOVEMENTS, [(0, 900), (1800, 2700)], intersection_id=42, timezone="Europe/Berlin")
    assert store.render_report("utdf").decode().splitlines() == [
        "Turning Movement Count",
        "15 Minute Counts",
        "DATE,TIME,INTID,NBL,NBT,NBR,SBL,SBT,SBR,EBL,EBT,EBR,WBL,WBT,WBR",
        "06/02/2026,0900,42,2,0,0,0,0,0,0,1,0,0,0,0",
        "06/02/2026,0930,42,0,0,0,0,0,0,0,0,0,0,0,0",
    ]
    incomplete_note, unassigned_note = list_utdf_notes(store.create_reports()[0])
    assert "1 of 3 intervals" in incomplete_note
    assert "there are 1" in unassigned_note


def test_utdf_default_ids_avoid_the_configured_ones(store):
    store.write_movements(MOVEMENTS, [(0, 900)], name="first")
    store.write_movements(MOVEMENTS, [(0, 900)], name="second", intersection_id=1)
    assert [line.split(b",")[2] for line in store.render_report("utdf").splitlines()[3:]] == [b"2", b"1"]


def test_utdf_without_legs_names_the_key(store):
    store.write_crossings([10], [(0, 900)])
    with pytest.raises(UserError, match="`leg`"):
        store.render_report("utdf")


def test_workbook_has_numbers_local_times_and_blanks_for_missing_video(store):
    store.write_movements(MOVEMENTS, [(0, 900), (1800, 2700)], timezone="Europe/Berlin")
    workbook = read_workbook(store)
    assert workbook.sheetnames == ["Summary", "Turning movements", "Line counts", "Counts"]
    _, groups, labels, first, missing, _, total = workbook["Turning movements"].values
    assert (groups[3], labels[3:8]) == ("Northbound", ("L", "T", "R", "U", "All"))
    assert first[:8] == (datetime(2026, 6, 2, 9), "UTC+02:00", 1, 1, 0, 0, 1, 2)
    assert missing[2:5] == (0, None, None)
    assert total[-2:] == (3, 1)
    assert workbook["Counts"].max_row == len(store.read_rows()) + 1


def test_names_never_become_formulas(store):
    lines = [CENTER_LINE | {"name": name} for name in FORMULA_NAMES]
    store.write_crossings([10], [(0, 900)], name="=camera's [1]:*?", lines=lines)
    store.write_crossings([10], [(0, 900)], name="=camera's [1]:*? too", lines=lines)
    assert not [value for row in store.read_rows() for value in row.values() if value.startswith(tuple("=+-@"))]
    cells = [cell for sheet in read_workbook(store) for row in sheet.rows for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert set(FORMULA_NAMES) <= {cell.value for cell in cells}


@pytest.mark.parametrize("format_name", FORMATS)
def test_a_period_without_video_renders(store, format_name):
    store.write_movements(MOVEMENTS, [(0, 900)])
    content = store.render_report(format_name, start="2030-01-01")
    assert content
    assert b"2026" not in content


def test_html_is_self_contained_and_fits_a_printed_page(browser, store):
    write_survey(store.directory, 7200, 900)
    page, urls = open_report(browser, store)
    assert urls == [page.url]
    assert page.locator(".tiles b").first.inner_text() == "900"
    assert page.locator(".diagram h2").all_inner_texts() == ["Whole count", "Morning peak hour"]
    assert sum(map(int, page.locator(".diagram").first.locator(".volume").all_text_contents())) == 900
    assert page.locator(".tracks polyline").count() == 600
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 710, "height": 1000})  # A4 within the margins.
    assert page.evaluate("document.documentElement.scrollWidth") == 710


def test_html_diagram_puts_each_count_at_its_leg_and_lane(browser, store):
    store.write_movements([(10 * index, "south", "west") for index in range(1, 8)], [(0, 900)])
    page, _ = open_report(browser, store)
    count, center = (page.locator(f".diagram .{name}", has_text="7").bounding_box() for name in ("volume", "sum"))
    assert count["y"] > center["y"] + 100
    assert count["x"] < center["x"]


def test_html_shows_names_as_text(browser, store):
    name = '<b id="name">&"'
    store.write_movements(MOVEMENTS, [(0, 900)], name=name, lines=[LEG_LINES[0] | {"name": name}, *LEG_LINES[1:]])
    page, _ = open_report(browser, store)
    assert page.locator("#name").count() == 0
    assert page.locator("h1").inner_text() == page.locator(".view text").first.text_content() == name


def test_command_reports_and_recounts_a_recording(tmp_path):
    video_path, output = write_baseline(tmp_path / "base.mp4"), tmp_path / "output"
    lines = ["--line", "center=0.5,0,0.5,1", "--line", "short=0.5,0,0.5,0.3"]
    run_recording(video_path, "-o", output, *lines, "--start-time", "2026-06-02T07:14:55Z")
    text = run_liac("report", output).stdout
    rows = [row for row in csv.DictReader(text.splitlines()) if row["direction"] == "backward"]
    assert [(row["interval_start"][11:16], row["line"], row["count"]) for row in rows] == [
        ("07:00", "center", "0"),
        ("07:00", "short", "0"),
        ("07:15", "center", "1"),
        ("07:15", "short", "0"),
    ]
    assert float(rows[-1]["coverage"]) == pytest.approx(7 / 900, abs=1e-4)
    video_path.unlink()
    (tmp_path / "lines.toml").write_text(
        '[[camera]]\nsource = "base.mp4"\nlines = [{name = "center", points = [[0.5, 0], [0.5, 1]]},'
        ' {name = "short", points = [[0.5, 0], [0.5, 0.3]]}]'
    )
    assert run_liac("report", output, "--config", tmp_path / "lines.toml").stdout == text
    run_liac("report", output, "--output", tmp_path / "new" / "report.HTML")
    assert "data:image/jpeg" in (tmp_path / "new" / "report.HTML").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"camera_names": ["other"]}, "--camera 'other' has no results"),
        ({"timezone": "London"}, "--timezone must be an IANA name such as Europe/London"),
        ({"start": "today"}, "--start must be an ISO 8601 time"),
        ({"start": "2026-06-03", "end": "2026-06-02"}, "--end 2026-06-02 must be after"),
    ],
)
def test_invalid_option_is_named(store, options, expected):
    store.write_crossings([10], [(0, 900)])
    with pytest.raises(UserError, match=expected):
        store.create_reports(**options)


def test_output_never_overwrites_the_store(store):
    store.write_crossings([10], [(0, 900)])
    result = run_liac("report", store.directory, "--output", store.directory / "liac.sqlite3", check=False)
    assert (result.returncode, "would overwrite" in result.stderr) == (1, True)
    assert store.read_column("count") == ["1"]
