"""Opens the console: in this process for the API, and in Chromium for the pages."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright
from starlette.testclient import TestClient

from pipeline.web.listener import WebContext, create_access, open_listener
from pipeline.web.server import create_app
from pipeline.web.settings import WebSettings
from tests.support.recordings import find_program

TIMEOUT_MS = 120_000  # Covers a cold compilation on a loaded machine.
DESKTOP, PHONE = {"width": 1360, "height": 850}, {"width": 390, "height": 800}


def create_client(output_directory, config_path=None, host="127.0.0.1", **settings):
    """Return an HTTP client of the application that `liac serve --listen host:PORT` runs."""
    with open_listener(f"{host}:0") as listener:
        access = create_access(listener, WebSettings(**settings), output_directory)
    return TestClient(create_app(WebContext(output_directory, config_path, access)), "http://127.0.0.1")


def list_items(client, resource, **parameters):
    """Return the items of all pages."""
    items = []
    while True:
        page = client.get(f"/api/{resource}", params=parameters).raise_for_status().json()
        items += page["items"]
        if page["next_cursor"] is None:
            return items
        parameters["cursor"] = page["next_cursor"]


@contextmanager
def open_browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_program("chromium")) as browser,
    ):
        yield browser


@contextmanager
def open_page(browser, url, fragment="", **options):
    """Yield a page. It must raise no script error and request nothing outside `url`."""
    with browser.new_context(**{"viewport": DESKTOP} | options) as context:
        context.set_default_timeout(TIMEOUT_MS)
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
        page.goto(f"{url}/#/{fragment}")
        yield page
        assert problems == []


def draw_shape(page, tool, *points):
    """Select `tool` in the editor and click `points`, which are fractions of the frame."""
    page.get_by_role("button", name=f"+ {tool}").click()
    image = page.locator(".viewer")
    for x, y in points:
        box = image.bounding_box()
        image.click(position={"x": x * box["width"], "y": y * box["height"]})


def save_drawing(page):
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved to")


def wait_for_image(locator):
    """Wait until the <img> at `locator` has been decoded."""
    expect(locator).not_to_have_js_property("naturalWidth", 0)
