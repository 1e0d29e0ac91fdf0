"""Open a media file, and only that file."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from demur.compute import watchdog
from demur.errors import InputError, LimitError
from demur.inputs.files import check_file

MAX_SECONDS = 6 * 3600


@contextmanager
def open_media(path: Path) -> Iterator[InputContainer]:
    check_file(path)
    with path.open("rb") as file, watchdog.watching():
        try:
            # With no protocol allowed, a playlist cannot reach other files or addresses.
            container = av.open(file, "r", container_options={"protocol_whitelist": ""})
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"{path.name} is not a readable audio or video file ({error.strerror})"
            ) from error
        with container:
            check_length((container.duration or 0) / av.time_base, path)
            yield container


def check_length(seconds: float, path: Path) -> None:
    if seconds > MAX_SECONDS:
        raise LimitError(f"{path.name} is over the limit of {MAX_SECONDS // 3600} hours")


def lasts_longer(path: Path, limit: float) -> bool:
    """A browser's recording states no length, so the packets are counted too, undecoded."""
    with open_media(path) as container, suppress(av.FFmpegError):
        origin, seconds = clock_origin(container), (container.duration or 0) / av.time_base
        for packet in container.demux():
            watchdog.still_working()
            if packet.pts is not None and packet.time_base:
                seconds = max(seconds, packet.pts * float(packet.time_base) - origin)
            if seconds > limit:
                return True
    return False


def clock_origin(container: InputContainer) -> float:
    """The timestamp that a player shows as 0:00."""
    return (container.start_time or 0) / av.time_base


def readable_frames(container: InputContainer, stream: Stream) -> Iterator[av.frame.Frame]:
    """Every frame that decodes. Damage shows up as a gap or an early end."""
    try:
        for packet in container.demux(stream):
            watchdog.still_working()
            try:
                yield from packet.decode()  # type: ignore[misc]
            except av.FFmpegError:
                continue
    except av.FFmpegError:
        return
