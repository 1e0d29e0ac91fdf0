"""Divide answers so that no participant is on both sides."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from demur.errors import InputError
from demur.records import SPLITS, Answer

HELD_OUT_PARTS = 6  # one sixth of the participants each for validation and test


def grouped_folds(answers: Sequence[Answer], folds: int, seed: int) -> np.ndarray:
    """The fold of each answer, balanced by label."""
    groups = [answer.group for answer in answers]
    if len(set(groups)) < folds:
        raise InputError(f"{folds} folds need {folds} participants; there are {len(set(groups))}")
    labels = [answer.label for answer in answers]
    assigned = np.zeros(len(answers), int)
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            for fold, (_, held) in enumerate(splitter.split(assigned, labels, groups)):
                assigned[held] = fold
        except ValueError as error:
            raise InputError(f"too few labelled answers for {folds} folds") from error
    return assigned


def held_out(answers: Sequence[Answer], seed: int = 0) -> np.ndarray:
    """Pick about a sixth of the participants."""
    people = len({answer.group for answer in answers})
    commonest = int(np.bincount([answer.label or 0 for answer in answers]).max(initial=0))
    if min(people, commonest) < 2:
        raise InputError("too few participants to hold any out; add more, or a split column")
    return grouped_folds(answers, min(HELD_OUT_PARTS, people, commonest), seed) == 0  # type: ignore[no-any-return]


def check_splits(answers: Sequence[Answer]) -> None:
    if not any(answer.split for answer in answers):
        return
    seen: dict[str, set[str]] = defaultdict(set)
    for answer in answers:
        if answer.split not in SPLITS:
            found = f'the split "{answer.split}"' if answer.split else "no split"
            raise InputError(f"{answer.id} has {found}; give every row train, val or test")
        if answer.participant:
            seen[answer.participant].add(answer.split)
    for participant, splits in seen.items():
        if len(splits) > 1:
            raise InputError(
                f"participant {participant} is in more than one split "
                f"({' and '.join(sorted(splits))}); each must be in only one"
            )


def with_splits(answers: Sequence[Answer]) -> list[Answer]:
    """Keep the data's own splits. Without any, hold out participants for test and validation."""
    if any(answer.split for answer in answers):
        return list(answers)
    test = held_out(answers)
    rest = np.flatnonzero(~test)
    splits = np.where(test, "test", "train")
    splits[rest[held_out([answers[index] for index in rest.tolist()])]] = "val"
    return [
        replace(answer, split=str(split)) for answer, split in zip(answers, splits, strict=True)
    ]
