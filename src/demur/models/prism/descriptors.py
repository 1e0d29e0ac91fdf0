"""Prosody and disfluency in each window, reduced from the tracks and cues."""

import numpy as np

from demur.inputs.runs import FRAME_RATE, mask_of
from demur.models.windows import Windows, mean_within, with_sound
from demur.signals.cache import Arrays
from demur.signals.language import lexicon
from demur.signals.measure import Signals
from demur.signals.voice.cues import pauses, relative_semitones

VOICE_NAMES = ("pitch", "pitch_variation", "energy", "energy_variation", "silence", "pause")
LANGUAGE_NAMES = ("fillers", "hedges", "contrasts", "repetitions")


def describe(signals: Signals, windows: Windows) -> Arrays:
    prosody = with_sound(
        signals, windows, len(VOICE_NAMES), lambda spans: _prosody(signals, spans), np.inf
    )
    wording = signals.wording
    families = (lexicon.HEDGES, ["contrast"], ["repetition", "self_correction"])
    marked = [
        wording.fillers,
        *(
            sorted(
                wording.word_of_token[start] for name in names for start, _ in wording.markers[name]
            )
            for names in families
        ),
    ]
    layout = windows.layout()
    counts = np.hstack([np.diff(np.searchsorted(words, layout["words"])) for words in marked])
    return layout | {"prosody": prosody, "disfluency": counts.astype(np.float32)}


def _prosody(signals: Signals, spans: np.ndarray) -> np.ndarray:
    voice = signals.heard.voice
    times = (np.arange(len(voice.rms)) + 0.5) / FRAME_RATE

    def mean(track: np.ndarray) -> np.ndarray:
        kept = np.isfinite(track) & voice.present
        return mean_within(times[kept], track[kept, None], spans)

    def mean_and_spread(track: np.ndarray) -> list[np.ndarray]:
        centre = mean(track)
        return [centre, np.sqrt(np.maximum(mean(track**2) - centre**2, 0))]

    paused = mask_of(pauses(voice), len(times)) if voice.has_speech else voice.speaking
    return np.hstack(
        [
            *mean_and_spread(relative_semitones(voice)),
            *mean_and_spread(voice.level),
            mean(~voice.speaking),
            mean(paused),
        ]
    )
