"""Decode pictures as a player shows them, on the container's clock, one at a time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from demur.inputs.media import check_length, clock_origin, open_media, readable_frames

LONGEST_SIDE = 1920  # larger pictures are shrunk; a face gains nothing from them
USUAL_RATE = 25  # for a stream that has neither timestamps nor a rate
ROUNDING = 0.001  # containers store times in milliseconds
OPEN_PERIODS = 64  # more than packets are ever out of order by
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image


class Pace:
    """Says yes to the first frame in each 1/`rate` s; to every frame if `rate` is infinite."""

    def __init__(self, rate: float) -> None:
        if not rate > 0:
            raise ValueError(f"the rate must be above 0, not {rate}")
        self.rate = rate
        self._taken = -1

    def due(self, time: float) -> bool:
        return math.isinf(self.rate) or self.period(time) > self._taken

    def take(self, time: float) -> bool:
        """`due`, and if so then nothing more is until the next period."""
        due = self.due(time)
        if math.isfinite(self.rate):
            self._taken = self.period(time)
        return due

    def period(self, time: float) -> int:
        return math.floor((time + ROUNDING) * self.rate)


class _Sparing:
    """A container whose decoder passes over frames that no pace takes and no frame builds on."""

    def __init__(self, container: InputContainer, paces: Sequence[Pace]) -> None:
        self._container = container
        self._paces = paces

    def demux(self, stream: av.VideoStream) -> Iterator[av.Packet[av.VideoStream]]:
        origin = clock_origin(self._container)
        # Packets are not in order of time, so any that is its period's earliest so far is kept.
        earliest: dict[tuple[float, int], float] = {}
        for packet in self._container.demux(stream):
            wanted = True
            if packet.pts is not None and packet.time_base and not packet.is_discard:
                time = max(0.0, packet.pts * float(packet.time_base) - origin)
                periods = [(pace.rate, pace.period(time)) for pace in self._paces]
                first_in = [period for period in periods if time < earliest.get(period, math.inf)]
                earliest.update(dict.fromkeys(first_in, time))
                wanted = bool(first_in)
                while len(earliest) > OPEN_PERIODS:
                    del earliest[next(iter(earliest))]
            stream.codec_context.skip_frame = "DEFAULT" if wanted else "NONREF"
            yield packet


class _Display:
    """Turns a stream's frames into RGB: upright, and with square pixels."""

    def __init__(self, stream: av.VideoStream, first: av.VideoFrame) -> None:
        self._reformatter = VideoReformatter()  # shared, as making one costs more than using it
        self._aspect = float(stream.sample_aspect_ratio or 1)
        # The matrix, not `rotation`, which takes a mirrored picture for an upside-down one.
        matrix = first.side_data.get("DISPLAYMATRIX")
        entries = np.frombuffer(bytes(matrix), np.int32) if matrix else np.eye(3).ravel()
        a, b, _, c, d = entries[:5].tolist()
        self._transposed = abs(b) > abs(a)
        self._flips = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)

    def rgb(self, frame: av.VideoFrame) -> np.ndarray:
        shown = (frame.width * self._aspect, frame.height)
        scale = min(1, LONGEST_SIDE / max(shown))
        width, height = (max(1, round(side * scale)) for side in shown)
        converted = self._reformatter.reformat(frame, width, height, "rgb24", threads=1)
        image: np.ndarray = converted.to_ndarray()
        if self._transposed:
            image = cv2.transpose(image)
        for code, flipped in zip((1, 0), self._flips, strict=True):
            image = cv2.flip(image, code) if flipped else image
        return image


@dataclass(frozen=True, slots=True)
class Picture:
    """One frame. Most are passed over, so colours are converted only on request."""

    time: float
    duration: float
    _frame: av.VideoFrame
    _display: _Display

    def rgb(self) -> np.ndarray:
        return self._display.rgb(self._frame)


@contextmanager
def open_video(
    path: Path, paces: Sequence[Pace] = (), threads: int = 1
) -> Iterator[Iterator[Picture] | None]:
    """The main video stream's pictures in order of time, or None. Cover art is not video.

    If `paces` are given, pictures that none of them would take may be left out.
    """
    with open_media(path) as container:
        streams = [one for one in container.streams.video if not one.disposition & _STILLS]
        if not streams:
            yield None
            return
        yield _pictures(container, max(streams, key=_rank), paces, threads, path)


def _rank(stream: av.VideoStream) -> tuple[bool, bool, int]:
    if (codec := stream.codec_context) is None:
        return False, False, 0
    return True, bool(stream.disposition & Disposition.default), codec.width * codec.height


def _pictures(
    container: InputContainer,
    stream: av.VideoStream,
    paces: Sequence[Pace],
    threads: int,
    path: Path,
) -> Iterator[Picture]:
    if stream.codec_context is None:  # a codec that FFmpeg does not know
        return
    stream.codec_context.thread_count, stream.codec_context.thread_type = threads, "AUTO"
    origin = clock_origin(container)
    usual = 1 / float(stream.guessed_rate or USUAL_RATE)
    display, previous, expected = None, -1.0, 0.0
    if paces and all(math.isfinite(pace.rate) for pace in paces):
        container = cast("InputContainer", _Sparing(container, paces))
    for frame in cast("Iterator[av.VideoFrame]", readable_frames(container, stream)):
        time = expected if frame.time is None else max(0.0, frame.time - origin)
        check_length(time, path)
        if time <= previous:
            continue
        duration = (frame.duration or 0) * float(frame.time_base or 0) or usual
        previous, expected = time, time + duration
        display = display or _Display(stream, frame)
        yield Picture(time, duration, frame, display)
