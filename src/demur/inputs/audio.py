"""Decode a file's sound onto the container's clock."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer

from demur.errors import InputError, NoAudioTrackError
from demur.inputs.clock import seconds_of
from demur.inputs.media import check_length, clock_origin, open_media, readable_frames
from demur.inputs.recording import RATE, Recording

DROPOUT_SECONDS = 0.08  # browsers' timestamps jitter by less than this


def audio_tracks(path: Path, track: int | None, channel: int | None) -> Iterator[Recording]:
    """Decode the chosen track or, lazily, each track in turn."""
    for number in count(1) if track is None else [track]:
        with open_media(path) as container:
            total = len(container.streams.audio)
            if total == 0:
                raise NoAudioTrackError(f"{path.name} has no audio track")
            if not 1 <= number <= total:
                raise InputError(f"there is no audio track {number}: {path.name} has {total}")
            recording = _decode(container, number - 1, path)
            recording.track, recording.beside_video = number, bool(container.streams.video)
        recording.settle_mix(channel)
        if total > 1 and track is None:
            recording.warnings.append(
                f"used audio track {number} of {total}; --track picks another"
            )
        yield recording
        if number == total:
            return


def from_samples(samples: np.ndarray, rate: int) -> Recording:
    """From mono samples, as signed integers or as floats within 1."""
    if samples.dtype.kind == "i":
        samples = samples / np.float32(2 ** (8 * samples.itemsize - 1))
    frame = av.AudioFrame.from_ndarray(
        np.ascontiguousarray(samples, np.float32)[None], "flt", "mono"
    )
    frame.sample_rate = rate
    recording, resampler = Recording(1), av.AudioResampler("flt", "mono", RATE)
    for piece in (frame, None):
        _drain(resampler, piece, recording)
    recording.settle_mix(None)
    return recording


def _decode(container: InputContainer, index: int, path: Path) -> Recording:
    stream = container.streams.audio[index]
    origin = clock_origin(container)
    recording, resampler, source = None, None, None
    expected = 0.0
    for frame in cast("Iterator[av.AudioFrame]", readable_frames(container, stream)):
        if recording is None:
            recording, layout = Recording(frame.layout.nb_channels), frame.layout
        time = expected if frame.time is None else frame.time - origin
        check_length(max(time, expected), path)
        dropped = time - expected > DROPOUT_SECONDS
        kind = (frame.sample_rate, frame.format.name, frame.layout.name)
        if resampler is None or dropped or kind != source:
            _drain(resampler, None, recording)
            # Whole seconds at a time: one call for each 20 ms frame would cost more than decoding.
            resampler, source = av.AudioResampler("flt", layout, RATE, frame_size=RATE), kind
        if dropped:
            recording.skip_to(time)
            expected = time
        expected += frame.samples / frame.sample_rate
        frame.pts = None
        _drain(resampler, frame, recording)
    if recording is not None:
        _drain(resampler, None, recording)
    if recording is None or recording.samples == 0:
        raise InputError(f"no sound could be decoded from {path.name}; the file may be damaged")

    stated = _stated_seconds(container, stream)
    if recording.duration < 0.98 * stated - 0.3:
        recording.warnings.append(
            f"only {recording.duration:.1f} s of the stated {stated:.1f} s of sound could be "
            "decoded; the file may be cut short"
        )
    if lost := [(start, end) for start, end in recording.gaps if start > 0]:
        seconds = sum(end - start for start, end in lost)
        recording.warnings.append(
            f"{seconds:.1f} s of sound is missing, first at {lost[0][0]:.1f} s; "
            "it is not counted as a pause"
        )
    return recording


def _stated_seconds(container: InputContainer, stream: av.AudioStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    with suppress(KeyError, ValueError):
        return seconds_of(stream.metadata["DURATION"])  # Matroska's way
    # The container's length may be that of a longer video.
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0.0


def _drain(
    resampler: av.AudioResampler | None, frame: av.AudioFrame | None, recording: Recording
) -> None:
    for block in resampler.resample(frame) if resampler else ():
        recording.append(block.to_ndarray())
