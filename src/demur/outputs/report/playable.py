"""A recording as browsers can play it: copied if possible, else remuxed, else transcoded."""

import errno
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import av

from demur.compute.pools import DECODERS
from demur.errors import InputError
from demur.inputs.media import clock_origin, open_media
from demur.outputs.report.transcoding import MUXERS, convert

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

SUFFIXES = frozenset({*SOUND_CODECS, *SOUND_WITH_VIDEO})
_NO_ROOM = frozenset({errno.ENOSPC, errno.EDQUOT, errno.EFBIG})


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
    return DECODERS.call(_plan, source, track)


def write_playable(source: Path, stem: Path, plan: Plan) -> Path:
    """Write the recording at `stem` plus the plan's suffix."""
    target = stem.with_name(stem.name + plan.suffix)
    if plan.as_it_is:
        shutil.copyfile(source, target)
    else:
        DECODERS.call(_write, source, target, plan)
    return target


def _plan(source: Path, track: int) -> Plan:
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


def _write(source: Path, target: Path, plan: Plan) -> None:
    kept = [index for index in (plan.video, plan.audio) if index is not None]
    # Streams with disordered timestamps cannot be copied, but can be decoded.
    for transcoded in (plan.transcoded, kept):
        try:
            return convert(source, target, kept, transcoded)
        except (av.FFmpegError, ValueError) as error:
            if (number := getattr(error, "errno", 0)) in _NO_ROOM:  # no fault of the recording
                raise OSError(number, os.strerror(number), str(target.parent)) from error
    raise InputError(f"{source.name} cannot be converted for playing")
