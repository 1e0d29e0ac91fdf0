"""The small, frozen records that every layer passes around. Times are seconds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from demur.tidy import as_frame

if TYPE_CHECKING:
    from pandas import DataFrame

Channel = Literal["language", "voice", "face"]
Status = Literal["ok", "abstained", "error"]
Cause = Literal["unreadable", "limit", "speaker", "crash", "unexpected"]
Verdict = Literal["likely", "unclear", "unlikely"]
Span = tuple[float, float]
Table = Literal["answers", "moments", "cues", "words", "parts", "curve", "turns", "course"]

# A probability this near the threshold is put in words as "unclear".
UNCLEAR_MARGIN = 0.1
# Filled by `demur.api`: a record knows nothing of the report that draws it.
NOTEBOOK_VIEWS: list[Callable[[Analysis], str]] = []
# What `speaker` takes besides a name or number.
ALL, PARTICIPANT = "all", "participant"
# The reason of an `Unusable` stretch that is only another person's turn.
OTHERS_TALK = "someone else is talking"
SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Answer:
    """One thing to analyse: a recording, a transcript file or text, or a recording with either."""

    id: str
    media: Path | None = None
    transcript: Path | None = None
    text: str | None = None
    speaker: str | None = None
    question: str | None = None
    participant: str | None = None
    label: int | None = None
    split: str | None = None
    # Counted from 1, as editors show them.
    audio_track: int | None = None
    audio_channel: int | None = None
    # A folder of aligned face crops, as BAH ships.
    crops: Path | None = None
    # An ELAN file, TextGrid or table that marks A/H episodes.
    coding: Path | None = None
    # Coded A/H episodes. None means not coded; () means coded, and there are none.
    segments: tuple[Span, ...] | None = None
    # BAH codes every video frame; one "0" or "1" for each.
    frame_labels: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    # The table that listed it, which tells its rows from another table's.
    manifest: Path | None = None
    # Why this input could not be listed properly; it becomes an error row.
    problem: str | None = None
    # As the user states it; it is then not detected.
    language: str | None = None
    # Its row of the user's table, under the user's own titles.
    columns: Mapping[str, Any] = field(default_factory=dict, repr=False)
    # Who speaks when, and how many do, if the user knows.
    rttm: Path | None = None
    speakers: int | None = None

    def __post_init__(self) -> None:
        """An RTTM file has no words, but users hand it over wherever a transcript goes."""
        if self.transcript and self.media and str(self.transcript).lower().endswith(".rttm"):
            object.__setattr__(self, "rttm", self.transcript)
            object.__setattr__(self, "transcript", None)

    @property
    def is_blank(self) -> bool:
        """A question that was left unanswered."""
        return self.text is None and not (
            self.media or self.transcript or self.crops or self.problem
        )

    @property
    def needs_transcribing(self) -> bool:
        return self.media is not None and self.transcript is None and self.text is None

    @property
    def group(self) -> str:
        """Answers of one group stay on one side of every split."""
        return self.participant or self.id


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file, folder or sheet among the inputs that gave no answer."""

    name: str
    reason: str


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None


@dataclass(frozen=True, slots=True)
class Cue:
    """One piece of evidence. `first_word` and `last_word` index `Analysis.words`, inclusive."""

    channel: Channel
    kind: str
    start: float | None
    end: float | None
    text: str | None = None
    first_word: int | None = None
    last_word: int | None = None


@dataclass(frozen=True, slots=True)
class Moment:
    """A passage in which the model finds A/H.

    `start_char` and `end_char` slice the text that was given or, failing that, the transcript.
    """

    start: float | None
    end: float | None
    probability: float
    text: str
    first_word: int | None = None
    last_word: int | None = None
    start_char: int | None = None
    end_char: int | None = None

    @property
    def word_indices(self) -> range:
        """Empty for a window in which nothing was said."""
        if self.first_word is None or self.last_word is None:
            return range(0)
        return range(self.first_word, self.last_word + 1)


@dataclass(frozen=True, slots=True)
class Part:
    """One of the answers that a long recording or transcript was split into."""

    start: float | None
    end: float | None
    status: Status
    reason: str | None
    probability: float | None
    label: int | None
    text: str
    first_word: int
    last_word: int
    rationale: str | None = None


@dataclass(frozen=True, slots=True)
class Speaker:
    """One of the people in a conversation, numbered in the order of their first words."""

    name: str
    number: int
    seconds: float | None
    words: int
    first_words: str
    # Their longest stretch of talk, to hear who they are.
    sample_start: float | None = None
    sample_end: float | None = None


@dataclass(frozen=True, slots=True)
class SpeakerTurn:
    """Only the analysed speaker's turns have more than the first four fields."""

    speaker: str | None
    start: float | None
    end: float | None
    text: str
    first_word: int | None = None
    last_word: int | None = None
    probability: float | None = None
    # What the others said just before.
    before: str | None = None


@dataclass(frozen=True, slots=True)
class Unusable:
    """A stretch that one channel could not be measured in."""

    channel: Channel
    start: float
    end: float
    reason: str


@dataclass(frozen=True, slots=True)
class Contours:
    """Pitch in Hz and loudness in dB, `rate` values a second from 0; None where there is none."""

    rate: float
    pitch: tuple[float | None, ...]
    loudness: tuple[float | None, ...]


@dataclass(frozen=True, slots=True)
class Analysis:
    """The result for one answer. `probability` and `label` are None unless `status` is "ok"."""

    id: str
    status: Status
    reason: str | None = None
    probability: float | None = None
    label: int | None = None
    threshold: float | None = None
    used: tuple[Channel, ...] = ()
    duration: float | None = None
    language: str | None = None
    transcript: str | None = None
    words: tuple[Word, ...] = ()
    moments: tuple[Moment, ...] = ()
    cues: tuple[Cue, ...] = ()
    warnings: tuple[str, ...] = ()
    participant: str | None = None
    question: str | None = None
    model: str | None = None
    # The transcriber's name, the transcript file's, or "text".
    transcript_source: str | None = None
    # Every passage or window with its score, whether or not it became a moment.
    curve: tuple[Moment, ...] = ()
    unusable: tuple[Unusable, ...] = ()
    media: str | None = None
    audio_track: int | None = None  # the one that was analysed, counted from 1
    # The share of a video in which the face was found.
    face_coverage: float | None = None
    # A language model's reasons, where one gave a second opinion.
    rationale: str | None = None
    # The answers within a long input.
    parts: tuple[Part, ...] = ()
    # What kind of error it is, for programs.
    cause: Cause | None = None
    # Made without something that may be there next time: the face models, or a reasoner's reply.
    incomplete: bool = False
    # The part of the speaker's words that lie in moments.
    share: float | None = None
    # Where the question's base rate was used: the probability from the answer alone.
    without_question: float | None = None
    # Whose words these are and, if several people speak, who they are and every turn.
    speaker: str | None = None
    speakers: tuple[Speaker, ...] = ()
    turns: tuple[SpeakerTurn, ...] = ()
    # The answer's row of the user's table.
    columns: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)
    # For drawing. They are long, so `to_dict` leaves them out.
    contours: Contours | None = field(default=None, repr=False)

    @property
    def verdict(self) -> Verdict | None:
        return verdict_of(self.probability, self.threshold)

    def to_dict(self) -> dict[str, Any]:
        """The object that `demur analyze --json` prints."""
        names = (name for name in (*self.__slots__, "verdict") if name != "contours")
        columns = {title: _as_json(cell) for title, cell in self.columns.items()}
        return {name: _plain(getattr(self, name)) for name in names} | {"columns": columns}

    def to_stored(self) -> dict[str, Any]:
        """With the contours, for a page to be drawn from later."""
        return self.to_dict() | {"contours": _plain(self.contours)}

    def scored(self, probability: float) -> Analysis:
        probability = round(probability, 4)
        label = int(probability >= (self.threshold or 0))
        return replace(self, status="ok", reason=None, probability=probability, label=label)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Analysis:
        """The reverse of `to_dict`. Keys that this version does not know are passed over."""
        known = {name: fields[name] for name in cls.__slots__ if name in fields}
        for name, value in known.items():
            if name == "contours" and value:
                known[name] = Contours(
                    value["rate"], *map(tuple, (value["pitch"], value["loudness"]))
                )
            elif isinstance(value, list):
                kind = _ITEM_TYPES.get(name)
                known[name] = tuple(kind(**item) if kind else item for item in value)
        return cls(**known)

    def to_frame(self, table: Table = "answers") -> DataFrame:
        return Results([self]).to_frame(table)

    def _repr_html_(self) -> str | None:
        """How a notebook draws it; without a view, it shows the plain record."""
        return NOTEBOOK_VIEWS[-1](self) if NOTEBOOK_VIEWS else None


def verdict_of(probability: float | None, threshold: float | None) -> Verdict | None:
    if probability is None or threshold is None:
        return None
    if abs(probability - threshold) < UNCLEAR_MARGIN:
        return "unclear"
    return "likely" if probability > threshold else "unlikely"


_ITEM_TYPES: dict[str, type] = {
    "words": Word,
    "moments": Moment,
    "curve": Moment,
    "cues": Cue,
    "unusable": Unusable,
    "parts": Part,
    "speakers": Speaker,
    "turns": SpeakerTurn,
}


def _plain(value: Any) -> Any:
    """As `dataclasses.asdict`, which is ten times slower because it copies every value."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _as_json(cell: object) -> object:
    """A DataFrame's cells can be anything."""
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    return cell if cell is None or isinstance(cell, str | int) else str(cell)


class Results(tuple[Analysis, ...]):
    """Analyses in input order."""

    # Files and sheets that were found but not read, each with the reason.
    skipped: tuple[Skipped, ...] = ()

    def to_frame(self, table: Table = "answers") -> DataFrame:
        return as_frame(self, table)
