"""The same work through Python, the command line and HTTP.

    python benchmarks/interfaces.py DATA VOICED [CASE...]

Python and the server have their models loaded; the command is a whole process.
"""

import http.client
import json
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import numpy as np

import demur
import workloads
from demur.compute.batching import chunks
from demur.compute.hardware import cores
from demur.server.uploads import MOST_TEXTS
from timing import DEMUR, recordings, run, run_cases, seconds_and_usage, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from web_support import code, serve_command

CLIENTS = 4


def upload(server, path, **fields):
    with path.open("rb") as file:
        reply = server.client.post(
            "/v1/analyze", files={"file": (path.name, file)}, data=fields, timeout=None
        )
    reply.raise_for_status()


def upload_all(server, paths, clients=CLIENTS):
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(partial(upload, server), paths))


def post_survey(server, path):
    """List its answers, analyse them, and fetch the tables and pages."""

    def bundle(route, content, **about):
        sent = {"about": ("about", json.dumps(about)), "contents": ("contents", content)}
        return server.client.post(route, files=sent, timeout=None).raise_for_status()

    files = [{"name": path.name, "size": path.stat().st_size}]
    listed = bundle(
        "/v1/list", path.read_bytes(), files=files, table=path.name, text_columns=["Why"]
    )
    answers = listed.json()["answers"]
    for some in chunks(answers, MOST_TEXTS):
        body = {"texts": [one["text"] for one in some]}
        results = server.client.post("/v1/analyze/texts", json=body).raise_for_status().json()
        for one, result in zip(some, results, strict=True):
            one["result"] = result
    bundle("/v1/export", b"", files=[], answers=answers)


def post(server, route, kind, bodies):
    """With the standard library's client, which takes the least CPU from the server."""

    def client(share):
        connection = http.client.HTTPConnection(server.client.base_url.netloc.decode())
        for body in share:
            connection.request("POST", route, body.encode(), {"Content-Type": kind})
            reply = connection.getresponse()
            assert (reply.status, bool(reply.read())) == (200, True)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, [bodies[at::CLIENTS] for at in range(CLIENTS)]))


def post_all(server, texts):
    bodies = [urlencode({"text": text}) for text in texts]
    post(server, "/v1/analyze", "application/x-www-form-urlencoded", bodies)


def post_lists(server, texts):
    bodies = [json.dumps({"texts": some}) for some in chunks(texts, MOST_TEXTS)]
    post(server, "/v1/analyze/texts", "application/json", bodies)


def three_ways(title, source, senders, scratch, rounds=1, written=False, **options):
    """`senders` are the ways of doing it over HTTP."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with serve_command("--store", scratch / "store") as server:
        demur.analyze([demur.SAMPLE] * 2 * cores())
        demur.analyze(text="Maybe, I suppose.")
        upload_all(server, [demur.SAMPLE] * CLIENTS)
        times = []
        # In turn, so that a busy spell on the machine falls on all three alike.
        for _ in range(rounds):
            out, again = (tempfile.mkdtemp(dir=scratch) if written else None for _ in range(2))
            more = [*flags, "--json", *(["--out", out] if out else [])]
            command, usage = seconds_and_usage(*DEMUR, "analyze", source, *more)
            direct, _ = timed(partial(demur.analyze, source, out=again, **options))
            times.append([direct, command, *(timed(send, server)[0] for send in senders)])
    direct, command, *served = (f"{seconds:.2f} s" for seconds in np.median(times, 0))
    print(
        f"{title}: Python {direct}, command {command}, HTTP {' and '.join(served)}",
        f"({usage.megabytes:.0f} MB; threads that want a core: mean {np.mean(usage.running):.2f},",
        f"over {cores()} in {np.mean(np.array(usage.running) > cores()):.0%} of samples)",
        flush=True,
    )


def one_file(title, path, scratch, rounds, **options):
    three_ways(title, path, [partial(upload, path=path, **options)], scratch, rounds, **options)


def short(data, voiced, scratch):
    one_file("3 s video", data / "video/grid_lwbsza.mpg", scratch, 9)
    one_file("26 s answer", data / "speech/mfa_cold_corpus.wav", scratch, 9)
    one_file("30 s video", workloads.looped_video(data, scratch, 30), scratch, 5)


def hour(data, voiced, scratch):
    one_file("an hour", workloads.long_talk(voiced, scratch, 3600), scratch, 1)


def study(data, voiced, scratch):
    folder = workloads.study(voiced, scratch)
    senders = [partial(upload_all, paths=recordings(folder), clients=n) for n in (CLIENTS, 16)]
    three_ways(f"200 recordings, from {CLIENTS} clients and from 16", folder, senders, scratch)


def interviews(data, voiced, scratch):
    for seconds, rounds in ((60, 5), (600, 1)):
        path = workloads.interview(data, scratch, seconds)
        one_file(f"{seconds} s interview", path, scratch, rounds, speaker="1")


def transcripts(data, voiced, scratch):
    for turns in (100, 1000):
        path = workloads.dialogue(data, scratch, turns)
        one_file(f"transcript of {turns} turns", path, scratch, 3, speaker="participant")


def surveys(data, voiced, scratch):
    for rows, rounds in ((100, 3), (1000, 1)):
        path = workloads.survey(data, scratch, rows)
        send = partial(post_survey, path=path)
        three_ways(f"survey of {rows}", path, [send], scratch, rounds, True, text_column="Why")


def review(data, voiced, scratch):
    """It has no Python interface. Two coders label every answer."""
    for count in (100, 1000):
        store, (_, manifest) = (
            scratch / f"store-{count}",
            workloads.many_texts(data, scratch, count),
        )
        start = time.perf_counter()
        with serve_command(manifest, "--store", store) as server:
            get, took = partial(server.client.get, params={"coder": "Ana"}), {}
            while len(queue := get("/v1/review/answers").json()) < count:
                time.sleep(0.5)
            took["adding"] = time.perf_counter() - start
            took["a coding"] = np.median(
                [
                    timed(code, server.client, one["key"], coder, at % 2)[0]
                    for at, one in enumerate(queue)
                    for coder in ("Ana", "Ben")
                ]
            )
            for route in ("answers", f"answers/{queue[0]['key']}", "agreement", "export"):
                took[route], reply = timed(get, f"/v1/review/{route}")
                reply.raise_for_status()
        took["command"], _ = timed(
            run, *DEMUR, "corrections", "--store", store, "--out", f"{store}-out"
        )
        print(f"review of {count}:", *(f"{name} {s:.3f} s;" for name, s in took.items()))


def texts(data, voiced, scratch):
    chosen, manifest = workloads.many_texts(data, scratch)
    senders = [partial(send, texts=chosen) for send in (post_lists, post_all)]
    three_ways("10,000 texts, in lists and a request for each", manifest, senders, scratch)


if __name__ == "__main__":
    run_cases(short, hour, study, texts, interviews, transcripts, surveys, review)
