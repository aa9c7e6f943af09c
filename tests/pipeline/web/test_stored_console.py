"""The console under `liac serve`, in Chromium."""

import pytest
from playwright.sync_api import expect

from pipeline.config.loader import load_config
from tests.support.console import PHONE, draw_shape, open_page, save_drawing, wait_for_image
from tests.support.runs import Run, run_liac


def test_engineer_draws_legs_audits_a_count_and_downloads_the_report(browser, output_directory):
    with Run(output_directory, command="serve") as run:
        run.wait_for_response("/healthz")
        with open_page(browser, run.url) as page:
            page.get_by_role("link", name="base").click()
            page.get_by_role("link", name="Draw").click()
            wait_for_image(page.locator(".viewer img"))
            page.get_by_role("button", name="Delete").click()
            for x, leg in ((0.3, "West"), (0.7, "East")):
                draw_shape(page, "Line", (x, 0.1), (x, 0.9))
                page.get_by_label("Leg").last.select_option(leg)
            page.get_by_role("button", name="Use the distance between two lines").click()
            page.get_by_role("button", name="Save").click()
            expect(page.get_by_role("status")).to_contain_text("Not saved: enter the calibration's distances")
            page.get_by_label("Distance").fill("21.33")  # The box takes 2.133 s.
            save_drawing(page)

            page.get_by_role("link", name="See the counts").click()
            with page.expect_download() as download:
                page.get_by_role("link", name="UTDF").click()
            assert download.value.suggested_filename == "base.utdf.csv"
            assert download.value.path().read_text() == run_liac("report", output_directory, "--format", "utdf").stdout
            row = page.get_by_role("row", name="Eastbound")
            expect(row.get_by_role("cell").nth(2)).to_have_text("1")

            row.get_by_role("link").click()
            expect(page.locator(".tile")).to_contain_text(["west · backward"])
            wait_for_image(page.locator(".tile img"))
            page.locator(".tile").click()
            expect(page.get_by_role("dialog")).to_contain_text("base.mp4")
            wait_for_image(page.locator("dialog img"))
        assert run.stop() == 0


def test_editor_moves_undoes_and_saves_every_kind_of_shape(browser, output_directory):
    path = output_directory / "site.toml"
    path.write_text("# My site.\n[[camera]]\nname = 'base'  # The gate.\nsource = 'base.mp4'\n")
    with Run(output_directory, "--config", path, command="serve") as run:
        run.wait_for_response("/healthz")
        with open_page(browser, run.url, "cameras/base/draw") as page:
            draw_shape(page, "Zone", (0.1, 0.1), (0.3, 0.1), (0.3, 0.3), (0.1, 0.1))
            draw_shape(page, "Exclusion", (0.7, 0.1), (0.9, 0.1), (0.9, 0.3))
            page.keyboard.press("Enter")
            draw_shape(page, "Calibration", (0.2, 0.9), (0.8, 0.9), (0.7, 0.5), (0.3, 0.5))
            page.get_by_label("A to B").fill("7")
            page.get_by_label("B to C").fill("20")
            draw_shape(page, "Line", (0.5, 0.1), (0.5, 0.4))
            box = page.locator(".viewer").bounding_box()
            page.locator(".lines .handle").last.hover()
            page.mouse.down()
            page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.8 * box["height"])
            page.mouse.up()
            page.keyboard.press("Delete")
            expect(page.locator(".shape.lines")).to_have_count(0)
            page.keyboard.press("Control+z")
            page.once("dialog", lambda dialog: dialog.dismiss())
            page.get_by_role("link", name="Counts").click()
            save_drawing(page)
    [camera] = load_config(path).cameras
    assert path.read_text().startswith("# My site.\n[[camera]]\nname = 'base'  # The gate.\n")
    assert sum(camera.counting.lines[0].points, ()) == pytest.approx((0.5, 0.1, 0.6, 0.8), abs=0.01)
    assert sum(camera.counting.zones[0].points, ()) == pytest.approx((0.1, 0.1, 0.3, 0.1, 0.3, 0.3), abs=0.01)
    assert sum(camera.detector.exclusions[0], ()) == pytest.approx((0.7, 0.1, 0.9, 0.1, 0.9, 0.3), abs=0.01)
    assert camera.counting.calibration.ground_points == ((0, 0), (7, 0), (7, 20), (0, 20))


def test_phone_signs_in_and_every_page_fits(browser, survey_directory):
    with Run(survey_directory, command="serve", environment={"LIAC_TOKEN": "my token"}) as run:
        run.wait_for_response("/healthz")
        with open_page(browser, run.url, viewport=PHONE, has_touch=True) as page:
            page.get_by_label("Access token").fill("my token")
            page.get_by_role("button", name="Sign in").tap()
            page.get_by_role("link", name="intersection").tap()
            pages = {"View": ".chart rect", "Draw": ".shape-row", "Counts": ".legend", "Crossings": ".tile"}
            for name, selector in pages.items():
                page.get_by_role("link", name=name, exact=True).tap()
                expect(page.locator(selector).first).to_be_attached()
                assert page.locator("html").evaluate("element => element.scrollWidth") == PHONE["width"], name
            expect(page.locator(".tile")).to_have_count(48)
            page.get_by_role("button", name="Load more").tap()
            expect(page.locator(".tile")).to_have_count(96)


def test_directory_without_results_is_named(tmp_path):
    result = run_liac("serve", tmp_path, check=False)
    assert result.returncode == 1
    assert result.stderr == f"Error: {tmp_path} holds no results: liac.sqlite3 is missing\n"
