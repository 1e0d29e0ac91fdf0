"""Real servers on loopback, a real browser, and invented answers to show in them."""

import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import pytest
import uvicorn

import demur
from demur import batch
from demur.inputs.audio import audio_tracks
from demur.records import Analysis, Contours, Cue, Moment, Part, Unusable, Word
from demur.server.app import bind, configure
from demur.server.engine import running_engine
from demur.server.queues import ParcelQueue
from demur.server.settings import Settings

TORN = "Um, I know I should walk more, but I keep putting it off. Maybe next month, I guess."
SURE = "I swim every morning before work, and I love it."
MARKUP = '<img src=x onerror="window.ran=1"></script><script>window.ran=1</script>&amp;'
CHROMIUM_FLAGS = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--autoplay-policy=no-user-gesture-required"),
)


def program(name: str) -> str:
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH")


def real_data(name: str) -> Path:
    folder = os.environ.get("DEMUR_TEST_DATA") or pytest.skip("DEMUR_TEST_DATA is not set")
    return Path(folder) / name


def ffmpeg(*arguments: object) -> None:
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], check=True)


def sample_video(target: Path, *options: str) -> Path:
    """The bundled sample's sound under a test card."""
    card = ("-f", "lavfi", "-i", "testsrc=size=320x240:rate=25")
    ffmpeg(*card, "-i", demur.SAMPLE, "-shortest", "-pix_fmt", "yuv420p", *options, target)
    return target


def pcm_of(path: Path) -> bytes:
    recording = next(audio_tracks(path, None, None))
    samples = recording.read_raw(0, recording.samples) * 2**15
    return samples.round().clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()


@cache
def sample_analysis() -> Analysis:
    return demur.analyze(demur.SAMPLE)


def invented(minutes: float = 0.2, **changes: object) -> Analysis:
    """A result with everything in it: a sentence each 4 s, and a part each 40 s."""
    sentence = ["Um,", "maybe", "I", "will", "start,", "but", "not", "today."]
    count, random = round(minutes * 15), np.random.default_rng(0)
    words = [
        Word(text, round(4 * at + 0.4 * n, 2), round(4 * at + 0.4 * n + 0.35, 2))
        for at in range(count)
        for n, text in enumerate(sentence)
    ]
    scores = [0.9, *random.random(count - 1).round(2).tolist()]
    curve = [
        Moment(4 * at, 4 * at + 3.15, score, " ".join(sentence), 8 * at, 8 * at + 7)
        for at, score in enumerate(scores)
    ]
    cues = [
        cue
        for at in range(count)
        for cue in (
            Cue("voice", "filler", 4 * at, 4 * at + 0.35, "Um", 8 * at, 8 * at),
            Cue("language", "hedge", 4 * at + 0.4, 4 * at + 0.75, "maybe", 8 * at + 1, 8 * at + 1),
            Cue("face", "gaze_away", 4 * at + 0.5, 4 * at + 2),
            Cue("face", "lip_press", 4 * at + 1.5, 4 * at + 3),
            Cue("voice", "pause", 4 * at + 3.15, 4 * at + 4),
        )
    ]
    parts = [
        Part(4 * at, 4 * at + 39.15, "ok", None, 0.7, 1, "Um, maybe", 8 * at, 8 * at + 79)
        for at in range(0, count - 9, 10)
    ]
    wave = np.sin(np.arange(count * 80) / 9)
    analysis = Analysis(
        *("invented.mp4", "ok", None, 0.7, 1, 0.5, ("language",), 4.0 * count, "en"),
        transcript=" ".join(word.text for word in words),
        words=tuple(words),
        moments=tuple(moment for moment in curve if moment.probability >= 0.5),
        cues=tuple(cues),
        curve=tuple(curve),
        unusable=(Unusable("face", 3.0, 4.4, "no face was found"),),
        face_coverage=0.88,
        parts=tuple(parts),
        contours=Contours(20, *(tuple((m + 9 * wave).round(1).tolist()) for m in (170, -25))),
    )
    return replace(analysis, **changes)


@contextmanager
def serving(store: Path, **settings: object) -> Iterator[httpx.Client]:
    """A server in this process, which shares its loaded models. The client has its `engine`."""
    chosen = Settings(port=0, store=store, **settings)
    with bind(chosen) as listener, running_engine(demur.load(), chosen) as engine:
        listener.listen()
        server = uvicorn.Server(configure(engine))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.engine = engine
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def held(monkeypatch) -> Iterator[tuple[threading.Semaphore, list[list[demur.Answer]]]]:
    """No parcel ends within the block. Gives a count of answers queued, and the parcels begun."""
    added, release, parcels = threading.Semaphore(0), threading.Event(), []
    add, run = ParcelQueue.add, batch.run_parcel

    def counted(*arguments):
        added.release()
        return add(*arguments)

    def waiting(*arguments):
        parcels.append(arguments[-1])
        release.wait(60)
        return run(*arguments)

    monkeypatch.setattr(ParcelQueue, "add", counted)
    monkeypatch.setattr(batch, "run_parcel", waiting)
    try:
        yield added, parcels
    finally:
        release.set()


@dataclass
class Command:
    process: subprocess.Popen
    client: httpx.Client
    said: str


@contextmanager
def serve_command(*arguments: object, **environment: str) -> Iterator[Command]:
    """`demur serve` as a user runs it."""
    command = [sys.executable, "-m", "demur", "serve", "--port", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=os.environ | environment, text=True, **pipes) as process:
        try:
            said = ""
            while not (found := re.search(r"Demur is at (http://[\d.:]+)", said)):
                line = process.stdout.readline()
                assert line, f"the server did not start:\n{said}"
                said += line
            with httpx.Client(base_url=found[1], timeout=120, trust_env=False) as client:
                client.get("/healthz")
                yield Command(process, client, said)
        finally:
            process.terminate()


def live_url(client: httpx.Client, query: str = "") -> str:
    return f"ws://{client.base_url.netloc.decode()}/v1/live?{query}"


def save(client: httpx.Client, path: Path | None = None, **fields: str) -> str:
    files = {"file": (path.name, path.read_bytes())} if path else None
    reply = client.post("/v1/review/answers", data=fields, files=files)
    assert reply.status_code == 201, reply.text
    return reply.json()["key"]


def code(
    client: httpx.Client, key: str, coder: str, label: int | None, *marks: tuple
) -> httpx.Response:
    listed = [dict(zip(("start", "end", "state"), mark, strict=False)) for mark in marks]
    return client.put(
        f"/v1/review/answers/{key}/coding",
        params={"coder": coder},
        json={"label": label, "marks": listed},
    )


def save_study(client: httpx.Client, coder: str) -> None:
    """Enough labelled answers to train on."""
    for number, habit in enumerate(["walk", "swim", "cook", "read", "run", "cycle"]):
        torn = f"I should {habit} more, but maybe I will not, I guess."
        for label, text in enumerate([f"I {habit} every day and I love it.", torn]):
            code(client, save(client, text=text, participant=f"p{number}"), coder, label)


@contextmanager
def chromium(*flags: str) -> Iterator:
    from playwright.sync_api import sync_playwright

    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*CHROMIUM_FLAGS, *flags])


@contextmanager
def chromium_with_devices(folder: Path) -> Iterator:
    """Its camera shows a test card, and its microphone hears the bundled sample."""
    ffmpeg("-i", demur.SAMPLE, "-af", "apad=pad_dur=2", "-ar", 48000, voice := folder / "voice.wav")
    fakes = ("--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream=fps=5")
    with chromium(*fakes, f"--use-file-for-fake-audio-capture={voice}%noloop") as browser:
        yield browser


@contextmanager
def watched_page(browser, **options: object) -> Iterator:
    """A page that fails its test on a script's error, on markup that ran, or on a far request."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    page, problems = browser.new_page(**options), []
    local = re.compile(r"file:|data:|blob:|about:|http://127\.0\.0\.1:|https://localhost:")
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    page.on("request", lambda sent: local.match(sent.url) or problems.append(sent.url))
    yield page
    ran = [frame.evaluate("window.ran") for frame in page.frames]
    page.close()
    assert not problems
    assert not any(ran)


def fits_a_phone(page) -> bool:
    page.set_viewport_size({"width": 360, "height": 740})
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def time_played(page) -> float:
    return page.locator(".view :is(audio, video)").evaluate("(player) => player.currentTime")
