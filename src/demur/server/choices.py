"""The tracks, channels and speakers that an answer could be taken from, each with a sample."""

import base64
import io
import wave
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np

from demur.compute.pools import DECODERS
from demur.errors import InputError
from demur.inputs.audio import audio_tracks
from demur.inputs.media import open_media
from demur.inputs.recording import BLOCK, RATE, SILENT_RMS, Recording, frame_rms
from demur.records import ALL, PARTICIPANT, Analysis, Answer, Speaker

SAMPLE_SECONDS = 5
MOST_SAMPLES = 12


@dataclass(frozen=True)
class Option:
    name: str
    # The fields of the form that choosing it sets; None clears one.
    fields: dict[str, str | int | None]
    chosen: bool = False
    detail: str | None = None
    # A WAV file, in base64.
    sample: str | None = field(default=None, repr=False)


def choices(answer: Answer, analysis: Analysis) -> dict[str, list[Option]]:
    """By what is chosen, and only where there is more than one."""
    found: dict[str, list[Option]] = {}
    samples: dict[str, str] = {}
    if answer.media and analysis.cause in {None, "speaker"}:
        brief = replace(analysis, words=(), cues=(), curve=(), turns=(), contours=None)
        with suppress(InputError):  # a speaker can still be chosen by their words
            found, samples = DECODERS.call(_in_the_sound, answer.media, answer, brief)
    if analysis.speakers:
        found["Speaker"] = list(_speakers(answer, analysis, samples))
    elif answer.speakers == 1 and answer.needs_transcribing:
        found["Speaker"] = [
            Option("It is all one person", {}, chosen=True),
            Option("Tell the voices apart", {"speakers": None}),
        ]
    return found


def _speakers(answer: Answer, analysis: Analysis, samples: dict[str, str]) -> Iterator[Option]:
    for one in analysis.speakers:
        chosen = one.name == analysis.speaker
        yield Option(one.name, {"speaker": one.name}, chosen, _about(one), samples.get(one.name))
    if analysis.speaker is None and answer.speaker != PARTICIPANT:
        yield Option("Whoever is being interviewed", {"speaker": PARTICIPANT})
    yield Option("Each of them, separately", {"speaker": ALL})
    if answer.needs_transcribing and not answer.rttm:
        yield Option("It is all one person", {"speaker": None, "speakers": 1})


def _about(speaker: Speaker) -> str:
    amount = f"{speaker.words} words" if speaker.seconds is None else f"{speaker.seconds:.0f} s"
    return f"{amount}: \u201c{speaker.first_words}\u2026\u201d"


def _in_the_sound(
    media: Path, answer: Answer, analysis: Analysis
) -> tuple[dict[str, list[Option]], dict[str, str]]:
    """The choices of track and channel, and a sample of each speaker by name."""
    with open_media(media) as container:
        several = len(container.streams.audio) > 1
    found: dict[str, list[Option]] = {}
    track = answer.audio_track or analysis.audio_track
    if several:
        found["Track"] = []
        for one in islice(audio_tracks(media, None, None), MOST_SAMPLES):
            sample = _loudest(one)
            track = track or (one.track if sample else None)
            fields: dict[str, str | int | None] = {"channel": None, "speaker": None}
            option = Option(f"Track {one.track}", fields | {"track": one.track}, one.track == track)
            found["Track"].append(
                replace(option, sample=sample, detail=None if sample else "silent")
            )
    by_channel = answer.audio_channel or (analysis.cause == "speaker" and not analysis.speakers)
    if not (by_channel or analysis.speakers):
        return found, {}
    recording = next(audio_tracks(media, track, answer.audio_channel))
    if by_channel:
        found["Channel"] = [
            Option(
                ("Left", "Right")[at - 1] if recording.channels == 2 else f"Channel {at}",
                {"channel": at, "speaker": None},
                at == answer.audio_channel,
                sample=_loudest(next(audio_tracks(media, track, at))),
            )
            for at in range(1, min(recording.channels, MOST_SAMPLES) + 1)
        ]
    return found, {
        one.name: _wav(recording, one.sample_start, one.sample_end)
        for one in analysis.speakers[:MOST_SAMPLES]
        if one.sample_start is not None and one.sample_end and one.sample_start < recording.duration
    }


def _loudest(recording: Recording) -> str | None:
    blocks = (recording.read_raw(at, at + BLOCK) for at in range(0, recording.samples, BLOCK))
    levels = np.concatenate([frame_rms(block, RATE) for block in blocks])
    if not (levels > SILENT_RMS).any():
        return None
    sums = np.convolve(levels, np.ones(min(SAMPLE_SECONDS, len(levels))), "valid")
    return _wav(recording, int(sums.argmax()), recording.duration)


def _wav(recording: Recording, start: float, end: float) -> str:
    samples = recording.read(start, min(end, start + SAMPLE_SECONDS)).clip(-1, 1)
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((samples * (2**15 - 1)).astype("<i2").tobytes())
    return base64.b64encode(content.getvalue()).decode()
