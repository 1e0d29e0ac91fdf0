"""How well the coders agree, with each other and with the model."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from demur.server.store import Store


def kappa(pairs: Sequence[tuple[int, int]]) -> float | None:
    """Cohen's, for two raters' 0s and 1s. None if both only ever gave the same one label."""
    count = len(pairs)
    first, second = (sum(labels) for labels in zip(*pairs, strict=True))
    by_chance = first * second + (count - first) * (count - second)
    agreed = count * sum(one == other for one, other in pairs)
    return None if by_chance == count**2 else (agreed - by_chance) / (count**2 - by_chance)


def agreement(store: Store, *, blind: bool = False) -> list[dict[str, Any]]:
    """For each pair of coders, then each coder and the model, whose `second` is None.

    With `blind`, only over the labels that were given blind.
    """
    labels: dict[str | None, dict[str, int]] = {}
    for key, codings in store.codings.by_answer().items():
        for coder, coded in codings.items():
            label = coded.label if coded.independent is None else coded.independent
            if label is not None and coded.made_on is None and (coded.blind or not blind):
                labels.setdefault(coder, {})[key] = label
    coders = sorted(filter(None, labels))
    labels[None] = {one.key: one.label for one in store.answers() if one.label is not None}
    rows = []
    for first, second in [*combinations(coders, 2), *((coder, None) for coder in coders)]:
        ours, theirs = labels[first], labels[second]
        if pairs := [(ours[key], theirs[key]) for key in ours if key in theirs]:
            same = sum(one == other for one, other in pairs)
            figures = {"n": len(pairs), "agreed": same, "kappa": kappa(pairs)}
            rows.append({"first": first, "second": second} | figures)
    return rows
