"""When a score would mean nothing."""

from collections.abc import Sequence

from demur.inputs.runs import seconds_in, spans
from demur.signals.clip import Clip
from demur.signals.measures import language, wording

SHORTEST_SECONDS = 0.5
MOST_UNCLEAR_SHARE = 0.5
# What Whisper writes for a noise. Any other word or two, such as "maybe", is an answer.
_HEARD_IN_NOISE = frozenset({"you", "thank you", "thanks", "bye", "so", "oh", "the", "and", "i"})


def reason_to_abstain(clip: Clip, languages: Sequence[str]) -> str | None:
    heard = clip.sound if clip.transcribed else None
    if clip.transcribed and heard is None:
        return "no speech: the file has no audio track"
    if heard and heard.recording.duration < SHORTEST_SECONDS:
        return f"too short: {heard.recording.duration:.2f} s of sound"
    if heard and not heard.voice.has_speech:
        return "no speech was found in the recording"
    if not clip.words:
        return "no speech could be made out" if heard else "no speech: the text has no words"
    if reason := nothing_to_read(clip, languages):
        return reason
    if heard and seconds_in(clip.unclear) > MOST_UNCLEAR_SHARE * seconds_in(
        spans(heard.voice.speaking)
    ):
        return "most of the speech could not be made out"
    return None


def nothing_to_read(clip: Clip, languages: Sequence[str]) -> str | None:
    if not wording(clip).said:
        return 'too short: only sounds such as "um" or "mm-hmm", which are not an answer'
    if clip.transcribed and wording(clip).text in _HEARD_IN_NOISE:
        return "too short: a stray word, which may be a noise"
    if language(clip) not in languages:
        known = ", ".join(languages)
        return f'the language is "{language(clip)}", and the model was measured only on: {known}'
    return None
