"""Recognise an answer after its row or file has been edited, renamed or moved."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from demur.outputs.origins import MADE_UP_ID
from demur.records import Answer
from demur.signals.cache import digest

# Two people can give the same answer in fewer words than this.
DISTINCTIVE_WORDS = 15


@dataclass(frozen=True)
class Identity:
    """Digests only, so that it can outlive a deleted answer. 0.2.0 left only the first four."""

    who: str  # the participant and the question
    label: str  # the id, and the files' names
    place: str | None  # the files' paths or the id and text, with the choices; None for an upload
    typed: bool  # it has no file
    study: str | None = None  # the path of the table, or of a loose file's folder
    name: str | None = None  # within the study
    numbered: bool = False  # the name is only a row's number
    distinctive: bool = False  # more than a few words that anyone could have typed
    material: str | None = None  # what the files hold, and the text
    recording: str | None = None
    choices: str | None = None
    details: str | None = None  # the rest of its row

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    @property
    def content(self) -> tuple[str | None, str | None]:
        return self.material, self.choices


def origin_of(answer: Answer) -> Path:
    file = answer.media or answer.transcript or Path()
    return (answer.manifest or file.parent).resolve()


def identify(answer: Answer, of_file: Callable[[Path], str], *, upload: bool = False) -> Identity:
    files = (answer.media, answer.transcript)
    recording, *others = (of_file(path) if path else None for path in (*files, answer.rttm))
    paths = [str(path.resolve()) if path else None for path in files]
    heard = (answer.speaker, answer.audio_track, answer.audio_channel)
    loose = None if answer.manifest else answer.media or answer.transcript
    # An id gets its table's path when another table of the run has the same id.
    name = (
        answer.id.removeprefix(f"{answer.manifest.as_posix()}/") if answer.manifest else answer.id
    )
    named = answer.participant and not _is_number(answer.participant)
    return Identity(
        who=who_of(answer.participant, answer.question),
        label=label_of(answer.id, *paths),
        # As 0.2.0 computed it.
        place=None if upload else digest(*paths, answer.text and (answer.id, answer.text), *heard),
        typed=not any(files),
        study=None if upload else digest(str(origin_of(answer))),
        name=digest(loose.name if loose else name),
        numbered=_is_number(name),
        distinctive=bool(recording or others[0] or named)
        or len((answer.text or "").split()) >= DISTINCTIVE_WORDS,
        material=digest(recording, *others, answer.text),
        recording=recording,
        choices=digest(*heard, answer.speakers, answer.language),
        details=digest(dict(answer.columns)),
    )


def _is_number(name: str) -> bool:
    """As Demur calls a row that has no id. It changes when a row is put in above."""
    return any(MADE_UP_ID.fullmatch(part) for part in (name, name.partition(", ")[2]))


def who_of(participant: str | None, question: str | None) -> str:
    return digest(None if _is_number(participant or "") else participant, question)


def label_of(name: str, *paths: str | None) -> str:
    return digest(name, *(Path(path).name for path in paths if path))


# What two sightings of one answer share, given its study; something false where it says nothing.
Clue = Callable[[Identity, str | None], Hashable]
# Surest first.
_AFTER_AN_EDIT: tuple[Clue, ...] = (
    lambda one, study: study and not one.numbered and (study, one.name),
    lambda one, study: (
        study and (one.numbered or one.distinctive) and (study, one.content, one.who)
    ),
    lambda one, _: one.recording and (one.recording, one.choices),
    lambda one, study: study and one.recording and (study, one.recording),
    lambda one, study: study and (study, one.name, one.who),
)


class Matcher:
    """Pairs each of a run's answers with at most one that the store knows, and the reverse."""

    def __init__(self, given: Sequence[Identity], known: Collection[Identity]) -> None:
        self._given, self._free = given, dict.fromkeys(known)
        self._pairs: dict[int, Identity] = {}

    def match(self, gone: Collection[Identity]) -> dict[int, Identity]:
        """By place in `given`. Those that are `gone` are no longer where they came from."""
        here = {one.study for one in self._given}
        standing = {one.study for one in self._free if one not in gone}
        alike = dict(self._lookalikes(here)) | {study: study for study in here}
        # A table that is still there may be another wave with the same ids, so no edit is assumed.
        same = {old: new for old, new in alike.items() if old == new or old not in standing}
        for studies in (same, alike):
            self._pair(
                lambda one, study: study and (study, one.name, one.content, one.who), studies
            )
        self._pair(lambda one, _: one.place, {}, lambda one: not (one.study and one.typed))
        for clue in _AFTER_AN_EDIT:
            self._pair(clue, same)

        # 0.2.0 kept no study, so there are only names to go by: of files that have moved, and of
        # typed answers beside others that were recognised.
        old = {one for one in self._free if one.place and not one.study}
        self._pair(
            lambda one, _: (one.label, one.who),
            {},
            lambda one: one in old and one in gone and not one.typed,
        )
        resumed = {
            None,
            *(self._given[at].study for at, one in self._pairs.items() if not one.study),
        }
        self._pair(
            lambda one, study: study in resumed and (one.label, one.who),
            {},
            lambda one: one in old and one.typed,
        )
        return self._pairs

    def _lookalikes(self, here: Collection[str | None]) -> Iterator[tuple[str | None, str | None]]:
        """Studies at another path that share half of their answers with one of this run."""

        def marks(one: Identity) -> Hashable:
            return None if one.numbered else one.name, one.recording or one.material

        holders: dict[Hashable, set[str | None]] = defaultdict(set)
        for one in self._given:
            holders[marks(one)].add(one.study)
        absent = [one for one in self._free if one.study and one.study not in here]
        shared = Counter((one.study, new) for one in absent for new in holders[marks(one)])
        sizes = Counter(one.study for one in (*self._given, *absent))
        # The best comes last, and stands.
        for (old, new), count in reversed(shared.most_common()):
            if 2 * count >= min(sizes[old], sizes[new]):
                yield old, new

    def _pair(
        self,
        clue: Clue,
        studies: dict[str | None, str | None],
        among: Callable[[Identity], bool] = lambda _: True,
    ) -> None:
        waiting: dict[Hashable, deque[Identity]] = defaultdict(deque)
        for one in filter(among, self._free):
            waiting[clue(one, studies.get(one.study))].append(one)
        for at, one in enumerate(self._given):
            if at not in self._pairs and (found := clue(one, one.study)) and waiting[found]:
                self._pairs[at] = waiting[found].popleft()
                del self._free[self._pairs[at]]
