"""Opens a report's page in Chromium, with no network."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

#: Without these, Chromium itself looks for updates and the like.
_QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@contextlib.contextmanager
def opened(browser, path, width=1300):
    """Require that the page says nothing on the console, and asks for nothing but itself."""
    with browser.new_context(offline=True, viewport={"width": width, "height": 900}) as context:
        page, said, requests = context.new_page(), [], []
        page.on("console", lambda message: said.append(message.text))
        page.on("pageerror", said.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        if page.locator("canvas").count():
            page.wait_for_selector("canvas[data-spans]")
        yield page
        assert said == []
        assert [url for url in requests if not url.startswith("blob:")] == [path.as_uri()]
