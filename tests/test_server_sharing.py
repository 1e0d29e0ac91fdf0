"""Requests share parcels, and live sessions share workers with uploads."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident

import pytest
from websockets.sync.client import connect

import demur
from demur.compute.hardware import MAX_WORKERS, workers_for
from demur.server.engine import SHORT_CHARACTERS
from demur.server.queues import ALONE, ClientLeftError, ParcelQueue
from demur.signals.language.embeddings import WordEncoder
from web_support import SURE, TORN, held, live_url, sample_analysis, serving

SAMPLE = {"file": ("answer.flac", demur.SAMPLE.read_bytes())}
TEXT_LANES = workers_for(MAX_WORKERS)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("sharing")) as client:
        yield client


def through_a_queue(rooms, lanes=1, left=(), cancelled=()):
    """Invert each number: the outcomes, and the parcels that were run."""
    parcels = []

    async def invert(parcel):
        parcels.append(parcel)
        for number in cancelled:
            results[number].cancel()
        return [1 / number for number in parcel]

    async def everything():
        queue = ParcelQueue(invert, lanes)
        for number, room in rooms.items():
            results[number] = queue.add(number, room, lambda n=number: asyncio.sleep(0, n in left))
        return await asyncio.gather(*results.values(), return_exceptions=True)

    results = {}
    outcomes = asyncio.run(everything())
    return [one if isinstance(one, float) else type(one) for one in outcomes], parcels


def test_parcels_are_filled_in_order_and_spread_over_the_free_lanes():
    rooms = {1: 0.5, 2: 0.5, 3: 0.5, 4: ALONE, 5: 9, 6: 0.1}
    assert through_a_queue(rooms)[1] == [[1, 2], [3], [4], [5], [6]]
    assert through_a_queue(dict.fromkeys(rooms, 0.1), lanes=2)[1] == [[1, 2, 3], [4, 5, 6]]


def test_one_that_fails_leaves_or_is_cancelled_harms_no_other():
    rooms = dict.fromkeys([1, 0, 2, 4], 0.1)
    outcomes, parcels = through_a_queue(rooms, left=[2])
    assert outcomes == [1, ZeroDivisionError, ClientLeftError, 0.25]
    assert not any(2 in parcel for parcel in parcels)
    assert through_a_queue({1: 0.1, 2: 0.1}, cancelled=[1])[0] == [asyncio.CancelledError, 0.5]


def one_after_another(client, monkeypatch, requests):
    """Each is queued before the next is sent, and none ends before the last is queued."""
    with ThreadPoolExecutor(len(requests)) as pool, held(monkeypatch) as (added, parcels):
        replies = []
        for request in requests:
            replies.append(pool.submit(client.post, "/v1/analyze", **request))
            assert added.acquire(timeout=60)
    return [reply.result().json() for reply in replies], parcels


def test_waiting_texts_share_a_parcel_and_get_the_results_that_they_would_alone(
    client, monkeypatch
):
    forms = [{"text": text} for text in [TORN, SURE] * 2 * TEXT_LANES]
    forms += [{"text": TORN, "language": "no such"}, {"text": "Um " * SHORT_CHARACTERS}]
    alone = [client.post("/v1/analyze", data=form).json() for form in forms]
    results, parcels = one_after_another(client, monkeypatch, [{"data": form} for form in forms])
    assert results == alone
    assert [result["status"] for result in results[-3:-1]] == ["ok", "error"]
    assert max(map(len, parcels)) > 1
    assert len(parcels[TEXT_LANES]) == 1  # the long one, while the short ones' lanes are taken


def test_a_long_text_uses_the_free_lanes_and_scores_as_in_python(client, monkeypatch):
    text, threads, states = f"{TORN} {SURE} " * 30, set(), WordEncoder._states
    assert len(text) > SHORT_CHARACTERS
    expected = demur.analyze(text=text).to_dict()["curve"]
    monkeypatch.setattr(
        WordEncoder, "_states", lambda *given: threads.add(get_ident()) or states(*given)
    )
    assert client.post("/v1/analyze", data={"text": text}).json()["curve"] == expected
    assert len(threads) >= TEXT_LANES


def test_a_list_of_texts_gets_the_results_that_they_would_alone(client):
    texts, asked = [TORN, SURE, "Um", TORN], {"question": "bah:4"}
    reply = client.post("/v1/analyze/texts", json={"texts": [*texts, ""]} | asked)
    *results, empty = reply.json()
    assert results == [
        client.post("/v1/analyze", data={"text": text, "id": number} | asked).json()
        for number, text in enumerate(texts, 1)
    ]
    assert (empty["status"], empty["reason"]) == ("abstained", "no answer")
    assert client.post("/v1/analyze/texts", json={"texts": []}).json() == []


@pytest.mark.parametrize(
    "body",
    [
        {"texts": TORN},
        {"texts": ["a"] * 1001},
        {"texts": ["half an emoji \ud83d"]},
        {"texts": [TORN], "speaker": "all"},
    ],
)
def test_a_bad_list_of_texts_is_refused(client, body):
    headers = {"Content-Type": "application/json"}
    reply = client.post("/v1/analyze/texts", content=json.dumps(body), headers=headers)
    assert (reply.status_code, reply.json()["status"]) == (422, "error")


def test_waiting_recordings_share_a_parcel(client, monkeypatch):
    results, parcels = one_after_another(client, monkeypatch, [{"files": SAMPLE}] * 4)
    assert results == [sample_analysis().to_dict() | {"id": "answer.flac", "media": None}] * 4
    assert list(map(len, parcels)) == [1, 1, 2]


def test_uploads_leave_a_worker_to_live_sessions(client, monkeypatch):
    with connect(live_url(client), proxy=None) as socket:
        assert json.loads(socket.recv()) == {"type": "ready"}
        _, parcels = one_after_another(client, monkeypatch, [{"files": SAMPLE}] * 3)
        socket.send('{"type": "end"}')
        assert "no sound" in socket.recv(60)
    assert list(map(len, parcels)) == [1, 2]
    _, parcels = one_after_another(client, monkeypatch, [{"files": SAMPLE}] * 3)
    assert list(map(len, parcels)) == [1, 1, 1]
