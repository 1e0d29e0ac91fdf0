"""The HTTP API, its guards and its limits, on real servers."""

import io
import json
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import demur
from demur.errors import InputError
from demur.server.app import bind
from demur.server.settings import Settings
from web_support import TORN, held, live_url, sample_analysis, sample_video, serve_command, serving

TOKEN = "a-token-for-the-tests"
SAMPLE = {"file": ("answer.flac", demur.SAMPLE.read_bytes())}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server") / "store") as client:
        yield client


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    access = {"token": TOKEN, "hosts": ("lab.test",), "origins": ("http://localhost:3000",)}
    limits = {"max_megabytes": 1, "max_minutes": 0.1, "max_queue": 2, "idle_seconds": 1}
    with serving(tmp_path_factory.mktemp("strict"), **access, **limits) as client:
        client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield client


def test_a_recording_gets_the_result_that_python_gives_and_is_not_kept(client):
    reply = client.post("/v1/analyze", files=SAMPLE)
    assert reply.json() == sample_analysis().to_dict() | {"id": "answer.flac", "media": None}
    assert reply.headers["cache-control"] == "no-store"
    assert [path.suffix for path in client.engine.scratch.rglob("*")] == [".lock"]
    assert client.get("/v1/review/answers").json() == []
    assert not client.engine.settings.store.exists()


def test_text_with_a_question(client):
    expected = demur.analyze(text=TORN, question=4)
    result = client.post(
        "/v1/analyze", files={"text": (None, TORN), "question": (None, "4")}
    ).json()
    assert result.keys() == expected.to_dict().keys()
    assert result["probability"] == pytest.approx(expected.probability, abs=0.01)


def test_a_transcript_file_with_a_speaker_and_a_name_that_climbs(client):
    name, talk = "../../talk.txt", f"Interviewer: How is it going?\nPatient: {TORN}"
    reply = client.post("/v1/analyze", files={"file": (name, talk)}, data={"speaker": "patient"})
    assert (reply.json()["id"], reply.json()["transcript"]) == (name, TORN)


def test_an_abstention_is_not_a_failure(client):
    reply = client.post("/v1/analyze", data={"text": "Um"})
    assert (reply.status_code, reply.json()["status"]) == (200, "abstained")


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        ({}, "send a file or text"),
        ({"json": {"text": TORN}}, "send a file or text"),
        ({"data": {"text": TORN, "track": "0"}}, "track"),
        ({"files": {"file": ("a.wav", b"")}}, "empty"),
        ({"files": {"file": ("a.mp4", b"not a film" * 99)}}, "not a readable audio or video"),
        ({"files": {"file": ("a.json", b"{")}}, "not a valid .json"),
        ({"files": {"transcript": ("a.doc", b"x")}}, "a transcript must be"),
        ({"files": {"file": ("a.txt", b"x")}, "data": {"text": "y"}}, "not both"),
        ({"files": {"file": ("a.csv", f"media\n{demur.SAMPLE}\n")}}, "manifest"),
        (
            {"files": {"file": ("a.mp4", f"ffconcat version 1.0\nfile {demur.SAMPLE}\n")}},
            "playlist",
        ),
        ({"files": {"file": ("a.m3u8", f"#EXTM3U\n#EXTINF:9,\n{demur.SAMPLE}\n")}}, "playlist"),
    ],
)
def test_bad_input_is_explained(client, sent, reason):
    reply = client.post("/v1/analyze", **sent)
    assert (reply.status_code, reply.json()["status"]) == (422, "error")
    assert reason in reply.json()["reason"]
    assert str(client.engine.scratch) not in reply.text


def test_the_docs_need_no_other_site(client):
    assert "/v1/analyze" in client.get("/openapi.json").json()["paths"]
    page = client.get("/docs").text
    assert "/v1/review/export" in page
    assert "://" not in page


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Host": "localhost.other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
    ],
)
def test_another_site_can_neither_use_nor_read(client, headers):
    assert client.post("/v1/analyze", data={"text": TORN}, headers=headers).status_code == 403
    assert client.get("/v1/review/answers", headers=headers).status_code == 403


def test_a_link_from_another_site_opens_a_page(client):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).status_code == 200


def test_websockets_are_guarded_too(client, strict):
    address = ("127.0.0.1", client.base_url.port)
    for url, options in [
        (live_url(client), {"origin": "http://other.test"}),
        ("ws://other.test/v1/live", {"sock": socket.create_connection(address)}),
        (live_url(strict, "token=wrong"), {}),
    ]:
        with pytest.raises(InvalidStatus, match="403"), connect(url, proxy=None, **options):
            pass
    with connect(live_url(strict, f"token={TOKEN}"), proxy=None) as allowed:
        assert json.loads(allowed.recv()) == {"type": "ready"}
        assert "nothing was sent for 1 s" in json.loads(allowed.recv())["reason"]


@pytest.mark.parametrize(
    "settings",
    [
        {"host": "0.0.0.0"},
        {"host": "::"},
        {"host": ""},
        {"hosts": ("lab.test",)},
        {"token": "short"},
    ],
)
def test_leaving_loopback_needs_a_real_token(settings):
    with pytest.raises(InputError, match="token"):
        Settings(**settings)


def test_the_token(strict):
    with httpx.Client(base_url=strict.base_url, trust_env=False) as stranger:
        assert stranger.get("/healthz").status_code == 200
        for path in ("/", "/v1/review/answers", "/openapi.json", "/?token=wröng"):
            assert stranger.get(path, headers={"Authorization": "Bearer no"}).status_code == 401
        opened = stranger.get(f"/?token={TOKEN}")
        assert opened.headers["location"] == "/"
        assert TOKEN not in opened.headers["set-cookie"]
        assert stranger.get("/v1/review/answers").status_code == 200


def test_named_hosts_and_origins_are_let_in(strict):
    headers = {"Host": "lab.test", "Origin": "http://localhost:3000"}
    reply = strict.post("/v1/analyze", data={"text": TORN}, headers=headers)
    assert reply.status_code == 200
    assert reply.headers["access-control-allow-origin"] == "http://localhost:3000"


def test_too_large(client, strict):
    assert strict.post("/v1/analyze", files={"file": ("a.wav", bytes(10**7))}).status_code == 413
    opening = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    unmeasured = iter([opening, *[bytes(10**5)] * 20])
    assert strict.post("/v1/analyze", content=unmeasured, headers=headers).status_code == 413
    for text in ("word " * 205_000, "word " * 300_000):
        assert client.post("/v1/analyze", files={"text": (None, text)}).status_code == 413
        assert client.post("/v1/analyze", data={"text": text}).status_code == 413


def test_too_long_even_when_the_file_states_no_length(strict, tmp_path):
    unstated = sample_video(tmp_path / "a.webm", "-vn", "-live", "1")
    for files in (SAMPLE, {"file": ("a.webm", unstated.read_bytes())}):
        reply = strict.post("/v1/analyze", files=files)
        assert (reply.status_code, "0.1 minutes" in reply.text) == (413, True)


def test_a_stalled_upload_gives_up_its_place(strict):
    with socket.create_connection(("127.0.0.1", strict.base_url.port), 30) as stalled:
        stalled.sendall(
            f"POST /v1/analyze HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 99\r\n\r\n".encode()
        )
        assert b" 408 " in stalled.recv(99)


def test_a_full_queue_refuses_while_the_server_stays_responsive(strict, monkeypatch):
    with ThreadPoolExecutor(2) as pool, held(monkeypatch) as (added, _):
        waiting = [pool.submit(strict.post, "/v1/analyze", data={"text": TORN}) for _ in range(2)]
        assert all(added.acquire(timeout=60) for _ in waiting)
        refused, health = strict.post("/v1/analyze", data={"text": TORN}), strict.get("/healthz")
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [health.status_code, *(one.result().status_code for one in waiting)] == [200] * 3
    assert strict.post("/v1/analyze", data={"text": TORN}).status_code == 200


def test_a_port_in_use_is_explained(client):
    with pytest.raises(InputError, match="another --port"):
        bind(Settings(port=client.base_url.port))


def test_the_command_logs_no_words_and_leaves_no_files(tmp_path):
    left = tmp_path / "demur-uploads-of-a-killed-server"
    left.mkdir()
    (left / "in-use.lock").touch()
    with serve_command("--store", tmp_path / "store", TMPDIR=str(tmp_path)) as server:
        assert "http://127.0.0.1:" in server.said
        assert server.client.post("/v1/analyze", data={"text": TORN}).status_code == 200
        assert server.client.post("/v1/analyze", files={"file": ("a.json", TORN)}).is_error
        server.process.terminate()
        assert (server.process.stdout.read(), server.process.wait()) == ("", 0)
    assert not [*tmp_path.glob("demur-*"), *tmp_path.glob("store")]


def test_half_an_emoji_and_times_that_are_no_numbers(client):
    half = b'{"text": "I should stop \\ud83d but maybe not yet."}'
    assert client.post("/v1/analyze", files={"file": ("a.json", half)}).json()["status"] == "ok"
    untimed = b'{"segments": [{"start": NaN, "end": 4, "text": "I should stop."}]}'
    reply = client.post("/v1/analyze", files={"file": ("a.json", untimed)})
    assert (reply.status_code, "not a number" in reply.json()["reason"]) == (422, True)


@pytest.mark.parametrize("route", ["/v1/analyze", "/v1/playable", "/v1/review/answers"])
def test_two_files_are_refused(client, route):
    reply = client.post(route, files=[("file", (f"{name}.txt", TORN)) for name in "ab"])
    assert (reply.status_code, '2 "file" fields' in reply.json()["reason"]) == (422, True)


def bundle(client, route, files, **about):
    sizes = [{"name": name, "size": len(content)} for name, content in files.items()]
    sent = {"about": json.dumps({"files": sizes} | about), "contents": b"".join(files.values())}
    return client.post(route, files={name: (name, content) for name, content in sent.items()})


def test_a_folder_is_paired_from_its_names_and_tables(client):
    talk = b"start,end,speaker,text\n0,2,Ana,How is it going?\n2,5,Kim,I should stop.\n"
    names = ["p10.mp4", "p2_1920x1080.mp4", "p2.transcript.vtt", "p2.txt", "what?.wav", "a.doc"]
    files = dict.fromkeys(names, b"") | {"p10.csv": talk, "ages.csv": b"id,age\np2,40\n"}
    listed = bundle(client, "/v1/list", {f"s/{name}": c for name, c in files.items()}).json()
    assert listed["answers"] == [
        {
            "id": "p2_1920x1080.mp4",
            "file": "s/p2_1920x1080.mp4",
            "transcript": "s/p2.transcript.vtt",
        },
        {"id": "p10.mp4", "file": "s/p10.mp4", "transcript": "s/p10.csv"},
        {"id": "what?.wav", "file": "s/what?.wav"},
    ]
    assert [one["name"] for one in listed["skipped"]] == ["s/a.doc", "s/p2.txt"]
    assert listed["tables"] == [{"name": "s/ages.csv", "named": False}]


def test_no_name_or_cell_reaches_another_file(client, tmp_path):
    (private := tmp_path / "my notes.txt").write_text(TORN)
    names = {str(tmp_path / "planted.txt"): b"x", "../../../planted.txt": b"x"}
    assert len(bundle(client, "/v1/list", names).json()["answers"]) == 2
    assert [*tmp_path.iterdir()] == [private]
    assert not (client.engine.scratch.parent / "planted.txt").exists()

    def rows(cells):
        files = {"m.csv": cells.encode()}
        return bundle(client, "/v1/list", files, table="m.csv").json()["answers"]

    (row,) = rows(f"media,transcript\n{demur.SAMPLE},{private}\n")
    assert ("did not come with" in row["problem"], "file" in row) == (True, False)
    # Nor does the reply tell whether a file exists.
    either = f"transcript\n{private}\nSome words\nMore words\n"
    there = rows(either)
    private.unlink()
    assert rows(either) == there


def test_an_export_reads_no_path_in_a_result_and_refuses_a_broken_one(client):
    result = sample_analysis().to_stored()
    assert result["media"] == str(demur.SAMPLE)
    answers = [{"id": "a", "result": result}, {"id": "a", "problem": "lost"}]
    reply = bundle(client, "/v1/export", {}, answers=answers)
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        assert not [name for name in archive.namelist() if name.endswith(".flac")]
        assert "a (2),,,error,lost" in archive.read("answers.csv").decode()
    for answer, reason in [
        ({"file": str(demur.SAMPLE), "result": result}, "not among the files"),
        ({"result": result | {"probability": "high"}}, "probability"),
    ]:
        reply = bundle(client, "/v1/export", {}, answers=[{"id": "a"} | answer])
        assert (reply.status_code, reason in reply.json()["reason"]) == (422, True)


def test_an_export_names_no_folder_of_the_server(client):
    answers = [{"id": "a", "result": sample_analysis().to_stored(), "file": "a.flac"}]
    reply = bundle(client, "/v1/export", {"a.flac": demur.SAMPLE.read_bytes()}, answers=answers)
    with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    assert not [name for name in files if bytes(client.engine.scratch) in files[name]]
    (elan,) = (name for name in files if name.endswith(".eaf"))
    assert f'RELATIVE_MEDIA_URL="./{Path(elan).stem}.'.encode() in files[elan]


@pytest.mark.parametrize(
    ("files", "about", "reason"),
    [
        ({"a": b"", "a/b.txt": b""}, {}, "two files are named"),
        ({"a/" * 30 + "b.txt": b""}, {}, "folders deep"),
        ({"a.csv": b""}, {"table": "b.csv"}, "not among the files"),
        ({"a.csv": b""}, {"table": "a.csv"}, "empty"),
        ({"a.xlsx": b"not a workbook"}, {"table": "a.xlsx"}, "a.xlsx"),
    ],
)
def test_a_bad_listing_is_explained(client, files, about, reason):
    reply = bundle(client, "/v1/list", files, **about)
    assert (reply.status_code, reason in reply.json()["reason"]) == (422, True)
    assert str(client.engine.scratch) not in reply.text


def test_a_reason_names_the_users_file_and_no_option(client):
    name = "面接" * 60 + ".wav"
    assert "面接面接.wav is empty" in client.post("/v1/analyze", files={"file": (name, b"")}).text
    talk, asked = f"Ana: How is it going?\nKim: {TORN}", {"speaker": "a; --speaker"}
    reason = client.post("/v1/analyze", files={"file": ("a.txt", talk)}, data=asked).json()[
        "reason"
    ]
    assert (reason.count("--speaker"), reason.endswith("). Choose a speaker")) == (1, True)
