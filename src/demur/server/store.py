"""Answers saved for review: their rows, their files, and the trace that deleted ones leave."""

import json
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock

from demur.errors import InputError
from demur.inputs.files import check_file
from demur.inputs.grids import cell_text
from demur.inputs.tables import column_name
from demur.outputs.annotations import is_timed
from demur.outputs.report.pages import encoded
from demur.outputs.report.view import extent
from demur.records import Analysis, Answer
from demur.server import keeping
from demur.server.codings import Codings
from demur.server.database import answer_row, explaining, now, transaction
from demur.server.identity import Identity, label_of, origin_of, who_of
from demur.signals import cache
from demur.signals.loading import subject_of, subject_of_words

FILES, LOCK = "files", "files.lock"
# In place of a model's digest, where the files no longer gave the words that were coded.
WORDS_ONLY = "words only"
LARGE_BYTES = 2**20
MOST_DRIFT_SECONDS = 2


@dataclass(frozen=True)
class Saved:
    """An answer's row, without its analysis. Its paths are relative to the store, or absolute."""

    key: str
    name: str
    participant: str | None
    question: str | None
    probability: float | None
    threshold: float | None
    label: int | None
    timed: bool
    extent: float
    media: str | None
    transcript: str | None
    typed: bool  # the transcript is text as it was typed, with no layout
    rttm: str | None
    speaker: str | None
    speakers: int | None
    language: str | None
    track: int | None
    channel: int | None
    playable: str | None
    player: str | None
    model: str | None  # the digest of the one that scored it
    origin: str | None  # the table or folder that listed it
    voice: str | None  # tells apart the speakers of one input, where all were asked for
    subject: str | None  # what the feature cache knows it by
    edition: int  # counts the changes to what is coded
    saved: str
    identity: Identity


@dataclass(frozen=True)
class Entry:
    """A result to keep, in place of an `earlier` one if the answer is there already."""

    answer: Answer
    analysis: Analysis
    identity: Identity
    earlier: Saved | None = None
    voice: str | None = None


_COLUMNS = f"{', '.join(Saved.__annotations__)}, source"


class Store:
    """Any thread or process may call it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.codings = Codings(self.folder)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this from deciding what to put or delete until it is done."""
        with explaining(self.folder):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(self.folder / LOCK):
                yield

    def answers(self) -> list[Saved]:
        """Least certain first. Those with no score come last, having nothing to correct."""
        order = "probability IS NULL, abs(probability - threshold), rowid"
        with transaction(self.folder) as database:
            rows = database.execute(f"SELECT {_COLUMNS} FROM answers ORDER BY {order}")
            return list(map(_saved, rows))

    def answer(self, key: str) -> Saved:
        with transaction(self.folder) as database:
            return _saved(answer_row(database, _COLUMNS, key))

    def analysis(self, key: str) -> Analysis:
        with transaction(self.folder) as database:
            return _analysis(database, key)

    def file_digest(self, path: Path) -> str:
        """Remembered, so that a study's recordings are not all read at every start."""
        check_file(path)
        if (about := path.stat()).st_size < LARGE_BYTES:
            return cache.file_digest(path)
        stamp = cache.digest(path.resolve(), about.st_size, about.st_mtime_ns, about.st_ctime_ns)
        with transaction(self.folder) as database:
            query = "SELECT digest FROM digests WHERE stamp = ?"
            if known := database.execute(query, (stamp,)).fetchone():
                return str(known[0])
        digest = cache.file_digest(path)
        with transaction(self.folder, create=True) as database:
            database.execute("REPLACE INTO digests VALUES (?, ?)", (stamp, digest))
        return digest

    def inputs(self, saved: Saved, analysis: Analysis) -> Answer:
        """What it was analysed from. An `InputError` says if a file has gone or has changed."""
        media, words, rttm = (
            self.folder / name if name else None
            for name in (saved.media, saved.transcript, saved.rttm)
        )
        for path in filter(None, (media, words, rttm)):
            if not path.is_file():
                raise InputError(f"{path} has gone")
            if not path.is_relative_to(self.folder) and self._has_changed(path, saved):
                raise InputError(f"{path} has changed")
        text = words.read_bytes().decode() if words and saved.typed else None
        cells = {column_name(title): cell_text(cell) for title, cell in analysis.columns.items()}
        return Answer(
            *(saved.name, media, None if saved.typed else words, text),
            *(saved.speaker, saved.question, saved.participant),
            audio_track=saved.track,
            audio_channel=saved.channel,
            language=saved.language,
            rttm=rttm,
            speakers=saved.speakers,
            metadata={name: cell.strip() for name, cell in cells.items() if cell.strip()},
            columns=analysis.columns,
        )

    def _has_changed(self, path: Path, saved: Saved) -> bool:
        if saved.identity.recording:
            return self.file_digest(path) != saved.identity.recording
        # 0.2.0 kept no digest, and only whole seconds.
        return path.stat().st_mtime >= datetime.fromisoformat(saved.saved).timestamp() + 1

    def put(self, entries: Sequence[Entry], model: str) -> list[str]:
        """All or none of them. An upload's recording moves here; a study's stays where it is."""
        keys = [entry.earlier.key if entry.earlier else uuid4().hex[:16] for entry in entries]
        with explaining(self.folder), ExitStack() as on_failure:
            rows = []
            for key, entry in zip(keys, entries, strict=True):
                on_failure.callback(self._prune, key, entry.earlier)
                rows.append(self._stage(key, entry, model))
            with transaction(self.folder, create=True) as database:
                for row, entry in zip(rows, entries, strict=True):
                    if entry.earlier:
                        row["edition"] = _flag_codings(database, entry.earlier, entry)
                    _write(database, row)
            on_failure.pop_all()
        for key, entry in zip(keys, entries, strict=True):
            saved = self.answer(key)
            self._prune(key, saved)
            if entry.earlier and (before := entry.earlier.subject) and before != saved.subject:
                cache.forget([before])  # or it would outlive the answer's deletion
        return keys

    def _stage(self, key: str, entry: Entry, model: str) -> dict[str, Any]:
        """Write its files beside any earlier ones, and give its row."""
        answer, analysis, earlier = entry.answer, entry.analysis, entry.earlier
        upload, subject = entry.identity.study is None, subject_of(answer)
        folder = self.folder / FILES / key / uuid4().hex[:8]
        (self.folder / FILES).mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True)
        words, rttm = keeping.keep_words(answer, folder), keeping.keep_voices(answer, folder)
        media = answer.media and answer.media.absolute()
        if media and upload:
            media = keeping.keep_recording(media, folder)
        playable: Path | None
        if (
            earlier
            and earlier.playable not in {None, earlier.media}
            and earlier.identity.recording == entry.identity.recording
            and earlier.identity.choices == entry.identity.choices
        ):
            playable, player = self.folder / str(earlier.playable), earlier.player
        else:
            playable, player = keeping.keep_playable(media, analysis, folder)
        paths = {"media": media, "transcript": words, "rttm": rttm, "playable": playable}
        return {
            "key": key,
            **_scores(analysis, model),
            **{column: self._name(path) for column, path in paths.items()},
            "typed": answer.transcript is None and answer.text is not None,
            # By name, since "participant" or "all" is a question and this is its answer.
            "speaker": chosen_speaker(analysis) or answer.speaker,
            "speakers": answer.speakers,
            "language": answer.language,
            "track": answer.audio_track,
            "channel": answer.audio_channel,
            "player": player,
            "origin": None if upload else str(origin_of(answer)),
            "voice": entry.voice,
            "subject": subject,
            "identity": entry.identity.to_json(),
            "source": None,
            "saved": now(),
        }

    def _name(self, path: Path | None) -> str | None:
        """Relative where it can be, so that the store can be moved."""
        if path and path.is_relative_to(self.folder / FILES):
            return path.relative_to(self.folder).as_posix()
        return str(path) if path else None

    def _prune(self, key: str, saved: Saved | None) -> None:
        names = (saved.media, saved.transcript, saved.rttm, saved.playable) if saved else ()
        keeping.prune(self.folder / FILES / key, {self.folder / name for name in names if name})

    def rescore(self, key: str, analysis: Analysis, model: str) -> None:
        """Another model's result for the same words."""
        scores = _scores(analysis, model)
        changes = ", ".join(f"{column} = :{column}" for column in scores)
        with transaction(self.folder) as database:
            query = f"UPDATE answers SET {changes} WHERE key = :key"
            database.execute(query, scores | {"key": key})

    def delete(self, key: str | None) -> None:
        """Remove one answer, or with None all, with its codings, files and cached features."""
        if not key and not self.folder.exists():
            return
        with self.changing():
            doomed = [self.answer(key)] if key else self.answers()
            # First, so that after a failure the answer is still there to be deleted again.
            if doomed:
                cache.forget(subject for saved in doomed for subject in self._subjects(saved))
            with transaction(self.folder) as database:
                for saved in doomed:
                    database.execute("DELETE FROM answers WHERE key = ?", (saved.key,))
                    trace = (saved.identity.to_json(), saved.voice and cache.digest(saved.voice))
                    if saved.identity.place:
                        database.execute("INSERT INTO deleted VALUES (?, ?)", trace)
                if key is None:
                    database.execute("DELETE FROM coders")
            # By pattern, so that a save which a kill cut short goes too.
            for folder in (self.folder / FILES).glob(key or "[0-9a-f]" * 16):
                shutil.rmtree(folder)

    def _subjects(self, saved: Saved) -> Iterator[str]:
        """As it was given, and as an export holds it once its files have gone."""
        analysis = self.analysis(saved.key)
        yield subject_of_words([word.text for word in analysis.words])
        with suppress(InputError):
            yield saved.subject or subject_of(self.inputs(saved, analysis))

    def deleted(self) -> dict[Identity, set[str | None]]:
        """A study's deleted answers: the digests of their voices, or None for the whole input."""
        found: dict[Identity, set[str | None]] = {}
        with transaction(self.folder) as database:
            for identity, voice in database.execute("SELECT identity, voice FROM deleted"):
                found.setdefault(Identity.from_json(identity), set()).add(voice)
        return found

    def follow_deleted(self, changes: dict[Identity, Identity | None]) -> None:
        """Know each by its new identity from now on or, with None, let it be added again."""
        with transaction(self.folder) as database:
            for number, text in database.execute("SELECT rowid, identity FROM deleted").fetchall():
                old = Identity.from_json(text)
                if (new := changes.get(old, old)) is None:
                    database.execute("DELETE FROM deleted WHERE rowid = ?", (number,))
                elif new != old:
                    query = "UPDATE deleted SET identity = ? WHERE rowid = ?"
                    database.execute(query, (new.to_json(), number))


def _saved(row: Sequence[Any]) -> Saved:
    fields = dict(zip(Saved.__annotations__, row[:-1], strict=True))
    if stored := fields.pop("identity"):
        return Saved(**fields, identity=Identity.from_json(stored))
    # 0.2.0 knew an answer only by its `source`.
    files = (fields["media"], None if fields["typed"] else fields["transcript"])
    who = who_of(fields["participant"], fields["question"])
    identity = Identity(who, label_of(fields["name"], *files), row[-1], not any(files))
    return Saved(**fields, identity=identity)


def _analysis(database: sqlite3.Connection, key: str) -> Analysis:
    return Analysis.from_dict(json.loads(answer_row(database, "analysis", key)[0]))


def _scores(analysis: Analysis, model: str) -> dict[str, Any]:
    return {
        "name": encoded(analysis.id).decode(),
        "participant": analysis.participant,
        "question": analysis.question,
        "probability": analysis.probability,
        "threshold": analysis.threshold,
        "label": analysis.label,
        "timed": is_timed(analysis),
        "extent": extent(analysis),
        "model": model,
        "analysis": json.dumps(analysis.to_stored()),
    }


def _write(database: sqlite3.Connection, row: dict[str, Any]) -> None:
    """Not with REPLACE, which would delete the answer's codings."""
    changes = ", ".join(f"{column} = :{column}" for column in row if column != "key")
    database.execute(
        f"INSERT INTO answers ({', '.join(row)}) VALUES (:{', :'.join(row)}) "
        f"ON CONFLICT (key) DO UPDATE SET {changes}",
        row,
    )


def chosen_speaker(analysis: Analysis) -> str | None:
    """Whose words were picked, if there were several people to pick from."""
    return analysis.speaker if analysis.speakers else None


def same_words(old: Analysis, new: Analysis, *, heard: bool) -> bool:
    """Whether a coding of one holds for the other. If both were `heard`, the wording may differ."""
    if is_timed(old) != is_timed(new):
        return False
    if heard:
        return chosen_speaker(old) == chosen_speaker(new)
    return old.transcript == new.transcript and all(
        abs((one.start or 0) - (other.start or 0)) < MOST_DRIFT_SECONDS
        for one, other in zip(old.words, new.words, strict=False)
    )


def _flag_codings(database: sqlite3.Connection, earlier: Saved, entry: Entry) -> int:
    """Mark those made on other words, and give the answer's edition."""
    old, new, answer = _analysis(database, earlier.key), entry.analysis, entry.answer
    same_sound = earlier.identity.recording in {None, entry.identity.recording} and (
        (earlier.track, earlier.channel) == (answer.audio_track, answer.audio_channel)
    )
    heard = earlier.transcript is None and answer.needs_transcribing
    if same_sound and same_words(old, new, heard=heard):
        return earlier.edition
    words = {"key": earlier.key, "old": old.transcript or "", "new": new.transcript or ""}
    # An edit that is taken back takes its flag with it.
    database.execute(
        "UPDATE codings SET made_on = CASE WHEN made_on IS NULL THEN :old "
        "WHEN made_on = :new AND :old != :new THEN NULL ELSE made_on END WHERE key = :key",
        words,
    )
    return earlier.edition + 1
