"""Everyone's words on one clock, and the clip of one speaker among them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from demur.inputs.runs import mask_of, runs, seconds_in, spans, widen
from demur.records import Span, Speaker, SpeakerTurn, Word
from demur.signals.clip import Clip, WordRange

BACKCHANNEL_WORDS = 2  # "mm, right" does not end the other's turn
TURN_SECONDS = 1.0  # less of someone else is only such a word
FIRST_WORDS = 8
LOOSE_SECONDS = 0.25  # by how much a word's sound can outlast its times


@dataclass(frozen=True)
class Conversation:
    """`whole` holds everyone's words. If any has a speaker, one without is a bystander's."""

    whole: Clip
    # When each voice is heard, where the sound was used to tell; None stands for bystanders.
    voices: Mapping[str | None, Sequence[Span]] = field(default_factory=dict)

    @cached_property
    def _stretches(self) -> list[tuple[str | None, int, int]]:
        """Runs of words of one speaker and, in a transcript, of one of its turns."""
        words, starts = self.whole.words, {first for first, _ in self.whole.turns or ()}
        cuts = [
            at
            for at in range(len(words))
            if at == 0 or at in starts or words[at].speaker != words[at - 1].speaker
        ]
        ends = [*cuts[1:], len(words)][: len(cuts)]
        return [(words[first].speaker, first, stop) for first, stop in zip(cuts, ends, strict=True)]

    @cached_property
    def _talk(self) -> dict[str | None, list[Span]]:
        """When each speaker has the floor, by their words."""
        talk: dict[str | None, list[Span]] = defaultdict(list)
        for name, first, stop in self._stretches:
            start, end = _extent(self.whole.words[first:stop])
            if start is not None and end is not None:
                talk[name].append((start, end))
        return talk

    @cached_property
    def speakers(self) -> tuple[Speaker, ...]:
        """In the order of their first words."""
        said: dict[str, list[str]] = defaultdict(list)
        for word in self.whole.words:
            if word.speaker is not None:
                said[word.speaker].append(word.text)
        return tuple(self._speaker(name, at, said[name]) for at, name in enumerate(said, 1))

    def _speaker(self, name: str, number: int, said: list[str]) -> Speaker:
        talk = self.voices.get(name) or self._talk[name]
        seconds = round(seconds_in(talk), 1) if talk else None
        longest = max(self._talk[name], key=lambda span: span[1] - span[0], default=(None, None))
        return Speaker(name, number, seconds, len(said), " ".join(said[:FIRST_WORDS]), *longest)

    def clip_of(self, name: str | None) -> Clip:
        """With the others' words taken out, and their talk masked."""
        whole, others = self.whole, self._others(name)
        words: list[Word] = []
        turns: list[WordRange] = []
        for speaker, first, stop in self._stretches:
            if speaker == name:
                turns.append((len(words), len(words) + stop - first))
                words += whole.words[first:stop]
        dialogue = tuple(self._dialogue(name)) if len(words) < len(whole.words) else ()
        replies = [turn.first_word for turn in dialogue if turn.first_word]
        if not dialogue:  # someone is heard, but their words are not known
            starts = [word.start or 0 for word in words]
            replies = [bisect_left(starts, (a + b) / 2) for a, b in others if b - a >= TURN_SECONDS]
        sound = whole.sound
        if sound and others:
            sound = replace(sound, voice=sound.voice.without(others))
        return replace(
            whole,
            words=words,
            sound=sound,
            stop=whole.end if dialogue else None,
            speaker=name,
            turns=None if whole.transcribed else turns,
            replies=frozenset(replies),
            others=others,
            dialogue=dialogue,
            unclear=[(a, b) for a, b in whole.unclear if not _within((a + b) / 2, others)],
        )

    def _dialogue(self, name: str | None) -> Iterator[SpeakerTurn]:
        """Every turn. The speaker's own run on through a listener's word or two."""
        own: list[Word] = []
        waiting: list[SpeakerTurn] = []
        done, prompt = 0, None

        def close() -> Iterator[SpeakerTurn]:
            if own:
                turn = _turn(name, own)
                yield replace(turn, first_word=done, last_word=done + len(own) - 1, before=prompt)

        for speaker, run in groupby(self.whole.words, lambda word: word.speaker):
            if speaker != name:
                waiting.append(_turn(speaker, list(run)))
                continue
            said = " ".join(turn.text for turn in waiting)
            if not own or len(said.split()) > BACKCHANNEL_WORDS or said.endswith("?"):
                yield from close()
                yield from waiting
                done, own, prompt = done + len(own), [], said or None
            own, waiting = [*own, *run], []
        yield from close()
        yield from waiting

    def _others(self, name: str | None) -> list[Span]:
        """When someone else has the floor, from their first sound to their last."""
        whole = self.whole
        theirs = [span for who, talk in self._talk.items() if who != name for span in talk]
        heard = [span for who, talk in self.voices.items() if who != name for span in talk]
        if whole.sound is None or not (theirs or heard):
            return [*whole.others, *theirs]
        speaking = whole.sound.voice.speaking
        own = mask_of(self.voices.get(name) or self._talk[name], len(speaking))
        masked = mask_of([*heard, *whole.others], len(own)) | mask_of(theirs, len(own)) & ~own
        sounding = masked | speaking & ~widen(own, LOOSE_SECONDS)
        for first, stop in runs(~own):
            if masked[first:stop].any():
                at = first + np.flatnonzero(sounding[first:stop])
                masked[at[0] : at[-1] + 1] = True
        return spans(masked)


def _extent(words: Sequence[Word]) -> tuple[float | None, float | None]:
    ends = [word.end for word in words if word.end is not None]
    return words[0].start, max(ends, default=None)


def _turn(speaker: str | None, words: Sequence[Word]) -> SpeakerTurn:
    return SpeakerTurn(speaker, *_extent(words), " ".join(word.text for word in words))


def _within(time: float, ordered: Sequence[Span]) -> bool:
    at = bisect_left(ordered, (time, 0))
    return at > 0 and time < ordered[at - 1][1]
