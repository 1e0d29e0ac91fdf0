"""Turn a form into an answer, in a folder that lasts only as long as the request."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import UploadFile
from filelock import FileLock, Timeout
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from demur.compute.pools import DECODERS
from demur.errors import InputError, LimitError
from demur.inputs.files import MANIFEST_SUFFIXES, MAX_TEXT_FILE_BYTES, TRANSCRIPT_SUFFIXES
from demur.inputs.media import lasts_longer
from demur.inputs.utterances import holds_utterances
from demur.records import Answer
from demur.server.settings import MEGABYTE

SCRATCH_PREFIX, LOCK = "demur-uploads-", "in-use.lock"
LONGEST_NAME = 255
MOST_TEXTS = 1000
WORDS_SUFFIXES = (*TRANSCRIPT_SUFFIXES, *sorted(MANIFEST_SUFFIXES))
_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat version|\[playlist\])", re.IGNORECASE)
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"|?*\ud800-\udfff]')
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)\d) *(\.|$)", re.IGNORECASE)  # on Windows
_COLUMNS = TypeAdapter(dict[str, Any])

Question = Annotated[
    str | None,
    Field(max_length=2000, description="Your name or wording for it, or bah:1 to bah:7."),
]
Language = Annotated[
    str | None,
    Field(max_length=50, description="The answer's language, such as en; else detected."),
]


class Submission(BaseModel):
    """One answer. Send `file` or `text`, or a recording with either `text` or `transcript`."""

    file: UploadFile | None = Field(None, description="A recording, or a transcript file.")
    text: str | None = Field(None, description="The words of the answer.")
    transcript: UploadFile | None = Field(None, description="The recording's transcript or RTTM.")
    rttm: UploadFile | None = Field(None, description="Who speaks when, beside a transcript.")
    id: str | None = Field(None, max_length=4000, description="Its name; else the file's.")
    question: Question = None
    language: Language = None
    participant: str | None = Field(None, max_length=200, description="Who is answering.")
    speaker: str | None = Field(
        None, max_length=200, description="Whose words: a name, a number, participant or all."
    )
    speakers: int | None = Field(None, ge=1, description="How many people speak, if known.")
    track: int | None = Field(None, ge=1, description="The audio track to use.")
    channel: int | None = Field(None, ge=1, description="The audio channel to use; 1 is left.")
    columns: str | None = Field(None, description="Your own columns for it, as a JSON object.")


class Texts(BaseModel):
    """Many typed answers to one question."""

    model_config = ConfigDict(extra="forbid")

    texts: list[Annotated[str, Field(max_length=MEGABYTE)]] = Field(
        max_length=MOST_TEXTS, description=f"Up to {MOST_TEXTS:,} answers."
    )
    question: Question = None
    language: Language = None

    def answers(self) -> list[Answer]:
        return [
            Answer(str(number), text=text or None, question=self.question, language=self.language)
            for number, text in enumerate(self.texts, 1)
        ]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for this server's uploads. Those of killed servers are removed first."""
    for lock in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*/{LOCK}"):
        with suppress(Timeout, OSError):
            with FileLock(lock, timeout=0):
                pass
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as name, FileLock(Path(name) / LOCK):
        yield Path(name)


def to_answer(form: Submission, folder: Path, max_seconds: float) -> Answer:
    """Save the form's files in `folder`. No upload can name another file to be read."""
    # A browser sends an empty file field as a file without a name.
    main, side, voices = (
        one if one and (one.filename or one.size) else None
        for one in (form.file, form.transcript, form.rttm)
    )
    media, transcript = _save(main, folder / "file"), _save(side, folder / "transcript")
    if media and media.suffix.lower() in WORDS_SUFFIXES and not transcript:
        media, transcript = None, media
    if transcript and form.text is not None:
        raise InputError("give the words as text or as a transcript, not both")
    if not (media or transcript or form.text):
        raise InputError("nothing to analyse: send a file or text")
    if transcript and transcript.suffix.lower() not in (*WORDS_SUFFIXES, ".rttm"):
        raise InputError(f"a transcript must be one of: {', '.join(WORDS_SUFFIXES)}")
    if media:
        check_duration(media, max_seconds)
    named = main or side
    return Answer(
        form.id or ((named.filename or "upload")[-LONGEST_NAME:] if named else "text"),
        media=media,
        transcript=transcript,
        rttm=_save(voices, folder / "rttm"),
        text=form.text,
        speaker=form.speaker,
        speakers=form.speakers,
        question=form.question,
        language=form.language,
        participant=form.participant,
        audio_track=form.track,
        audio_channel=form.channel,
        columns=parse(_COLUMNS, form.columns or "{}", "columns"),
    )


def check_duration(media: Path, max_seconds: float) -> None:
    if DECODERS.call(lasts_longer, media, max_seconds):
        raise LimitError(f"the recording is over the limit of {max_seconds / 60:g} minutes")


def parse[Parsed](shape: TypeAdapter[Parsed], json: str | bytes, field: str) -> Parsed:
    try:
        return shape.validate_json(json)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, (field, *problem["loc"])))
        raise InputError(f"{place}: {problem['msg']}") from error


def parse_upload[Parsed](shape: TypeAdapter[Parsed], upload: UploadFile, field: str) -> Parsed:
    """JSON that is sent as a file, since it can be larger than a text field may be."""
    if (upload.size or 0) > MAX_TEXT_FILE_BYTES:
        raise LimitError(f"{field} is over the limit of {MAX_TEXT_FILE_BYTES // 10**6} MB")
    return parse(shape, upload.file.read(), field)


def own_name(given: str) -> str:
    """The user's name for a file, in any script, less what a file system would act on or refuse."""
    name = _UNSAFE.sub("_", re.split(r"[/\\]", given)[-1])
    name = name.encode()[-LONGEST_NAME:].decode(errors="ignore").rstrip(". ")
    return f"_{name}" if _DEVICE.match(name) else name or "upload"


def _save(upload: UploadFile | None, folder: Path) -> Path | None:
    if upload is None:
        return None
    # The decoder would follow none of its links. This only gives the refusal a clear reason.
    if _PLAYLIST.match(upload.file.read(64)):
        raise InputError("a playlist names other files, so it cannot be uploaded; send those files")
    upload.file.seek(0)
    folder.mkdir(parents=True)
    path = folder / own_name(upload.filename or "")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    if path.suffix.lower() in MANIFEST_SUFFIXES and not holds_utterances(path):
        raise InputError("a manifest or survey is not one answer; list its rows with /v1/list")
    return path
