"""A recording as browsers can play it: copied if possible, else remuxed, else transcoded."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer

from demur.errors import InputError
from demur.inputs import watchdog
from demur.inputs.media import clock_origin, open_media, readable_frames
from demur.storage import atomically

# What every current browser plays, by file type. The first that fits is taken.
SOUND_CODECS = {
    ".m4a": {"aac"},
    ".mp3": {"mp3"},
    ".flac": {"flac"},
    ".wav": {"pcm_s16le", "pcm_s24le", "pcm_u8", "pcm_f32le"},
    ".webm": {"opus", "vorbis"},
}
VIDEO_CODECS = {"h264": ".mp4", "vp8": ".webm", "vp9": ".webm"}
SOUND_WITH_VIDEO = {".mp4": {"aac", "mp3"}, ".webm": {"opus", "vorbis"}}
MUXERS = {".m4a": "mp4", ".mp4": "mp4", ".mp3": "mp3", ".flac": "flac", ".wav": "wav"}
LONGEST_SIDE = 960
SOUND_RATE = 48_000
MILLISECOND = Fraction(1, 1000)
TURNS = {90: ["transpose=cclock"], 180: ["hflip", "vflip"], 270: ["transpose=clock"]}


@dataclass(frozen=True)
class Plan:
    """What it takes to play a file. Streams are given by their index in it."""

    suffix: str
    video: int | None
    audio: int | None
    transcoded: frozenset[int]
    as_it_is: bool

    @property
    def player(self) -> str:
        return "audio" if self.video is None else "video"


def media_type(suffix: str) -> str:
    """Not from the system's table, which differs between machines."""
    sound = {".m4a": "mp4", ".mp3": "mpeg", ".flac": "flac", ".wav": "wav"}.get(suffix.lower())
    return f"audio/{sound}" if sound else f"video/{suffix[1:].lower()}"


def plan_playback(source: Path, track: int = 1) -> Plan:
    with open_media(source) as container:
        # Cover art is a video stream too.
        cover = av.stream.Disposition.attached_pic
        videos = (s for s in container.streams.video if not s.disposition & cover)
        video = next((stream for stream in videos if stream.codec_context), None)
        audio = next((s for s in container.streams.audio[track - 1 :] if s.codec_context), None)
        if video is None and audio is None:
            raise InputError(f"{source.name} has no sound or picture that can be played")

        sound = audio and audio.codec_context.codec.canonical_name
        transcoded = set()
        if video is None:
            suffix = next((s for s, codecs in SOUND_CODECS.items() if sound in codecs), ".m4a")
            playable = SOUND_CODECS[suffix]
        else:
            picture = video.codec_context.codec.canonical_name
            usual = video.codec_context.pix_fmt in {"yuv420p", "yuvj420p"}
            # AVI keeps no display times, which a copied stream needs.
            if not (picture in VIDEO_CODECS and usual) or container.format.name == "avi":
                picture = "h264"
                transcoded.add(video.index)
            suffix = VIDEO_CODECS[picture]
            playable = SOUND_WITH_VIDEO[suffix]
        if audio and sound not in playable:
            transcoded.add(audio.index)
        as_it_is = (
            not transcoded
            and source.suffix.lower() == suffix
            and MUXERS.get(suffix, "webm") in container.format.name.split(",")
            and len(container.streams.audio) < 2
            # A browser's own recordings state no length, and cannot be sought in.
            and bool(container.duration)
            and abs(clock_origin(container)) < 0.1
        )
        seen, heard = (None if stream is None else stream.index for stream in (video, audio))
        return Plan(suffix, seen, heard, frozenset(transcoded), as_it_is)


def write_playable(source: Path, stem: Path, plan: Plan) -> Path:
    """Write the recording at `stem` plus the plan's suffix, on the analysis's clock."""
    target = stem.with_name(stem.name + plan.suffix)
    with atomically(target) as draft:
        if plan.as_it_is:
            shutil.copyfile(source, draft)
            return target
        try:
            _convert(source, draft, plan, plan.transcoded)
        except (av.FFmpegError, ValueError):
            # Streams with disordered timestamps cannot be copied, but can be decoded.
            try:
                _convert(source, draft, plan, frozenset({plan.video, plan.audio}))
            except (av.FFmpegError, ValueError) as error:
                raise InputError(f"{source.name} cannot be converted for playing") from error
    return target


def _convert(source: Path, target: Path, plan: Plan, transcoded: frozenset[int | None]) -> None:
    muxer = MUXERS.get(plan.suffix, "webm")
    with open_media(source) as container, av.open(str(target), "w", muxer) as output:
        origin = clock_origin(container)
        streams = [container.streams[at] for at in (plan.video, plan.audio) if at is not None]
        writers: dict[int, _Transcoder | _Copier] = {
            stream.index: _Transcoder(stream, output, plan.suffix, source)
            if stream.index in transcoded
            else _Copier(stream, output)
            for stream in streams
        }
        for packet in _packets(container, streams):
            watchdog.still_working()
            shift = round(origin / packet.time_base)
            packet.pts = None if packet.pts is None else packet.pts - shift
            packet.dts = None if packet.dts is None else packet.dts - shift
            writers[packet.stream.index].write(packet)
        for writer in writers.values():
            writer.write(None)
    if not target.exists():
        raise ValueError("nothing could be decoded")


def _packets(container: InputContainer, streams: list[Any]) -> Iterator[Any]:
    """Up to the end, or to where the file is cut short."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(streams) if packet.size)


class _Copier:
    def __init__(self, stream: Any, output: OutputContainer) -> None:
        self.output = output
        self.target = output.add_stream_from_template(stream, opaque=True)

    def write(self, packet: Any) -> None:
        if packet is not None:
            packet.stream = self.target
            self.output.mux(packet)


class _Transcoder:
    def __init__(self, stream: Any, output: OutputContainer, suffix: str, source: Path) -> None:
        self.stream, self.output = stream, output
        self.graph: Any = None
        self.shape: object = None
        self.reached = -1
        self.target: Any
        if stream.type == "audio":
            codecs = {".webm": "libopus", ".mp3": "mp3", ".flac": "flac", ".wav": "pcm_s16le"}
            layout = "mono" if stream.channels == 1 else "stereo"
            self.target = output.add_stream(codecs.get(suffix, "aac"), SOUND_RATE, layout=layout)
            # Silence fills any dropout, so that what follows keeps its time.
            self.filters = [f"aresample={SOUND_RATE}:async=1", f"aformat=channel_layouts={layout}"]
            return
        turn, width, height = _upright(source, stream.index)
        codec, options = "libx264", {"preset": "veryfast", "crf": "26"}
        if suffix == ".webm":
            codec, options = "libvpx", {"deadline": "realtime", "b": "1M"}
        self.target = output.add_stream(codec, stream.guessed_rate or 25, options)
        self.target.width, self.target.height, self.target.pix_fmt = width, height, "yuv420p"
        self.target.codec_context.time_base = MILLISECOND
        self.filters = [*TURNS.get(turn, []), f"scale={width}:{height}", "format=yuv420p"]

    def write(self, packet: Any) -> None:
        try:
            frames = self.stream.decode(packet)
        except av.FFmpegError:
            frames = []
        for frame in frames:
            frame.time_base = self.stream.time_base
            self._filter(frame)
        if packet is None:
            self.output.mux(self.target.encode(None))

    def _filter(self, frame: Any) -> None:
        # A browser changes the picture's size part way through when the machine is busy.
        video = self.stream.type == "video"
        size = (frame.width, frame.height) if video else (frame.sample_rate, frame.layout.name)
        if self.shape != (shape := (size, frame.format.name)):
            self.shape, self.graph = shape, self._graph_for(frame)
        self.graph.push(frame)
        with suppress(BlockingIOError):
            while True:
                self._encode(self.graph.pull())

    def _graph_for(self, frame: Any) -> Any:
        graph, video = av.filter.Graph(), self.stream.type == "video"
        common = {"format": frame.format, "time_base": frame.time_base}
        if video:
            first = graph.add_buffer(width=frame.width, height=frame.height, **common)
        else:
            first = graph.add_abuffer(sample_rate=frame.sample_rate, layout=frame.layout, **common)
        steps = [graph.add(*step.split("=", 1)) for step in self.filters]
        last = graph.add("buffersink" if video else "abuffersink")
        graph.link_nodes(first, *steps, last).configure()
        return graph

    def _encode(self, frame: Any) -> None:
        if self.stream.type == "video":
            usual = self.reached + round(1000 / (self.stream.guessed_rate or 25))
            at = usual if frame.time is None else round(frame.time * 1000)
            if at <= self.reached:
                return
            frame.pts, frame.time_base, self.reached = at, MILLISECOND, at
            frame.pict_type = av.video.frame.PictureType.NONE
        self.output.mux(self.target.encode(frame))


def _upright(source: Path, index: int) -> tuple[int, int, int]:
    """The rotation that a phone noted, and the even size to show the picture at."""
    with open_media(source) as container:
        stream: Any = container.streams[index]
        frame: Any = next(readable_frames(container, stream), None)
        if frame is None:
            raise ValueError("no picture could be decoded")
        turn = round(frame.rotation) % 360
        sides = [frame.width * float(stream.sample_aspect_ratio or 1), frame.height]
    scale = min(1, LONGEST_SIDE / max(sides))
    width, height = (max(2, round(side * scale / 2) * 2) for side in sides)
    return (turn, height, width) if turn in {90, 270} else (turn, width, height)
