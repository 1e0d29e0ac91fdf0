from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import demur
import voice_dialogues as made
from demur.compute.sessions import open_session
from demur.errors import InputError, ModelError
from demur.inputs.participant import pick_participant
from demur.inputs.recording import RATE
from demur.inputs.rttm import read_rttm
from demur.inputs.turns import Turn
from demur.inputs.voices import Voices, voice_numbers
from demur.records import Word
from demur.signals.speakers import download, find_voices
from demur.signals.speakers.segmentation import FILE, MODEL
from speakers import voices_of, words_right
from speech_quality import decode_audio

TWO = Path(__file__).parent / "data/two-voices.flac"
TURNS = {"Dana": [(0, 5.05), (10.37, 15.01)], "Sam": [(5.73, 9.69), (15.69, 19.78)]}


@pytest.fixture(scope="module")
def two():
    return made.Scene("two", made.sound(TWO))


def test_two_voices_are_found_in_their_turns(two):
    voices = voices_of(two)
    assert [one.number for one in voices.speakers] == [1, 2]
    assert not voices.bystanders
    for speaker, turns in zip(voices.speakers, TURNS.values(), strict=True):
        assert speaker.seconds > 7
        for start, end in speaker.spans:
            assert any(first - 0.2 < start and end < last + 0.2 for first, last in turns)


def test_threads_do_not_change_the_result(two):
    recording = two.recording()
    speech = np.ones(recording.samples // 160, bool)
    assert find_voices(recording, speech, threads=2) == find_voices(recording, speech)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_stated_number_of_speakers_is_kept(two, count):
    assert len(voices_of(two, count).speakers) == count


def test_an_impossible_number_of_speakers_is_refused(two):
    with pytest.raises(InputError, match="from 1 to"):
        voices_of(two, 0)


@pytest.mark.parametrize("change", [made.with_music, made.with_noise, made.with_loudness_change])
def test_one_voice_is_not_split(change):
    assert len(voices_of(change(made.Scene("one", made.sound(demur.SAMPLE)))).everyone) == 1


def test_a_few_seconds_of_someone_else_are_a_bystander(two):
    dana = [two.samples[round(start * RATE) : round(end * RATE)] for start, end in TURNS["Dana"]]
    sam = two.samples[round(5.5 * RATE) : round(8.2 * RATE)]
    voices = voices_of(made.Scene("aside", np.concatenate([*dana, sam, *dana])))
    assert (len(voices.speakers), len(voices.bystanders)) == (1, 1)
    assert np.ravel(voices.others(1))[[0, -1]] == pytest.approx((9.9, 12.4), abs=0.3)


@pytest.mark.parametrize("count", [None, 2])
def test_sound_without_talk_has_at_most_one_voice(count):
    recording = made.Scene("silence", np.zeros(3 * RATE)).recording()
    assert find_voices(recording, np.zeros(300, bool), count) == Voices()
    assert len(find_voices(recording, np.ones(300, bool), count).everyone) == 1


def test_real_voices_are_told_apart(real_data):
    scene = made.interview(
        {name: made.real_voice(real_data, name) for name in ("mfa", "FEE078")}, 7
    )
    assert words_right(scene, voices_of(scene)) > 0.95


def test_a_model_that_cannot_be_had_is_a_clear_error(two, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise FileNotFoundError("no network")

    monkeypatch.setenv("DEMUR_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(ModelError, match=r"no network.*demur download"):
        download()
    monkeypatch.setenv("DEMUR_SPEAKER_MODEL", str(TWO))
    with pytest.raises(ModelError, match="cannot be opened"):
        voices_of(two)


def test_rounding_the_network_to_int8_changes_little():
    samples = decode_audio(TWO)[None, None, : 10 * RATE]
    exact, rounded = (
        np.exp(open_session(path).run(None, {"input_values": samples})[0])
        for path in (hf_hub_download(MODEL, FILE), download())
    )
    assert 0 < np.abs(exact - rounded).mean() < 0.002
    assert np.mean(exact.argmax(-1) == rounded.argmax(-1)) > 0.99


def test_speakers_are_numbered_by_first_appearance_and_bystanders_last():
    voices = Voices.of({"b": [(9, 30), (29, 40)], "x": [(0, 1)], "a": [(1, 10)]}, named=True)
    assert [(one.number, one.name) for one in voices.everyone] == [(1, "a"), (2, "b"), (3, "x")]
    assert len(voices.speakers) == 2
    assert voices.overlaps == ((9, 10),)
    assert voices.others(2) == ((0, 10),)


def test_words_at_the_edge_of_a_turn_stay_with_their_phrase():
    voices = Voices.of({"a": [(0, 5), (9, 14)], "b": [(5.4, 9.6)]})
    said = [
        *(("And", 4, 4.5, 1), ("you?", 4.5, 4.8, 1)),
        *(("Well,", 4.8, 5.5, 2), ("I", 5.5, 6, 2), ("try", None, None, 2), ("to", 8.5, 9.2, 2)),
        *(("stop.", 9.2, 9.7, 2), ("Good", 9.7, 10.5, 1), ("then.", 20, 20, 1)),
    ]
    assert voice_numbers([Word(*one[:3]) for one in said], voices) == [one[3] for one in said]


def test_a_one_word_turn_keeps_its_voice():
    voices = Voices.of({"a": [(0, 5), (5.6, 9)], "b": [(5.1, 5.5), (10, 20)]})
    words = [Word("so", 4, 5), Word("Yeah.", 5.1, 5.5), Word("then", 5.6, 6)]
    assert voice_numbers(words, voices) == [1, 2, 1]


def rttm(tmp_path, *lines):
    path = tmp_path / "talk.rttm"
    path.write_text("\r\n".join(lines), "utf-8-sig")
    return path


def test_rttm_as_tools_write_it(tmp_path):
    path = rttm(
        tmp_path,
        ";; a comment",
        "SPKR-INFO my talk 1 <NA> <NA> <NA> unknown Sam <NA> <NA>",
        "SPEAKER my talk 1 6 4 <NA> <NA> Sam Lee <NA> <NA>",
        "SPEAKER\tmy talk\t1\t5e-01\t5.0\t<NA>\t<NA>\tDana\t0.9",
        "SPEAKER other 1 0 9 <NA> <NA> Kim <NA> <NA>",
    )
    voices = read_rttm(path, Path("my talk.wav"))
    assert voices == Voices.of({"Dana": [(0.5, 5.5)], "Sam Lee": [(6, 10)]}, named=True)
    with pytest.raises(InputError, match="covers 2 recordings"):
        read_rttm(path, Path("third.wav"))


@pytest.mark.parametrize("times", ["nan 1", "1 -1", "0:05 1", "1"])
def test_a_bad_rttm_line_is_named(tmp_path, times):
    with pytest.raises(InputError, match=r"line 2 of talk\.rttm"):
        read_rttm(rttm(tmp_path, ";;", f"SPEAKER t 1 {times} <NA> <NA> A <NA> <NA>"))


ASKS = "I guess it might be hard in winter, but perhaps you manage? How is it for you?"
TELLS = "Yes. I ride all year and I will keep doing it. I love it."


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        ({"Robin": ASKS, "Kim": TELLS}, "Kim"),
        ({"1": "and how do you get to your work", "2": "i take my bike i love it"}, "2"),
        ({"Robin": ASKS, "Kim": TELLS, "Lee": "And what do you do when it rains?"}, "Kim"),
        ({"Robin": ASKS, "Kim": TELLS, "Lee": "I walk, and I love my walk."}, None),
        ({"Robin": TELLS, "Kim": TELLS}, None),
        ({"Robin": "Hello.", "Kim": "Good morning."}, None),
        ({"Kim": TELLS}, "Kim"),
        ({}, None),
        ({"Robin": ASKS, None: TELLS}, None),
        ({"Interviewer": TELLS, "Ana": ASKS}, "Ana"),
        ({"Ana": TELLS, "Patient_03": ASKS}, "Patient_03"),
        ({"I": TELLS, "P12": ASKS}, "P12"),
        ({"Interviewer": "Well?", "Doctor": "Yes."}, "Doctor"),
        ({"Doctor Lee": TELLS, "Robin": ASKS}, None),
        ({"Doctor": "Well?", "Ana": "Fine."}, "Ana"),
        ({"Moderator": ASKS, "Participant 1": TELLS, "Participant 2": "No."}, None),
        ({"Participant 1": ASKS, "Participant 2": TELLS}, "Participant 2"),
        ({"P": ASKS, "K": TELLS}, "K"),
    ],
)
def test_the_participant_is_picked_only_when_clear(said, expected):
    turns = [Turn(text, speaker=name) for name, text in said.items()]
    assert pick_participant(turns) == pick_participant(turns[::-1]) == expected
