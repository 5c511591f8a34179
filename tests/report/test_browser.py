"""The report in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import pybstan as pb
from tests.report.pages import HOSTILE

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
QUIET += ["--disable-quic", "--no-first-run"]


def test_the_page_has_no_error_request_or_broken_image_and_fits_a_phone(awkward_fit, tmp_path):
    chromium = shutil.which("chromium")
    if chromium is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH.")
    assert chromium, "CI needs Chromium on PATH."
    address = pb.report(awkward_fit("hostile"), tmp_path / "fit.html", usl=40).as_uri()
    complaints, requests = [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 360, "height": 740})
        for event in ("console", "pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: complaints.append(str(what)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        page_width = page.evaluate("document.documentElement.scrollWidth")
        text = page.inner_text("body")
        browser.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert len(widths) >= 7
    assert min(widths) > 0
    assert page_width == 360
    assert f"mu_coef[{HOSTILE}[=1+1]]" in text
