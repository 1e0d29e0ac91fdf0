"""Live analysis. Sound is sent as fast as it is taken; the benchmark keeps to real time."""

import json
import wave

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import demur
from demur.server import live
from demur.server.live import LiveSession
from web_support import ffmpeg, live_url, pcm_of, real_data, serving

SECOND = 32_000
END = '{"type": "end"}'


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("live"), max_live=1, max_minutes=0.5) as client:
        yield client


def opened(client, query=""):
    return connect(live_url(client, query), proxy=None)


def last_word(socket) -> tuple[dict, int]:
    """The last message, and the code that the server closed with."""
    messages = []
    with pytest.raises(ConnectionClosed) as closed:
        while True:
            messages.append(json.loads(socket.recv(120)))
    return messages[-1], closed.value.rcvd.code


def test_updates_come_while_speaking_and_the_final_is_the_saved_recordings(client, tmp_path):
    sound, saved = pcm_of(demur.SAMPLE), tmp_path / "saved.wav"
    with wave.open(str(saved), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(sound)
    with opened(client, "question=4") as socket:
        assert json.loads(socket.recv()) == {"type": "ready"}
        cut = 4 * SECOND + 1  # in the middle of a sample
        socket.send(sound[:cut])
        first = json.loads(socket.recv(120))
        socket.send(sound[cut:])
        second = json.loads(socket.recv(120))
        socket.send(END)
        final, code = last_word(socket)
    assert (first["type"], first["transcript"]) == ("update", "I walk to work on most days.")
    assert second["probability"] > first["probability"]
    assert {"filler", "pause", "contrast"} <= {cue["kind"] for cue in second["cues"]}
    expected = demur.analyze(saved, question=4).to_dict()
    assert (final, code) == (expected | {"type": "final", "id": "live", "media": None}, 1000)
    assert [path.suffix for path in client.engine.scratch.rglob("*")] == [".lock"]


def test_a_browsers_rate_is_resampled(client, tmp_path):
    ffmpeg("-i", demur.SAMPLE, "-t", 4, "-ar", 44100, "-f", "s16le", tmp_path / "sound")
    with opened(client, "rate=44100") as socket:
        socket.send((tmp_path / "sound").read_bytes())
        socket.send(END)
        final, _ = last_word(socket)
    assert final["transcript"] == "I walk to work on most days."
    assert final["duration"] == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(("sent", "reason"), [("hello", "binary messages"), (END, "no sound")])
def test_a_misuse_is_explained(client, sent, reason):
    with opened(client) as socket:
        socket.send(sent)
        message, code = last_word(socket)
    assert (message["type"], code) == ("error", 1008)
    assert reason in message["reason"]


def test_limits_on_sessions_and_length(client):
    with opened(client) as socket:
        socket.recv()
        with opened(client) as another:
            assert last_word(another)[1] == 1013
        socket.send(bytes(31 * SECOND))
        final, code = last_word(socket)
    assert (final["type"], final["status"], code) == ("final", "abstained", 1009)
    assert final["warnings"] == ["stopped at the limit of 0.5 minutes"]


def updates_of(sound: bytes, step: int) -> list:
    session, found = LiveSession(demur.load(), 16000, None), []
    for at in range(0, len(sound), step):
        session.add(sound[at : at + step])
        found.append(session.update())
    return [update for update in found if update]


def test_later_parts_stay_on_the_sessions_clock(monkeypatch):
    monkeypatch.setattr(live, "PART_SECONDS", 10)
    sample = pcm_of(demur.SAMPLE)
    sound = sample[: 4 * SECOND] + bytes(20 * SECOND) + sample[4 * SECOND :] + bytes(2 * SECOND)
    last = updates_of(sound, 7 * SECOND)[-1]
    assert last.transcript.startswith("I walk to work on most days. Um")
    (contrast,) = (cue for cue in last.cues if cue.kind == "contrast")
    assert last.words[contrast.first_word].text.lower() == "but"
    assert contrast.start == pytest.approx(27.6, abs=0.3)
    assert [cue.kind for cue in last.cues].count("onset_latency") == 1


def test_unscripted_speech_is_followed():
    jiwer = pytest.importorskip("jiwer")
    path = real_data("speech/mfa_cold_corpus.wav")
    updates = updates_of(pcm_of(path) + bytes(SECOND), 3 * SECOND)
    heard = jiwer.RemovePunctuation()(updates[-1].transcript.lower())
    said = jiwer.RemovePunctuation()(path.with_suffix(".txt").read_text())
    assert len(updates) >= 4
    assert jiwer.wer(said, heard) < 0.3
