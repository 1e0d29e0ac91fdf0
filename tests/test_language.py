import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from demur.records import Answer
from demur.signals import measures
from demur.signals.language.context import STRETCH_WORDS, stretches
from demur.signals.language.embeddings import load_word_encoder
from demur.signals.language.sentences import sentences
from demur.signals.loading import load
from demur.signals.pretrained.hub import fetch


def clip(text, language=None):
    return load(Answer("a", text=text, language=language), "unused")[0]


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
    assert [cue.text for cue in measures.cues(clip(text)) if cue.kind == kind] == found


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Je voudrais arrêter de fumer, mais c'est difficile.", "fr"),
        ("No estoy seguro, tal vez.", "es"),
        ("Ich weiß nicht, vielleicht morgen.", "de"),
        ("我不知道,也许吧", "zh"),
        ("Pizza, pasta, cappuccino every day.", "en"),
        ("Absolutely never.", "en"),
        ("No concerns", "en"),
        ("Torn", "en"),
        ("Sad", "en"),
        ("skip", "en"),
        ("no", "en"),
        ("dunno, realy", "en"),
        ("50/50", "en"),
        ("Tal vez", "es"),
        ("keine Ahnung", "de"),
        ("Oui", "fr"),
    ],
)
def test_language_of_text(text, language):
    assert measures.language(clip(text)) == language


@given(
    st.lists(st.sampled_from(["um", "so.", "I", "go,", "well...no", "but", "x-ray!"]), max_size=120)
)
def test_passages_cover_every_token_once(words):
    wording = measures.wording(clip(" ".join(words)))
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
        load_word_encoder(name, 9, True, None)(words),
    )
    expected, ours = expected - expected.mean(axis=0), ours - ours.mean(axis=0)
    assert np.corrcoef(expected.ravel(), ours.ravel())[0, 1] > 0.97


def test_no_word_is_cut_off_at_the_encoders_limit():
    vectors = load_word_encoder("FacebookAI/roberta-base", 9, True, None)(
        ["antidisestablishment"] * 400
    )
    assert len(vectors) == 400
    assert np.abs(vectors).sum(axis=1).min() > 0


@pytest.mark.parametrize("stated", ["en", "EN", "en-GB", "en_us", "eng", "English", "english (UK)"])
def test_a_stated_language_is_not_detected(stated):
    assert measures.language(clip("Tal vez", stated)) == "en"


def test_sentences():
    text = "Mm-hmm. Um, Dr. Ola said so. No. Well... maybe I will... Then we left. Uh-huh."
    wording = measures.wording(clip(text))
    found = [" ".join(w.text for w in wording.words[a:b]) for a, b in sentences(wording, set())]
    assert found == ["Um, Dr. Ola said so.", "No.", "Well... maybe I will...", "Then we left."]


@given(st.lists(st.sampled_from(["um", "so.", "I", "go,", "mm-hmm", "but", "x"]), max_size=200))
def test_every_word_that_says_something_is_in_one_short_sentence(words):
    wording = measures.wording(clip(" ".join(words)))
    found = sentences(wording, {7})
    covered = [word for first, stop in found for word in range(first, stop)]
    assert len(set(covered)) == len(covered)
    assert {wording.word_of_token[token] for token in wording.said} <= set(covered)
    assert all(stop - first <= 60 and not first < 7 < stop for first, stop in found)


def test_words_added_in_front_leave_the_later_stretches_as_they_were():
    tokens = [str(word) for word in np.random.default_rng(0).integers(500, size=3000)]
    before = stretches(tokens)
    after = {(first - 30, stop - 30) for first, stop in stretches(["more"] * 30 + tokens)}
    assert set(before[5:]) <= after
    assert all(STRETCH_WORDS[0] <= stop - first <= STRETCH_WORDS[1] for first, stop in before[:-1])
