"""The files that the store keeps for an answer."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from demur.errors import InputError
from demur.inputs.rttm import read_rttm
from demur.outputs.report.playable import plan_playback, write_playable
from demur.records import Analysis, Answer


def keep_words(answer: Answer, folder: Path) -> Path | None:
    """Always a copy, so that a label stays with the words that it was given to."""
    if answer.transcript:
        return shutil.copyfile(answer.transcript, folder / f"words{answer.transcript.suffix}")
    if answer.text is None:
        return None
    (folder / "words.txt").write_bytes(answer.text.encode("utf-8", "replace"))
    return folder / "words.txt"


def keep_voices(answer: Answer, folder: Path) -> Path | None:
    """Only this recording's turns: an RTTM file may hold others', told apart by file name."""
    if answer.rttm is None:
        return None
    try:
        voices = read_rttm(answer.rttm, answer.media).everyone
    except InputError:  # the analysis went through, so it had no use for the file
        return None
    lines = (
        f"SPEAKER answer 1 {start} {end - start:.6f} <NA> <NA> {voice.name} <NA> <NA>\n"
        for voice in voices
        for start, end in voice.spans
    )
    (folder / "voices.rttm").write_text("".join(lines), "utf-8")
    return folder / "voices.rttm"


def keep_recording(upload: Path, folder: Path) -> Path:
    return Path(shutil.move(upload, folder / f"media{upload.suffix}"))


def keep_playable(
    media: Path | None, analysis: Analysis, folder: Path
) -> tuple[Path, str] | tuple[None, None]:
    """A file that browsers play, and the kind of player."""
    if media:
        with suppress(InputError):
            plan = plan_playback(media, analysis.audio_track or 1)
            path = media if plan.as_it_is else write_playable(media, folder / "play", plan)
            return path, plan.player
    return None, None


def prune(folder: Path, kept: Collection[Path]) -> None:
    """Remove all else, and the folders that this leaves empty."""
    for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
        if path.is_file() and path not in kept:
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()
