"""Measure the server and the report against their targets.

    python benchmarks/server.py [recording] [throughput] [overload] [live] [memory] [report]
        [--speech FILE]

`--speech` gives the recording to stream and to upload; the bundled sample is the default.
The memory figures need Linux, and the report's needs Chromium.
"""

import argparse
import http.client
import json
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

from threadpoolctl import threadpool_limits
from websockets.sync.client import connect

import demur
from demur.outputs.report import write_index, write_report
from timing import watched

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from web_support import SURE, TORN, Command, chromium, invented, live_url, pcm_of, serve_command

ANSWER = f"{TORN} {SURE} {TORN} {SURE}"  # 56 words, near BAH's usual length
BYTES_A_SECOND = 32_000
PHRASE_GAP_SECONDS = 0.5
UPLOADERS = 4
FRAMES = """async (selector) => {
  const box = document.querySelector(selector), gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < 120; ) {
    box.scrollBy(60, 60);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps.sort((a, b) => a - b)[114];
}"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def judge(figure: str, target: str, met: bool) -> None:
    print(f"{figure}\n    target: {target}: {'met' if met else 'MISSED'}", flush=True)


def post_texts(server: Command, clients: int, each: int) -> Counter[int]:
    """With the standard library's client, which takes the least CPU from the server."""
    body = urlencode({"text": ANSWER})
    headers = {"Content-Type": "application/x-www-form-urlencoded"}

    def client(_: int) -> Counter[int]:
        connection = http.client.HTTPConnection(server.client.base_url.netloc.decode())
        statuses: Counter[int] = Counter()
        for _ in range(each):
            connection.request("POST", "/v1/analyze", body.encode(), headers)
            reply = connection.getresponse()
            reply.read()
            statuses[reply.status] += 1
        connection.close()
        return statuses

    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(client, range(clients)), Counter())


def recording(server: Command, speech: Path) -> None:
    model, files = demur.load(), {"file": (speech.name, speech.read_bytes())}
    duration = demur.analyze(speech, model=model).duration
    pairs = [
        (
            seconds(lambda: demur.analyze(speech, model=model)),
            seconds(lambda: server.client.post("/v1/analyze", files=files).raise_for_status()),
        )
        for _ in range(7)
    ]
    direct, served = (median(times) for times in zip(*pairs, strict=True))
    figure = f"A {duration:.0f} s recording: Python {direct:.2f} s, HTTP {served:.2f} s"
    judge(f"{figure} ({served / direct - 1:+.1%})", "under +10%", served < 1.1 * direct)


def throughput(server: Command, speech: Path) -> None:
    model, count = demur.load(), 64
    demur.analyze(text=ANSWER, model=model)
    rounds = [
        (
            seconds(lambda: [demur.analyze(text=ANSWER, model=model) for _ in range(count)]),
            seconds(lambda: post_texts(server, 1, count)),
            seconds(lambda: post_texts(server, 16, count // 16)),
        )
        for _ in range(3)
    ]
    direct, one, many = (count / median(times) for times in zip(*rounds, strict=True))
    figure = f"Texts a second: Python loop {direct:.1f}, 1 client {one:.1f}, 16 clients {many:.1f}"
    judge(f"{figure} ({many / one:.2f}x)", "16 clients at least 1.5x one", many >= 1.5 * one)


def overload(server: Command, speech: Path) -> None:
    def megabytes() -> float:
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1000

    statuses = post_texts(server, 200, 5)
    figure = f"1,000 requests from 200 clients: {dict(statuses)}"
    judge(figure, "each gets 200 or 429", set(statuses) <= {200, 429})
    before = megabytes()
    answered = post_texts(server, 20, 50)[200]
    after = megabytes()
    figure = f"Memory over {answered:,} more answers: {before:.0f} MB, then {after:.0f} MB"
    judge(f"{figure} ({after / before:.3f}x)", "flat, within 2%", after < 1.02 * before)


def stream(server: Command, speech: Path) -> list[tuple[float, dict]]:
    """Speak in real time: each message that comes back, and when."""
    sound = pcm_of(speech)
    sound *= -(-30 * BYTES_A_SECOND // len(sound))  # at least 30 s
    sound += bytes(4 * BYTES_A_SECOND)
    with connect(live_url(server.client), proxy=None) as socket:
        socket.recv()
        start, block = time.perf_counter(), BYTES_A_SECOND // 10

        def speak() -> None:
            for at in range(0, len(sound), block):
                time.sleep(max(0, start + (at + block) / BYTES_A_SECOND - time.perf_counter()))
                socket.send(sound[at : at + block])
            socket.send('{"type": "end"}')

        threading.Thread(target=speak).start()
        return [(time.perf_counter() - start, json.loads(message)) for message in socket]


def lags_of(messages: list[tuple[float, dict]]) -> list[float]:
    _, final = messages[-1]
    words = final["words"]
    starts = [word["start"] for word in words[1:]] + [final["duration"]]
    ends = [
        w["end"] for w, at in zip(words, starts, strict=True) if at - w["end"] >= PHRASE_GAP_SECONDS
    ]
    # From the end of a phrase to the first result that has heard that far.
    return [min(at for at, result in messages if result["duration"] >= end) - end for end in ends]


def live(server: Command, speech: Path) -> None:
    *updates, (_, final) = messages = stream(server, speech)
    lags = lags_of(messages)
    figure = f"Live, {len(lags)} phrases in {final['duration']:.0f} s: median {median(lags):.1f} s"
    judge(f"{figure} behind, worst {max(lags):.1f} s", "at most 3 s", max(lags) <= 3)
    drift = abs(updates[-1][1]["probability"] - final["probability"])
    print(f"    the last running probability differs from the final one by {drift:.3f}")


def memory(server: Command, speech: Path) -> None:
    files, done = {"file": (speech.name, speech.read_bytes())}, threading.Event()

    def upload() -> None:
        while not done.is_set():
            server.client.post("/v1/analyze", files=files).raise_for_status()
            post_texts(server, 1, 1)

    with watched(server.process.pid) as usage, ThreadPoolExecutor(UPLOADERS + 2) as pool:
        uploads = [pool.submit(upload) for _ in range(UPLOADERS)]
        try:
            time.sleep(5)  # so that the uploads have every worker that they can get
            sessions = list(pool.map(stream, [server] * 2, [speech] * 2))
        finally:
            done.set()
        for one in uploads:
            one.result()
    figure = f"Two live sessions beside {UPLOADERS} uploaders: {usage.megabytes:.0f} MB at most"
    judge(f"{figure}, in all processes", "under 2,000 MB", usage.megabytes < 2000)
    lags = [lag for messages in sessions for lag in lags_of(messages)]
    print(f"    live updates were a median {median(lags):.1f} s behind, worst {max(lags):.1f} s")


def report(server: Command, speech: Path) -> None:
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder, found = Path(name), {}
        for minutes in (5, 60):
            address = write_report(invented(minutes, id=str(minutes)), folder).as_uri()
            page = browser.new_page()

            def load(page=page, address=address) -> None:
                page.goto(address)
                page.evaluate(
                    "new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))"
                )

            opened = median(seconds(load) for _ in range(3))
            page.click("[aria-label='Zoom in']", click_count=3)
            found[minutes] = max(page.evaluate(FRAMES, box) for box in (".transcript", ".scroller"))
            frames = f"95% of frames within {found[minutes]:.0f} ms"
            print(f"{minutes} min report: opens in {opened:.2f} s, {frames}")
        ratio = found[60] / found[5]
        judge(f"Scrolling an hour against 5 min: {ratio:.2f}x", "smooth, under 1.5x", ratio < 1.5)

        text = demur.analyze(text=ANSWER)
        many = [replace(text, id=f"answer {number}") for number in range(10_000)]
        each = seconds(lambda: [write_report(one, folder) for one in many[:500]]) / 500
        index = write_index(many, folder).as_uri()
        opened = seconds(lambda: page.goto(index))
        print(
            f"A text's page takes {each * 1000:.1f} ms; an index of 10,000 opens in {opened:.1f} s"
        )


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (recording, throughput, overload, live, memory, report)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--speech", type=Path, default=demur.SAMPLE)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as store,
        serve_command("--store", store) as command,
        threadpool_limits(1, user_api="blas"),
    ):
        for chosen in options.parts:
            parts[chosen](command, options.speech)
