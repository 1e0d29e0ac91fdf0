"""When a score would mean nothing."""

from collections.abc import Sequence

from demur.inputs.runs import spans
from demur.signals.measure import Signals

SHORTEST_SECONDS = 0.5
MOST_UNCLEAR_SHARE = 0.5
# What Whisper writes for a noise. Any other word or two, such as "maybe", is an answer.
_HEARD_IN_NOISE = frozenset({"you", "thank you", "thanks", "bye", "so", "oh", "the", "and", "i"})


def reason_to_abstain(signals: Signals, languages: Sequence[str]) -> str | None:
    heard = signals.transcript is None
    if heard and signals.sound is None:
        return "no speech: the file has no audio track"
    if heard and signals.heard.recording.duration < SHORTEST_SECONDS:
        return f"too short: {signals.heard.recording.duration:.2f} s of sound"
    if heard and not signals.heard.voice.has_speech:
        return "no speech was found in the recording"
    if not signals.words:
        return "no speech could be made out" if heard else "no speech: the text has no words"
    if reason := nothing_to_read(signals, languages):
        return reason
    if heard:
        spoken = sum(end - start for start, end in spans(signals.heard.voice.speaking))
        if signals.speech.unclear_seconds > MOST_UNCLEAR_SHARE * spoken:
            return "most of the speech could not be made out"
    return None


def nothing_to_read(signals: Signals, languages: Sequence[str]) -> str | None:
    if not signals.wording.said:
        return 'too short: only sounds such as "um" or "mm-hmm", which are not an answer'
    if signals.transcript is None and signals.wording.text in _HEARD_IN_NOISE:
        return "too short: a stray word, which may be a noise"
    if signals.language not in languages:
        known = ", ".join(languages)
        return f'the language is "{signals.language}", and the model was measured only on: {known}'
    return None
