"""VADER's positive, negative and net scores for plain words."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

LONGEST = 400  # VADER's time grows with the square of the length


class Sentiment(NamedTuple):
    positive: float
    negative: float
    net: float


@cache
def _analyser() -> SentimentIntensityAnalyzer:
    return SentimentIntensityAnalyzer()


def sentiment(tokens: Sequence[str]) -> Sentiment:
    totals = [0.0, 0.0, 0.0]
    for start in range(0, len(tokens), LONGEST):
        part = tokens[start : start + LONGEST]
        scores = _analyser().polarity_scores(" ".join(part))
        for index, name in enumerate(("pos", "neg", "compound")):
            totals[index] += scores[name] * len(part) / len(tokens)
    return Sentiment(*totals)
