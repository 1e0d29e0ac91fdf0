"""Saving to a disk that really is full: a small one, mounted where only this test sees it."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import demur
from web_support import TORN, chromium, program, save, serving, watched_page

ANSWERS = "/v1/review/answers"


def test_a_full_disk_loses_nothing(tmp_path):
    program("chromium")
    script = 'mount -t tmpfs -o size=2m none "$0" && exec "$@"'
    mounted = [program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    if subprocess.run([*mounted, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system does not let a user mount a private disk")
    command = [*mounted, sys.executable, __file__, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr


def fill(disk: Path, *, but: int = 0) -> Path:
    with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        (disk / "filler").write_bytes(bytes(2**22))
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - but)
    return disk / "filler"


def save_on(disk: Path) -> None:
    store = disk / "store"
    with (
        serving(store) as server,
        chromium() as browser,
        watched_page(browser, base_url=str(server.base_url)) as page,
    ):
        key = save(server, text=TORN)
        page.goto("/review")
        page.fill("#coder", "Ana")
        page.keyboard.press("Enter")
        expect(page.locator("#result[data-key] .view")).to_be_visible()
        page.keyboard.press("1")
        expect(page.locator("#saving")).to_have_text("Saved")
        files = set(store.rglob("*"))

        # No room for anything; none for the recording; room for that but none for its row.
        upload = {"files": {"file": ("a.flac", demur.SAMPLE.read_bytes())}, "data": {"text": TORN}}
        for room in (0, 2**14, demur.SAMPLE.stat().st_size + 2**14):
            fill(disk, but=room)
            refused = server.post(ANSWERS, **upload)
            assert "is full; make room" in refused.json()["reason"], refused.text
            assert set(store.rglob("*")) == files

        filler = fill(disk)
        page.keyboard.press("0")
        expect(page.locator("#problem")).to_contain_text("is full; make room")
        expect(page.locator("#saving")).to_have_text("Not saved")
        expect(page.locator("#queue b")).to_have_text(["A/H"])
        assert server.get(f"{ANSWERS}/{key}?coder=Ana").json()["coding"]["label"] == 1

        filler.unlink()
        expect(page.locator("#saving")).to_have_text("Saved")
        assert server.post(ANSWERS, **upload).status_code == 201
        labels = {one["key"]: one["coded"] for one in server.get(f"{ANSWERS}?coder=Ana").json()}
        assert (len(labels), labels[key]) == (2, 0)


if __name__ == "__main__":
    save_on(Path(sys.argv[1]))
