"""Who speaks when in a recording, and so whose each timed word is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from demur.records import Span, Word

# A voice is a speaker, not a bystander, with this much talk or this share of all talk.
SPEAKER_SECONDS, SPEAKER_SHARE = 8.0, 0.2
BRIEF_SECONDS = 3.0  # too little to be a speaker, whatever the share
# What it costs to change voice between two words, in words given to the wrong voice.
CHANGE_IN_PHRASE = 0.55
TURN_PAUSE = 0.25
NEAR_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Speaker:
    number: int
    spans: tuple[Span, ...]  # in order, and apart; they may overlap another speaker's
    name: str | None = None

    @property
    def seconds(self) -> float:
        return _seconds(self.spans)


@dataclass(frozen=True, slots=True)
class Voices:
    """Speakers are numbered from 1 by first appearance, and bystanders after them."""

    speakers: tuple[Speaker, ...] = ()
    # People who are heard for a few seconds only.
    bystanders: tuple[Speaker, ...] = ()

    @classmethod
    def of(
        cls, spans: Mapping[str, Iterable[Span]], count: int | None = None, *, named: bool = False
    ) -> Voices:
        """From each voice's spans. With a `count`, so many of the longest are the speakers."""
        heard = {key: joined for key in spans if (joined := _union(spans[key]))}
        ranked = sorted(heard, key=lambda key: -_seconds(heard[key]))
        if count is None:
            total = sum(map(_seconds, heard.values()))
            count = max(1, sum(is_speaker(_seconds(own), total) for own in heard.values()))
        order = (
            key
            for keys in (ranked[:count], ranked[count:])
            for key in sorted(keys, key=heard.__getitem__)
        )
        everyone = tuple(
            Speaker(number, heard[key], key if named else None)
            for number, key in enumerate(order, 1)
        )
        return cls(everyone[:count], everyone[count:])

    @property
    def everyone(self) -> tuple[Speaker, ...]:
        return self.speakers + self.bystanders

    @property
    def overlaps(self) -> tuple[Span, ...]:
        """When two or more are talking at once."""
        shared, reach = [], 0.0
        for start, end in sorted(span for one in self.everyone for span in one.spans):
            shared.append((start, min(end, reach)))
            reach = max(reach, end)
        return _union(shared)

    def others(self, number: int) -> tuple[Span, ...]:
        """When anyone else is talking, alone or over this speaker: what to mask."""
        return _union(span for one in self.everyone if one.number != number for span in one.spans)


def is_speaker(seconds: float, total: float) -> bool:
    return seconds >= min(SPEAKER_SECONDS, max(BRIEF_SECONDS, SPEAKER_SHARE * total))


def voice_numbers(words: Sequence[Word], voices: Voices) -> list[int]:
    """The number of the voice that says each word.

    Word times are loose at the edges of turns, so a word that lies partly in two voices stays with
    its phrase. So does one in an overlap, in no voice at all, or without times.
    """
    if len(voices.everyone) < 2 or not words:
        return [1] * len(words)
    starts, ends = np.array([(word.start, word.end) for word in words], float).T
    fits = np.stack([_fit(starts, ends, one.spans) for one in voices.everyone], axis=1)
    fits = np.nan_to_num(fits / fits.max(axis=1, keepdims=True).clip(1e-9))
    paused = starts[1:] - ends[:-1] >= TURN_PAUSE
    ended = np.array(
        [word.text.rstrip("\"'\u201d\u2019)").endswith((*".?!\u2026",)) for word in words]
    )
    costs = np.where(paused | ended[:-1], 0.01, CHANGE_IN_PHRASE)
    return [voices.everyone[index].number for index in best_path(fits, costs)]


def best_path(scores: np.ndarray, change_costs: np.ndarray) -> np.ndarray:
    """A column for each row, for the highest total less the cost of each change (Viterbi)."""
    columns = np.arange(scores.shape[1])
    came_from = np.zeros(scores.shape, int)
    total = scores[0].astype(float)
    for row, cost in enumerate(change_costs, 1):
        changing = total.max() - cost
        came_from[row] = np.where(total >= changing, columns, total.argmax())
        total = np.maximum(total, changing) + scores[row]
    path = np.full(len(scores), total.argmax())
    for row in range(len(scores) - 1, 0, -1):
        path[row - 1] = came_from[row, path[row]]
    return path


def _fit(starts: np.ndarray, ends: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
    """Seconds of each word that the spans cover, and a little for what they cover near it."""
    edges = np.ravel(spans)
    talked = np.cumsum(np.diff(edges, prepend=0) * (np.arange(len(edges)) % 2))

    def covered(margin: float) -> np.ndarray:
        before, after = np.interp([starts - margin, ends + margin], edges, talked)
        return after - before  # type: ignore[no-any-return]

    return covered(0.01) + 0.01 * covered(NEAR_SECONDS)  # type: ignore[no-any-return]


def _seconds(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)


def _union(spans: Iterable[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif end > start:
            joined.append((start, end))
    return tuple(joined)
