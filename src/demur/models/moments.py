"""From a model's scores for stretches to the moments that a person should look at."""

from collections.abc import Sequence

import numpy as np

from demur.models.base import Features, ModelConfig, Prediction
from demur.records import Moment, Word

LONGEST_SECONDS, LONGEST_WORDS = 15.0, 60  # joined stretches stay short enough to check by eye


def find_moments(
    features: Features, prediction: Prediction, words: Sequence[Word], config: ModelConfig
) -> list[Moment]:
    """The stretches that reach the threshold, joined where they run on.

    Among an interview's many sentences, some just reach it by chance. So a model can ask more of
    every moment but the strongest, on which its verdict rests.
    """
    scores = prediction.stretches
    groups: list[list[int]] = []
    for index in _counted(features):
        if round(float(scores[index]), 4) < config.threshold:
            continue
        if groups and _continues(features, groups[-1], index):
            groups[-1].append(index)
        else:
            groups.append([index])
    found = [_moment(features, scores, group, words) for group in groups]
    strongest = max((moment.probability for moment in found), default=0)
    needed = min(strongest, config.details.get("further_moments", 0))
    return [moment for moment in found if moment.probability >= needed]


def score_curve(features: Features, prediction: Prediction, words: Sequence[Word]) -> list[Moment]:
    return [_moment(features, prediction.stretches, [at], words) for at in _counted(features)]


def _counted(features: Features) -> list[int]:
    stretches = np.arange(len(features.arrays["spans"]))
    return (stretches if features.ignored is None else stretches[~features.ignored]).tolist()


def _moment(
    features: Features, scores: np.ndarray, group: list[int], words: Sequence[Word]
) -> Moment:
    spans, ranges = features.arrays["spans"], features.arrays["words"]
    first, stop = int(ranges[group[0], 0]), int(ranges[group[-1], 1])
    start, end = (
        None if np.isnan(time) else round(float(time), 3)
        for time in (spans[group[0], 0], spans[group[-1], 1])
    )
    text = " ".join(word.text for word in words[first:stop])
    covered = (first, stop - 1) if text else (None, None)
    return Moment(start, end, round(float(scores[group].max()), 4), text, *covered)


def _continues(features: Features, group: list[int], index: int) -> bool:
    spans, words = features.arrays["spans"], features.arrays["words"]
    if "follows" in features.arrays:  # sentences
        adjoins = index == group[-1] + 1 and features.arrays["follows"][index]
        return bool(adjoins and words[index, 1] - words[group[0], 0] <= LONGEST_WORDS)
    if np.isnan(spans[index, 0]):  # untimed windows overlap in words, or hold only one or two
        shared = words[group[-1], 1] - words[index, 0]
        return bool(shared > 0 or (shared == 0 and words[index, 1] - words[index, 0] <= 2))
    overlap = spans[group[-1], 1] - spans[index, 0]
    length = spans[index, 1] - spans[group[0], 0]
    return bool(overlap > 0 or (overlap == 0 and length <= LONGEST_SECONDS))
