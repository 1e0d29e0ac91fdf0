"""The paper's 49 textual support features, for each window."""

from collections.abc import Sequence

import numpy as np
from scipy.special import entr, softmax

from demur.errors import ModelError
from demur.records import Word
from demur.signals.language import lexicon
from demur.signals.language.sentiment import sentiment
from demur.signals.language.tokens import Wording

SCALINGS = ("count", "per_word", "per_100_words")
INDICES = ("positive", "negative", "intensity", "polarisation", "kaplan", "griffin")
LEXICAL_NAMES = (
    *(f"vader_{name}" for name in INDICES),
    *(f"{name}_{scaling}" for name in ("desire", "resistance") for scaling in SCALINGS),
    *("desire_resistance_product", "desire_resistance_min"),
    *(f"contrast_{scaling}" for scaling in SCALINGS),
    *("polarity_shift", "polarity_flip"),
    *(f"{name}_{scaling}" for name in (*lexicon.HEDGES, "hedge_total") for scaling in SCALINGS),
)
EMOTION_NAMES = (
    *(f"emotion_{name}" for name in INDICES),
    *("emotion_entropy", "emotion_top_two_gap"),
    *("valence_std", "valence_range", "pole_conflict", "net_valence"),
)
POLES = ({"joy", "optimism"}, {"anger", "sadness"})
# TweetEval's order, for a classifier whose config does not name its labels.
UNNAMED_LABELS = ("anger", "joy", "optimism", "sadness")
HAPPY_AND_ANGRY = ("I am so happy today!", "I am so angry with you!")


def ambivalence(positive: float, negative: float) -> list[float]:
    intensity, polarisation = (positive + negative) / 2, abs(positive - negative)
    kaplan, griffin = min(positive, negative), intensity - polarisation
    return [positive, negative, intensity, polarisation, kaplan, griffin]


def _scaled(count: int, wording: Wording) -> list[float]:
    rate = count / max(1, len(wording.tokens))
    return [count, rate, 100 * rate]


def lexical_features(whole: Wording, windows: Sequence[Sequence[Word]]) -> np.ndarray:
    feeling = sentiment(whole.tokens)
    desire, resistance = (_scaled(len(whole.markers[n]), whole) for n in ("desire", "resistance"))
    shared = [
        *ambivalence(feeling.positive, feeling.negative),
        *desire,
        *resistance,
        desire[1] * resistance[1],
        min(desire[1], resistance[1]),
    ]
    local = {words: _local(Wording(words)) for words in set(map(tuple, windows))}
    return np.array([shared + local[tuple(words)] for words in windows], np.float32)


def _local(wording: Wording) -> list[float]:
    half = len(wording.tokens) // 2
    early, late = sentiment(wording.tokens[:half]).net, sentiment(wording.tokens[half:]).net
    hedges = [len(wording.markers[family]) for family in lexicon.HEDGES]
    return [
        *_scaled(len(wording.markers["contrast"]), wording),
        abs(late - early),
        float(early * late < 0),
        *(value for count in (*hedges, sum(hedges)) for value in _scaled(count, wording)),
    ]


def emotion_poles(labels: Sequence[str]) -> np.ndarray:
    """Which of a classifier's labels are positive (first column) and negative (second)."""
    names = [label.casefold() for label in labels]
    if names == [f"label_{index}" for index in range(len(UNNAMED_LABELS))]:
        names = list(UNNAMED_LABELS)
    poles = np.array([[name in pole for pole in POLES] for name in names], float)
    if not poles.any(axis=0).all():
        raise ModelError(
            f"the emotion_model's labels ({', '.join(labels)}) must include joy or optimism, and "
            "anger or sadness; name them in order with --set emotion_labels=..."
        )
    return poles


def valences(logits: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Positive less negative, for each row."""
    return softmax(logits, axis=1) @ emotion_poles(labels) @ [1, -1]  # type: ignore[no-any-return]


def emotion_features(logits: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """The answer's distribution is the mean of its windows'. Windows without words are NaN."""
    probabilities = softmax(logits, axis=1)
    spoken = np.isfinite(logits[:, 0])
    if not spoken.any():
        return np.full((len(logits), len(EMOTION_NAMES)), np.nan, np.float32)
    positive, negative = (probabilities[spoken] @ emotion_poles(labels)).T
    valence = positive - negative
    ranked = np.sort(probabilities, axis=1)
    columns = np.broadcast_arrays(
        *ambivalence(positive.mean(), negative.mean()),
        entr(probabilities).sum(axis=1),
        ranked[:, -1] - ranked[:, -2],
        valence.std(),
        np.ptp(valence),
        min(positive.max(), negative.max()),
        valence.mean(),
    )
    return np.column_stack(columns).astype(np.float32)
