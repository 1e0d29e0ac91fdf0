"""The evidence summary that a reasoner reads."""

from typing import Any

import numpy as np

from demur.models.base import Features, Model, Prediction
from demur.signals import cache
from demur.signals.measure import Signals

TOP_STRETCHES = 5
APART_SECONDS = 1.0

Evidence = dict[str, Any]


def measure_context(signals: Signals) -> cache.Arrays:
    """The words and cues, which a network's arrays do not keep."""
    cues = [(cue.kind, cue.start, cue.end, cue.first_word) for cue in signals.cues]
    return cache.pack({"words": [word.text for word in signals.words], "cues": cues})


def summarise(model: Model, features: Features, prediction: Prediction) -> Evidence:
    context, arrays = cache.unpack(features.arrays), features.arrays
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
            for kind, begins, ends, word in context["cues"]
            if (word in range(first, stop) if begins is None else begins < end and ends > start)
        }
        return ({} if np.isnan(start) else {"start": round(start, 1), "end": round(end, 1)}) | {
            "probability": round(float(prediction.stretches[index]), 2),
            "words": " ".join(context["words"][first:stop]),
            "cues": sorted(kinds),
            **model.explain(features, prediction, index),
        }

    top = [stretch(index) for index in chosen]
    return {
        "probability": round(prediction.probability, 2),
        "windows": len(prediction.stretches),
        **({"prototype": top[0]["prototype"]} if top and "prototype" in top[0] else {}),
        "top_windows": top,
        "transcript": " ".join(context["words"]),
    }
