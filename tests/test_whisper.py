"""Demur's own Whisper graphs, against transformers and faster-whisper."""

import numpy as np
import pytest
import torch
import transformers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.vad import get_vad_model
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from transformers.models.whisper.generation_whisper import _dynamic_time_warping

import demur
from demur.compute import sessions
from demur.signals.asr import network
from demur.signals.asr.mel import log_mel
from demur.signals.asr.timing import warp
from demur.signals.asr.vocabulary import Vocabulary
from demur.signals.asr.whisper import Whisper
from demur.signals.pretrained.hub import fetch, whisper_folder
from demur.signals.voice.detector import speech_chances
from speech_quality import decode_audio

WHISPER = "openai/whisper-base"
SAMPLES = decode_audio(demur.SAMPLE)
OPENING = SAMPLES[: 4 * 16_000]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(fetch(WHISPER, "transcriber"))


@pytest.fixture(scope="module")
def reference(tokenizer):
    """Tokens, and transformers' log probabilities after each, given all 30 s."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(fetch(WHISPER, ""))
    text = tokenizer.encode(" I walk to work on most days.", add_special_tokens=False)
    tokens = [*Vocabulary(whisper_folder(WHISPER)).prompt("en", False), *text]
    with torch.inference_mode():
        mel = torch.tensor(log_mel(OPENING, 80, 3000))[None]
        logits = model(mel, decoder_input_ids=torch.tensor([tokens])).logits[0]
    return tokens, logits[3:].log_softmax(-1).numpy()


def in_format(number_format, monkeypatch):
    monkeypatch.setattr(sessions, "_usable", lambda _: sessions.Device("cpu", 0, number_format))
    return whisper_folder(WHISPER)


def forced(net, sounds, tokens):
    decoding = network.Decoding(net, list(map(net.encode, sounds)), tokens[:3], len(tokens))
    return np.array([log_softmax(decoding.step([new] * len(sounds))[0][0]) for new in tokens[3:]])


@pytest.mark.parametrize(
    ("number_format", "shortcuts", "most"),
    [("float32", False, 1e-4), ("float32", True, 0.01), ("int8", True, 0.03)],
)
def test_the_graphs_agree_with_transformers(number_format, shortcuts, most, reference, monkeypatch):
    tokens, expected = reference
    if not shortcuts:
        monkeypatch.setattr(network, "SILENCE_STRIDE", 1)
        monkeypatch.setattr(network, "APART", 1)
    sound = OPENING if shortcuts else np.pad(OPENING, (0, 480_000 - len(OPENING)))
    found = forced(network.Network(in_format(number_format, monkeypatch), 2), [sound], tokens)
    assert abs((np.exp(expected) * (expected - found)).sum(axis=1).mean()) < most


def test_neither_other_windows_nor_threads_change_a_bit(reference):
    one, two = (network.Network(whisper_folder(WHISPER), threads) for threads in (1, 2))
    alone = forced(one, [OPENING], reference[0])
    assert np.array_equal(alone, forced(two, [OPENING, SAMPLES, SAMPLES[:999]], reference[0]))


def test_the_gpus_graphs_give_the_same_words(monkeypatch):
    """As far as a processor can run them."""
    found = []
    for number_format in ("int8", "float16"):
        whisper = Whisper(in_format(number_format, monkeypatch), 2)
        heard = whisper.hear([SAMPLES[: 7 * 16_000], OPENING])
        assert whisper.languages(heard) == ["en", "en"]
        found.append(whisper.words(heard)[1])
    assert [[word.text for word in words[-2:]] for words in found] == [["most", "days."]] * 2
    assert [w.end for w in found[0]] == pytest.approx([w.end for w in found[1]], abs=0.2)


@given(st.integers(0, 30 * 16_000))
def test_the_steps_hold_all_the_sound_and_stand_for_a_whole_window(samples):
    steps, counts = network.sampled_steps(samples)
    heard = -(-samples // network.STEP_SAMPLES)
    assert steps[:heard].tolist() == list(range(heard))
    assert (counts.sum(), steps[-1], np.diff(steps).min(), len(steps) % 2) == (1500, 1499, 1, 0)


def test_each_step_knows_the_row_that_it_was_merged_into():
    net = network.Network(whisper_folder(WHISPER), 2)
    heard, (_, counts) = net.encode(SAMPLES), network.sampled_steps(len(SAMPLES))
    merged = np.exp(heard.parts["counts"].ravel())
    assert len(merged) < 0.75 * len(counts)
    assert np.bincount(heard.rows, counts) == pytest.approx(merged, rel=1e-4)


@pytest.mark.parametrize("bands", [80, 128])
def test_the_spectrogram_is_faster_whispers(bands):
    padded = np.pad(SAMPLES, (0, 480_000 - len(SAMPLES)))
    expected = FeatureExtractor(feature_size=bands)(padded)[:, :3000]
    np.testing.assert_allclose(log_mel(SAMPLES, bands, 3000), expected, atol=1e-3)


def test_the_voice_detector_is_faster_whispers():
    expected = get_vad_model()(np.pad(SAMPLES, (0, -len(SAMPLES) % 512))).ravel()
    np.testing.assert_allclose(speech_chances(SAMPLES)[:-1], expected[:-1], atol=1e-5)


@given(st.integers(1, 12), st.integers(1, 30), st.integers(0, 1000))
def test_warping_takes_the_path_of_transformers(rows, columns, seed):
    costs = np.random.default_rng(seed).normal(size=(rows, columns))
    row_at, column_at = _dynamic_time_warping(costs)
    assert warp(costs).tolist() == column_at[np.searchsorted(row_at, range(rows))].tolist()


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        (' Uh-huh, it\'s 3.5 - "roughly".', "en", ["Uh-huh,", "it's", "3.5 -", '"roughly".']),
        ("... naïveté", "en", ["naïveté"]),
        (" Здравствуйте, господа", "ru", ["Здравствуйте,", "господа"]),
        ("犹豫。", "zh", ["犹", "豫。"]),
    ],
)
def test_tokens_are_gathered_into_words(text, language, words, tokenizer):
    tokens = tokenizer.encode(text, add_special_tokens=False)
    found = Vocabulary(whisper_folder(WHISPER)).words(tokens, language)
    assert ([word for word, *_ in found], found[-1][2]) == (words, len(tokens))
