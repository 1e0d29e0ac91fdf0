"""How an answer was delivered, in a few rates: the default recipe's voice and face features."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from demur.inputs.runs import FRAME_RATE, frame
from demur.records import Channel, Cue
from demur.signals.clip import Clip
from demur.signals.measures import cues

TIMED_CUES: dict[Channel, tuple[str, ...]] = {
    "voice": (
        *("onset_latency", "pause", "filler", "slowing", "rising_end"),
        *("pitch_instability", "loudness_instability"),
    ),
    "face": (
        *("gaze_away", "head_shake", "head_nod", "head_tilt", "brow_raise", "frown"),
        *("eye_closure", "smile", "lip_press"),
    ),
}
NAMES: dict[Channel, tuple[str, ...]] = {
    "voice": (*TIMED_CUES["voice"], "syllable_rate", "pitch_spread"),
    "face": TIMED_CUES["face"],
}
LEAST_FACE = 0.3


def _shares(found: Sequence[Cue], channel: Channel, seconds: float) -> list[float]:
    """The root of the share of time in each kind of cue, which tames the odd very long one."""
    spent: Counter[str] = Counter()
    for cue in found:
        spent[cue.kind] += (cue.end or 0) - (cue.start or 0)  # type: ignore[assignment]
    return [min(1.0, spent[kind] / seconds) ** 0.5 for kind in TIMED_CUES[channel]]


def measure_delivery(clip: Clip, channel: Channel) -> np.ndarray:
    """All NaN where the channel is absent."""
    seconds = (clip.end or 0) - clip.start
    values = [np.nan] * len(NAMES[channel])
    if channel == "face":
        face = clip.sight.face
        if face is not None and face.coverage >= LEAST_FACE and seconds > 0:
            values = _shares(cues(clip), channel, seconds * face.coverage)
    elif clip.sound and seconds > 0:
        voice, frames = (
            clip.sound.voice,
            slice(frame(clip.start), frame(clip.start + seconds)),
        )
        if speaking := voice.speaking[frames].sum() / FRAME_RATE:
            syllables = voice.syllables(frames)
            pitch = voice.pitch[frames][np.isfinite(voice.pitch[frames])]
            spread = (
                np.diff(np.percentile(12 * np.log2(pitch), [25, 75]))[0] if len(pitch) else np.nan
            )
            present = voice.present[frames].sum() / FRAME_RATE
            values = [*_shares(cues(clip), channel, present), syllables / speaking, spread]
    return np.array(values, np.float32)
