"""Ask the reasoner about each answer, and blend its opinion with the network's (equation 4)."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from demur.compute.threads import map_in_order
from demur.errors import ModelError
from demur.models.base import Features, Model, Outcome, Prediction
from demur.models.reasoner.evidence import summarise
from demur.models.reasoner.prompt import (
    Messages,
    NoReplyError,
    Verdict,
    build_messages,
    is_grounded,
    parse_reply,
)
from demur.models.store import needs_extra
from demur.progress import progress
from demur.signals import cache

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Opinion:
    outcome: Outcome
    verdict: Verdict | None = None
    problem: str | None = None  # why there is no verdict


def reasoner_url() -> str | None:
    """Never saved with a model: one from someone else must not decide where transcripts go."""
    return os.environ.get("DEMUR_REASONER_URL") or None


def consult(
    model: Model, batch: Sequence[Features], predictions: Sequence[Prediction]
) -> list[Opinion]:
    recipe, url = model.config.recipe, reasoner_url()
    name = recipe.reasoner or ""
    if url is None and model.config.fusion and model.config.fusion.served:
        raise ModelError(
            f'{model.config.name} consults "{name}" through a server; give its address with '
            "--reasoner-url, or do without with --set reasoner=none"
        )

    def ask(messages: Messages) -> str:
        with needs_extra("the reasoner"):
            if url:
                from demur.models.reasoner.served import ask_server

                return ask_server(url, name, messages, recipe.reasoner_timeout)
            from demur.models.reasoner.local import load_reasoner

            return load_reasoner(name).ask(messages)

    def opinion(pair: tuple[Features, Prediction]) -> Opinion:
        evidence = summarise(model, *pair)
        messages = build_messages(evidence, recipe)
        subject, key = pair[0].cached_as, cache.digest("reply", url, name, messages)
        entry = cache.entry_path(cache.about(subject, key)) if subject else None
        held = cache.read_entry(entry) if entry else None
        verdict = parse_reply(cache.unpack(held)) if held else None
        if verdict is None:
            try:
                verdict = parse_reply(ask(messages))
            except NoReplyError as error:
                return Opinion("missing", problem=f"did not reply ({error})")
            if verdict is None:
                return Opinion("malformed", problem="gave a malformed reply")
            if entry:
                cache.write_entry(entry, cache.pack(verdict.model_dump_json()))
        return Opinion("used" if is_grounded(verdict, evidence) else "ungrounded", verdict)

    workers = min(len(batch), recipe.reasoner_concurrency) if url else 1
    asked = map_in_order(opinion, zip(batch, predictions, strict=True), workers)
    opinions = list(progress(asked, "Reasoner", len(batch)))
    problems = [one.problem for one in opinions if one.problem]
    if problems and batch[0].cached_as:  # an analysis has the warning in its result
        log.warning("No verdict on %d answer(s). The reasoner %s.", len(problems), problems[0])
    return opinions


def fuse(prediction: Prediction, opinion: Opinion, weight: float) -> Prediction:
    prediction, verdict = replace(prediction, reasoner=opinion.outcome), opinion.verdict
    if verdict is None:
        return _warned(prediction, f"the reasoner {opinion.problem}, so the network's score stands")
    fused = (1 - weight) * prediction.probability + weight * verdict.probability
    weighed = "" if weight else "; not counted in the probability"
    said = f"({'A/H' if verdict.ah else 'no A/H'}{weighed})"
    if opinion.outcome == "ungrounded":
        return _warned(
            replace(prediction, probability=fused),
            f"the reasoner's verdict {said} is given without its rationale, which cited a time or "
            "words that are not in the evidence",
        )
    return replace(prediction, probability=fused, rationale=f"{verdict.rationale} {said}")


def _warned(prediction: Prediction, note: str) -> Prediction:
    return replace(prediction, warnings=(*prediction.warnings, note))
