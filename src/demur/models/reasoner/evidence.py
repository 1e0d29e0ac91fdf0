"""The evidence summary that a reasoner reads."""

from typing import Any

import numpy as np

from demur.models.base import Features, Model, Prediction
from demur.signals import cache
from demur.signals.clip import Clip
from demur.signals.measures import cues

TOP_STRETCHES = 5
APART_SECONDS = 1.0

Evidence = dict[str, Any]


def measure_context(clip: Clip) -> cache.Arrays:
    """The words and cues, which a network's arrays do not keep."""
    found = [(cue.channel, cue.kind, cue.start, cue.end, cue.first_word) for cue in cues(clip)]
    return cache.pack({"words": [word.text for word in clip.words], "cues": found})


def summarise(model: Model, features: Features, prediction: Prediction) -> Evidence:
    """Nothing in it comes from a channel that the recipe leaves out or masks."""
    context, arrays, recipe = cache.unpack(features.arrays), features.arrays, model.config.recipe
    shown = recipe.unmasked
    visible = [cue for channel, *cue in context["cues"] if channel in shown]
    chosen: list[int] = []
    for index in np.argsort(-prediction.stretches, kind="stable").tolist():
        # Neighbouring windows say the same thing.
        near = np.abs(arrays["spans"][chosen, 0] - arrays["spans"][index, 0]) < APART_SECONDS
        if len(chosen) < TOP_STRETCHES and not near.any():
            chosen.append(index)

    def stretch(index: int) -> Evidence:
        (start, end), (first, stop) = (
            arrays["spans"][index].tolist(),
            arrays["words"][index].tolist(),
        )
        kinds = {
            kind
            for kind, begins, ends, word in visible
            if (word in range(first, stop) if begins is None else begins < end and ends > start)
        }
        return ({} if np.isnan(start) else {"start": round(start, 1), "end": round(end, 1)}) | {
            "probability": round(float(prediction.stretches[index]), 2),
            **({"words": " ".join(context["words"][first:stop])} if "language" in shown else {}),
            "cues": sorted(kinds),
            **model.explain(features, prediction, index),
        }

    top = [stretch(index) for index in chosen]
    # Only the columns that the recipe names: a manifest's others may be private.
    participant = {
        key: features.metadata[key] for key in recipe.context if key in features.metadata
    }
    return {
        **({"participant": participant} if participant else {}),
        "probability": round(prediction.probability, 2),
        "windows": len(prediction.stretches),
        **({"prototype": top[0]["prototype"]} if top and "prototype" in top[0] else {}),
        "top_windows": top,
        **({"transcript": " ".join(context["words"])} if "language" in shown else {}),
    }
