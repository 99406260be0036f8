"""Headless Chromium, for tests of pages. A test that takes `tab` needs `@pytest.mark.process`."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")  # Playwright keeps an event loop running, which other modules must not inherit
def chromium():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("W2FGN_TEST_BROWSER", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("Chromium is not on the path, and W2FGN_TEST_BROWSER does not name it")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    """A Playwright page. The test fails on a script error, a dialog, a breach of the page's policy or any request that
    would leave the machine."""
    faults = []

    def refuse(route):
        faults.append(f"request for {route.request.url}")
        route.abort()

    with chromium.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), refuse)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
