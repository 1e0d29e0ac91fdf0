"""Remake docs/images/report.png from the bundled sample. It needs Chromium on PATH."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import demur
from demur.outputs.report import write_report

TARGET = Path(__file__).parents[1] / "docs/images/report.png"

if __name__ == "__main__":
    chromium = shutil.which("chromium") or sys.exit("chromium is not on PATH")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = write_report(demur.analyze(demur.SAMPLE), Path(folder))
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1180, "height": 600}, device_scale_factor=1.25)
        page.goto(report.as_uri())
        page.locator("audio").evaluate(
            "(player) => player.readyState || new Promise((go) => (player.onloadedmetadata = go))"
        )
        page.screenshot(path=sys.argv[1] if sys.argv[1:] else TARGET, full_page=True)
