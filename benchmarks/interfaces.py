"""The same work through Python, the command line and HTTP.

    python benchmarks/interfaces.py DATA VOICED [CASE...]

Python and the server have their models loaded; the command is a whole process.
"""

import http.client
import json
import sys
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
from timing import DEMUR, recordings, run_cases, seconds_and_usage, timed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from web_support import serve_command

CLIENTS = 4


def upload(server, path):
    with path.open("rb") as file:
        reply = server.client.post("/v1/analyze", files={"file": (path.name, file)}, timeout=None)
    reply.raise_for_status()


def upload_all(server, paths):
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(partial(upload, server), paths))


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


def three_ways(title, source, over_http, scratch, rounds=1):
    with serve_command("--store", scratch / "store") as server:
        demur.analyze([demur.SAMPLE] * 2 * cores())
        demur.analyze(text="Maybe, I suppose.")
        upload_all(server, [demur.SAMPLE] * CLIENTS)
        times = []
        # In turn, so that a busy spell on the machine falls on all three alike.
        for _ in range(rounds):
            command, usage = seconds_and_usage(*DEMUR, "analyze", source, "--json")
            times.append([timed(demur.analyze, source)[0], command, timed(over_http, server)[0]])
    print(
        "{}: Python {:.2f} s, command {:.2f} s, HTTP {:.2f} s".format(title, *np.median(times, 0)),
        f"({usage.megabytes:.0f} MB; threads that want a core: mean {np.mean(usage.running):.2f},",
        f"over {cores()} in {np.mean(np.array(usage.running) > cores()):.0%} of samples)",
        flush=True,
    )


def one_file(title, path, scratch, rounds):
    three_ways(title, path, partial(upload, path=path), scratch, rounds)


def short(data, voiced, scratch):
    one_file("3 s video", data / "video/grid_lwbsza.mpg", scratch, 9)
    one_file("26 s answer", data / "speech/mfa_cold_corpus.wav", scratch, 9)
    one_file("30 s video", workloads.looped_video(data, scratch, 30), scratch, 5)


def hour(data, voiced, scratch):
    one_file("an hour", workloads.long_talk(voiced, scratch, 3600), scratch, 1)


def study(data, voiced, scratch):
    folder = workloads.study(voiced, scratch)
    three_ways("200 recordings", folder, partial(upload_all, paths=recordings(folder)), scratch)


def texts(data, voiced, scratch):
    chosen, manifest = workloads.many_texts(data, scratch)
    for title, send in [("in lists", post_lists), ("a request for each", post_all)]:
        three_ways(f"10,000 texts, {title}", manifest, partial(send, texts=chosen), scratch)


if __name__ == "__main__":
    run_cases(short, hour, study, texts)
