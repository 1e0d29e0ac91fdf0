"""Prosody and disfluency in each window, reduced from the tracks and cues."""

import numpy as np

from demur.inputs.runs import FRAME_RATE, mask_of
from demur.models.windows import Grid, mean_within, windows, with_sound
from demur.signals.cache import Arrays
from demur.signals.clip import Clip, Sound
from demur.signals.language import lexicon
from demur.signals.measures import wording
from demur.signals.voice.cues import pauses, relative_semitones

VOICE_NAMES = ("pitch", "pitch_variation", "energy", "energy_variation", "silence", "pause")
LANGUAGE_NAMES = ("fillers", "hedges", "contrasts", "repetitions")


def describe(clip: Clip, grid: Grid) -> Arrays:
    prosody = with_sound(clip, grid, len(VOICE_NAMES), _prosody, np.inf)
    worded = wording(clip)
    families = (lexicon.HEDGES, ["contrast"], ["repetition", "self_correction"])
    marked = [
        worded.fillers,
        *(
            sorted(
                worded.word_of_token[start] for name in names for start, _ in worded.markers[name]
            )
            for names in families
        ),
    ]
    layout = windows(clip, grid).layout()
    counts = np.hstack([np.diff(np.searchsorted(words, layout["words"])) for words in marked])
    return layout | {"prosody": prosody, "disfluency": counts.astype(np.float32)}


def _prosody(sound: Sound, spans: np.ndarray) -> np.ndarray:
    voice = sound.voice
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
