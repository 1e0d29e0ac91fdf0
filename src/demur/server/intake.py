"""Add a study's own files to review, leaving them where they are."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from demur.batch import analyze_answers
from demur.models.base import Model
from demur.outputs.phrases import printable
from demur.progress import progress
from demur.records import Answer
from demur.server.analyzing import playback
from demur.server.store import Store
from demur.signals.cache import digest

log = logging.getLogger(__name__)


def add_to_review(answers: Sequence[Answer], model: Model, folder: Path) -> None:
    """Those that an earlier run added are passed over, so the same command can be run daily."""
    store = Store(folder)
    known = store.sources()
    answers = [answer for answer in answers if not answer.is_blank]
    new = {source: answer for answer in answers if (source := _source(answer)) not in known}
    analyses = progress(analyze_answers(list(new.values()), model), "Analysing", len(new))
    added = 0
    for (source, answer), found in zip(new.items(), analyses if new else (), strict=True):
        for at, analysis in enumerate(found):
            if analysis.status == "error":
                log.warning("Leaving out %s", printable(f"{answer.id}: {analysis.reason}"))
                continue
            own = replace(answer, speaker=analysis.speaker) if len(found) > 1 else answer
            # The last speaker marks the answer as added.
            store.add(
                own,
                analysis,
                playback(answer, analysis),
                source if at == len(found) - 1 else f"{source} {at}",
            )
            added += 1
    log.info("Added %d answers to review; %d were there already.", added, len(answers) - len(new))


def _source(answer: Answer) -> str:
    paths = (path and str(path.resolve()) for path in (answer.media, answer.transcript))
    choices = (answer.speaker, answer.audio_track, answer.audio_channel)
    return digest(*paths, answer.text and (answer.id, answer.text), *choices)
