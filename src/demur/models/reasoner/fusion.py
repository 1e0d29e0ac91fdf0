"""Ask the reasoner about each answer, and blend its opinion with the network's (equation 4)."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from demur.compute.threads import map_in_order
from demur.errors import ModelError
from demur.models.base import Features, Model, Outcome, Prediction
from demur.models.reasoner.evidence import summarise
from demur.models.reasoner.prompt import Messages, Verdict, build_messages, is_grounded, parse_reply
from demur.models.store import needs_extra
from demur.progress import progress
from demur.signals import cache

_PROBLEMS = {
    "missing": "did not reply",
    "malformed": "gave a malformed reply",
    "ungrounded": "cited a time or words that are not in the evidence",
}


@dataclass(frozen=True)
class Opinion:
    outcome: Outcome
    verdict: Verdict | None = None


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

    def ask(messages: Messages) -> str | None:
        with needs_extra("the reasoner"):
            if url:
                from demur.models.reasoner.served import ask_server

                return ask_server(url, name, messages, recipe.reasoner_timeout)
            from demur.models.reasoner.local import load_reasoner

            return load_reasoner(name).ask(messages)

    def opinion(pair: tuple[Features, Prediction]) -> Opinion:
        evidence = summarise(model, *pair)
        messages = build_messages(evidence, recipe)
        entry = cache.entry_path(cache.digest("reply", url, name, messages))
        if pair[0].from_data_set and (held := cache.read_entry(entry)):
            reply = cache.unpack(held)
        elif (reply := ask(messages)) is None:
            return Opinion("missing")
        elif pair[0].from_data_set:
            cache.write_entry(entry, cache.pack(reply))
        verdict = parse_reply(reply)
        if verdict is None:
            return Opinion("malformed")
        return Opinion("used", verdict) if is_grounded(verdict, evidence) else Opinion("ungrounded")

    workers = min(len(batch), recipe.reasoner_concurrency) if url else 1
    opinions = map_in_order(opinion, zip(batch, predictions, strict=True), workers)
    return list(progress(opinions, "Reasoner", len(batch)))


def fuse(prediction: Prediction, opinion: Opinion, weight: float) -> Prediction:
    if opinion.verdict is None:
        note = f"the reasoner {_PROBLEMS[opinion.outcome]}, so the network's score stands"
        return replace(prediction, reasoner=opinion.outcome, warnings=(*prediction.warnings, note))
    verdict = opinion.verdict
    weighed = "" if weight else "; not counted in the probability"
    return replace(
        prediction,
        probability=(1 - weight) * prediction.probability + weight * verdict.probability,
        reasoner=opinion.outcome,
        rationale=f"{verdict.rationale} ({'A/H' if verdict.ah else 'no A/H'}{weighed})",
    )
