"""Copy or re-encode a recording's streams into another container, on the analysis's clock."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.filter import Graph

from demur.compute import watchdog
from demur.inputs.media import clock_origin, open_media, readable_frames

MUXERS = {".m4a": "mp4", ".mp4": "mp4", ".mp3": "mp3", ".flac": "flac", ".wav": "wav"}
LONGEST_SIDE = 960
SOUND_RATE = 48_000
MILLISECOND = Fraction(1, 1000)
TURNS = {90: ["transpose=cclock"], 180: ["hflip", "vflip"], 270: ["transpose=clock"]}


def convert(source: Path, target: Path, kept: Sequence[int], transcoded: Container[int]) -> None:
    """Streams are given by their index. The target's suffix sets its format."""
    muxer = MUXERS.get(target.suffix, "webm")
    with open_media(source) as container, av.open(str(target), "w", muxer) as output:
        origin = clock_origin(container)
        streams = [container.streams[at] for at in kept]
        writers: dict[int, _Transcoder | _Copier] = {
            stream.index: _Transcoder(stream, output, target.suffix, source)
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
        graph, video = Graph(), self.stream.type == "video"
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
