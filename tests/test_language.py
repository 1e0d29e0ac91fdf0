import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from demur.records import Answer
from demur.signals.measure import Signals
from demur.signals.weights import fetch
from demur.signals.word_vectors import load_word_encoder


def signals(text):
    return Signals(Answer("a", text=text), "unused")


@pytest.mark.parametrize(
    ("text", "kind", "found"),
    [
        ("It is kind of hard, I GUESS.", "hedge", ["kind of", "I GUESS"]),
        ("I dont, um, know.", "hedge", ["I dont, um, know"]),
        ("What kind of tea is that?", "hedge", []),
        ("I run, but it is dull.", "contrast", ["but"]),
        ("I eat nothing but butter.", "contrast", []),
        ("Um... uh-huh, I went to the ER, erm, twice.", "filler", ["Um", "erm"]),
        ("I was, I was very very late.", "repetition", ["I was, I was"]),
        ("Two, I mean three, is the sm-- least.", "self_correction", ["I mean", "sm--"]),
        ("I want to quit but I can't stop.", "want_resist", ["want to quit but I can't stop"]),
        ("I don't really want to go.", "want_resist", []),
        (
            "I love the wine but I hate the mornings.",
            "mixed_feeling",
            ["I love the wine but I hate the mornings"],
        ),
        ("I love the tea but I adore the coffee.", "mixed_feeling", []),
    ],
)
def test_cues(text, kind, found):
    assert [cue.text for cue in signals(text).cues if cue.kind == kind] == found


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Je voudrais arrêter de fumer, mais c'est difficile.", "fr"),
        ("No estoy seguro, tal vez.", "es"),
        ("Ich weiß nicht, vielleicht morgen.", "de"),
        ("我不知道,也许吧", "zh"),
        ("Pizza, pasta, cappuccino every day.", "en"),
        ("Absolutely never.", "en"),
    ],
)
def test_language_of_text(text, language):
    assert signals(text).language == language


@given(
    st.lists(st.sampled_from(["um", "so.", "I", "go,", "well...no", "but", "x-ray!"]), max_size=120)
)
def test_passages_cover_every_token_once(words):
    wording = signals(" ".join(words)).wording
    covered = [token for start, stop in wording.passages for token in range(start, stop)]
    assert covered == list(range(len(wording.tokens)))


def test_converted_encoder_agrees_with_transformers():
    name, words = "FacebookAI/roberta-base", ["i", "might", "stop", "but", "not", "today"]
    folder = fetch(name, "text_encoder")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(
        " ".join(words), return_tensors="pt"
    )
    with torch.no_grad():
        output = transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True)
    expected, ours = (
        output.hidden_states[9][0, 1:-1].numpy(),
        load_word_encoder(name, 9, True, 1)(words),
    )
    expected, ours = expected - expected.mean(axis=0), ours - ours.mean(axis=0)
    assert np.corrcoef(expected.ravel(), ours.ravel())[0, 1] > 0.97


def test_no_word_is_cut_off_at_the_encoders_limit():
    vectors = load_word_encoder("FacebookAI/roberta-base", 9, True, 1)(
        ["antidisestablishment"] * 400
    )
    assert len(vectors) == 400
    assert np.abs(vectors).sum(axis=1).min() > 0
