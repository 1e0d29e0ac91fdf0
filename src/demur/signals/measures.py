"""What can be told from a clip, whatever the model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from demur.records import OTHERS_TALK, Channel, Cue, Span, Unusable
from demur.signals.clip import Clip, WordRange, once
from demur.signals.language.cues import language_cues
from demur.signals.language.identification import identify_language
from demur.signals.language.tokens import Wording

PHRASE_WORDS = 2  # fewer on average, and a transcript's turns are words


@once
def wording(clip: Clip) -> Wording:
    return Wording(clip.words)


@once
def language(clip: Clip) -> str | None:
    if not clip.words:
        return None
    return clip.language or identify_language(wording(clip).tokens)


@once
def phrases(clip: Clip) -> Sequence[WordRange]:
    """The transcript's own timed phrases, or else sentences."""
    if clip.turns and clip.turns_are_timed and len(clip.words) >= PHRASE_WORDS * len(clip.turns):
        return clip.turns
    return wording(clip).passage_words


@once
def cues(clip: Clip) -> list[Cue]:
    """In order of time, or of the words where there are no times."""
    if clip.origin:  # a voice is judged against the whole of it
        return _cues_within(clip, *clip.origin)
    found = []
    if language(clip) == "en":
        # Turn by turn, so that no cue spans what someone else said.
        for first, stop in pairwise(sorted({0, *clip.replies, len(clip.words)})):
            turn = Wording(clip.words[first:stop]) if clip.replies else wording(clip)
            found += language_cues(turn, first, heard=clip.sound is not None)
    if clip.sound:
        from demur.signals.voice.cues import voice_cues

        found += voice_cues(clip.sound.voice, clip.words)
    if clip.sight.face is not None:
        from demur.signals.face import face_cues

        found += face_cues(clip.sight.face)
    return sorted(found, key=lambda cue: (cue.start or 0, cue.first_word or 0))


def _cues_within(clip: Clip, whole: Clip, first: int) -> list[Cue]:
    found, end = [], clip.end or 0
    for cue in cues(whole):
        if cue.first_word is None:
            if clip.start <= (cue.start or 0) < end:
                found.append(cue)
        elif 0 <= cue.first_word - first < len(clip.words):
            found.append(replace(cue, first_word=cue.first_word - first, last_word=None))
    return found


def unusable(clip: Clip) -> list[Unusable]:
    found: list[tuple[Channel, str, Sequence[Span]]] = []
    if clip.sound:
        found.append(("voice", "the sound is missing", clip.sound.recording.gaps))
        found.append(("voice", OTHERS_TALK, clip.others))
    found.append(("language", "the words are unclear", clip.unclear))
    if clip.sight.face is not None:
        found.append(("face", "no face was found", clip.sight.face.lost))
    return [Unusable(channel, *span, reason) for channel, reason, at in found for span in at]
