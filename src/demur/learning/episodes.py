"""Labels for windows, from the episodes that were coded in time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demur.learning.examples import Example, labels_of
from demur.learning.scoring import inside

POINTS_IN_A_WINDOW = 10
FEWEST_CODED = 3  # positive answers, to choose anything by


@dataclass(frozen=True)
class Episodes:
    """Every negative answer is coded in time, by having no episode, but often few positive ones.

    Counted in full, the negatives would teach "never". So each is weighted by the
    share of the positives that are coded.
    """

    shares: list[np.ndarray]  # of each window that is in an episode; NaN if it is not coded
    weights: np.ndarray  # for each answer
    coded_positives: int

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Episodes:
        shares, positive = [_shares(example) for example in examples], labels_of(examples) == 1
        coded = np.array([(share > 0).any() for share in shares], bool)
        weights = np.where(positive, coded, coded.sum() / max(1, positive.sum()))
        return cls(shares, weights, int(coded.sum()))

    def drawn(self, random: np.random.Generator) -> list[np.ndarray]:
        """For one epoch: each answer's shares with its weight as the chance, and otherwise NaN."""
        kept = random.random(len(self.weights)) < self.weights
        return [s if keep else s * np.nan for s, keep in zip(self.shares, kept, strict=True)]

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The label and the weight of every window, end to end.

        Episodes may be shorter than a window, so a label goes by the answer's fullest one.
        """
        labels = np.concatenate([(share > 0) & (share >= share.max() / 2) for share in self.shares])
        return labels.astype(int), np.repeat(self.weights, list(map(len, self.shares)))


def _shares(example: Example) -> np.ndarray:
    spans = example.features.arrays["spans"]
    if example.answer.label == 0:
        return np.zeros(len(spans))
    if not example.answer.segments or np.isnan(spans).any():
        return np.full(len(spans), np.nan)
    steps = (np.arange(POINTS_IN_A_WINDOW) + 0.5) / POINTS_IN_A_WINDOW
    points = spans[:, :1] + np.diff(spans) * steps
    return inside(points.ravel(), example.answer.segments).reshape(points.shape).mean(axis=1)
