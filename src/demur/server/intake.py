"""Bring the store up to date with a study's own files, an upload, and the model in use."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from demur.analysis import analyze_clip, of_speaker
from demur.batch import analyze_answers
from demur.errors import InputError
from demur.models.base import Model
from demur.outputs.phrases import printable
from demur.progress import progress
from demur.records import Analysis, Answer
from demur.server.identity import DISTINCTIVE_WORDS, Identity, Matcher, identify
from demur.server.store import WORDS_ONLY, Entry, Saved, Store, same_words
from demur.signals import cache
from demur.signals.clip import Clip

log = logging.getLogger(__name__)

# What a model decides, as against what was measured.
_JUDGED = (
    *("status", "reason", "probability", "label", "threshold", "used", "model", "moments"),
    *("curve", "parts", "rationale", "without_question", "share"),
)


@dataclass
class _Given:
    """One input of the study, with the rows that it has and the voices that were deleted."""

    answer: Answer
    identity: Identity
    rows: list[Saved] = field(default_factory=list)
    deleted: set[str | None] = field(default_factory=set)


def add_to_review(
    answers: Sequence[Answer], model: Model, folder: Path, *, bring_back: bool = False
) -> None:
    """Add what is new and follow what has changed, so that the same command can be run daily."""
    store, digest = Store(folder), model.digest
    counts: Counter[str] = Counter()
    with store.changing():
        wanted = []
        for given in _recognised(answers, store, bring_back):
            if None in given.deleted or (given.deleted and not given.rows):
                counts["deleted"] += 1
            elif bring_back or _needs_analysing(given, model, digest):
                wanted.append(given)
            elif all(row.identity == given.identity for row in given.rows):
                counts["unchanged"] += len(given.rows)
            else:
                counts["updated"] += len(store.put(list(_relabelled(given, store)), digest))
        analysed = _analysed([given.answer for given in wanted], model, "Analysing")
        for given, found in zip(wanted, analysed, strict=True):
            entries = list(_entries(given, found))
            store.put(entries, digest)
            counts.update("updated" if entry.earlier else "added" for entry in entries)
    log.info(
        "Added %d answers to review and updated %d; %d were there already.",
        *(counts[name] for name in ("added", "updated", "unchanged")),
    )
    if counts["deleted"]:
        log.info("%d that were deleted stay out; --bring-back adds them.", counts["deleted"])
    codings = store.codings.by_answer().values()
    if outdated := sum(any(c.made_on is not None for c in one.values()) for one in codings):
        log.warning("%d answers have changed since they were coded; check them again.", outdated)


def _analysed(answers: list[Answer], model: Model, title: str) -> Iterator[list[Analysis]]:
    if answers:
        yield from progress(analyze_answers(answers, model), title, len(answers))


def _leave_out(answer: Answer, reason: object) -> None:
    log.warning("Leaving out %s", printable(f"{answer.id}: {reason}"))


def _identified(answers: Sequence[Answer], store: Store) -> Iterator[_Given]:
    places: set[str | None] = set()
    # Tables first: a file that is in one and also in a folder is the table's answer.
    for answer in sorted(answers, key=lambda answer: answer.manifest is None):
        try:
            if answer.problem:
                raise InputError(answer.problem)
            identity = identify(answer, store.file_digest)
        except (InputError, OSError) as error:
            _leave_out(answer, error)
            continue
        repeated = identity.place in places and not answer.manifest
        places.add(identity.place)
        if not (answer.is_blank or repeated):
            yield _Given(answer, identity)


def _recognised(answers: Sequence[Answer], store: Store, bring_back: bool) -> list[_Given]:
    found, deleted = list(_identified(answers, store)), store.deleted()
    rows: dict[Identity, list[Saved]] = defaultdict(list)
    for saved in store.answers():
        rows[saved.identity].append(saved)
    gone = {*deleted} - {*rows} | {one for one, its in rows.items() if _has_moved(its[0], store)}
    matched = Matcher([given.identity for given in found], [*rows, *deleted]).match(gone)
    for at, known in matched.items():
        found[at].rows = rows[known]
        found[at].deleted = set() if bring_back else deleted.get(known, set())
    followed = {known: None if bring_back else found[at].identity for at, known in matched.items()}
    store.follow_deleted(followed)
    return found


def _has_moved(saved: Saved, store: Store) -> bool:
    """A folder can stay behind without its files."""
    places = (saved.origin, saved.media, saved.transcript)
    return any(not (store.folder / place).exists() for place in places if place)


def _needs_analysing(given: _Given, model: Model, digest: str) -> bool:
    def basis(identity: Identity) -> object:
        return identity.content, model.config.recipe.columns and identity.details

    return not given.rows or any(
        (row.model, row.question, basis(row.identity))
        != (digest, given.answer.question, basis(given.identity))
        for row in given.rows
    )


def _relabelled(given: _Given, store: Store) -> Iterator[Entry]:
    """The earlier results, under the row's present id, participant and columns."""
    for row in given.rows:
        own = of_speaker(given.answer, row.voice) if row.voice else given.answer
        analysis = replace(
            store.analysis(row.key),
            id=own.id,
            participant=own.participant,
            media=str(own.media) if own.media else None,
            columns=own.columns or own.metadata,
        )
        yield Entry(given.answer, analysis, given.identity, row, row.voice)


def _entries(given: _Given, found: list[Analysis]) -> Iterator[Entry]:
    by_speaker = {row.speaker: row for row in given.rows}
    for analysis in found:
        if analysis.status == "error":
            _leave_out(given.answer, analysis.reason)
        elif cache.digest(analysis.speaker) not in given.deleted:
            earlier = by_speaker.get(analysis.speaker)
            if len(found) == len(given.rows) == 1:
                earlier = given.rows[0]
            voice = analysis.speaker if len(found) > 1 else None
            yield Entry(given.answer, analysis, given.identity, earlier, voice)


def keep_upload(store: Store, answer: Answer, analysis: Analysis, model: Model) -> str:
    """Saving it again updates it, and keeps its codings."""
    identity = identify(answer, cache.file_digest, upload=True)
    with store.changing():
        earlier = next(_saved_before(store, answer, analysis, identity), None)
        if earlier and earlier.origin:
            return earlier.key  # the study's own row has the last word
        if earlier:
            analysis = replace(
                analysis,
                participant=analysis.participant or earlier.participant,
                question=analysis.question or earlier.question,
            )
        return store.put([Entry(answer, analysis, identity, earlier)], model.digest)[0]


def _saved_before(
    store: Store, answer: Answer, analysis: Analysis, identity: Identity
) -> Iterator[Saved]:
    for saved in store.answers():
        if _material(saved, store) != identity.material or saved.channel != answer.audio_channel:
            continue
        old = store.analysis(saved.key)
        if old.audio_track != analysis.audio_track or (
            old.speakers and analysis.speakers and old.speaker != analysis.speaker
        ):
            continue
        details = ((saved.participant, answer.participant), (saved.question, answer.question))
        if not answer.media and any(was and now and was != now for was, now in details):
            continue
        if identity.typed:
            if answer.participant and saved.participant:
                yield saved
        elif answer.media or saved.name == analysis.id or len(old.words) >= DISTINCTIVE_WORDS:
            yield saved


def _material(saved: Saved, store: Store) -> str | None:
    """0.2.0 kept no digest."""
    if saved.identity.material is None:
        with suppress(InputError):
            answer = store.inputs(saved, store.analysis(saved.key))
            return identify(answer, store.file_digest).material
    return saved.identity.material


def score_with(model: Model, folder: Path) -> None:
    """Score again whatever another model scored, so that a queue never mixes two."""
    store, digest = Store(folder), model.digest
    stale = [saved for saved in store.answers() if saved.model != digest]
    readable: dict[str, Answer] = {}
    for saved in stale:
        with suppress(InputError):
            readable[saved.key] = store.inputs(saved, store.analysis(saved.key))
    analysed = _analysed(list(readable.values()), model, "Scoring again")
    for saved in stale:
        old = store.analysis(saved.key)
        new, *more = next(analysed) if saved.key in readable else [old]
        heard = saved.transcript is None
        if more or new is old or new.status == "error" or not same_words(old, new, heard=heard):
            # Not under the model's digest, so that its files are tried again at the next start.
            store.rescore(saved.key, _from_its_words(old, model), WORDS_ONLY)
        else:
            new = replace(new, media=old.media, transcript_source=old.transcript_source)
            store.rescore(saved.key, new, digest)
    if stale:
        log.info("Scored %d saved answers again, with the model %s.", len(stale), model.config.name)


def _from_its_words(old: Analysis, model: Model) -> Analysis:
    """For an answer whose files no longer give the words that were coded."""
    note = "scored from the saved words alone, since its files no longer give them"
    clip = Clip(old.words, language=old.language, turns=[(0, len(old.words))])
    new = analyze_clip(clip, Answer(old.id, question=old.question), model)
    return replace(
        old,
        **{name: getattr(new, name) for name in _JUDGED},
        turns=tuple(replace(turn, probability=None) for turn in old.turns),
        warnings=(*new.warnings, note),
    )
