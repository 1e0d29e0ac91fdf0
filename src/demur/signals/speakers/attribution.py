"""Give each frame of the talk to the person whom it sounds like."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from demur.inputs.runs import frame
from demur.inputs.voices import best_path
from demur.signals.speakers.segmentation import TRACKS
from demur.signals.speakers.talk import Talk
from demur.signals.speakers.timbre import typical_covariance

# Sets of frames of the talk, each of one timbre: a person may move, or music may start.
Person = list[np.ndarray]

STEP = 5  # frames that are decided together
# A timbre from little sound fits its own frames too well, so each second is judged by the rest.
HELD_OUT, FEW_FRAMES = frame(1), range(frame(3), frame(60))
# These are log likelihoods, of which one frame can give at most CLEAREST.
CLEAREST = 4.0
TRACK_TRUST = 0.3  # for each frame that stays with the rest of its track
SHARED_WINDOW_COST = 40.0  # for two tracks of one window to be one person
CHANGE_COST, IN_PAUSE, AS_HEARD = 200.0, 50.0, 20.0


def likelihoods(talk: Talk, people: Sequence[Person]) -> np.ndarray:
    """For each frame and each person, as a logarithm."""
    prior = typical_covariance([talk.timbre(frames) for person in people for frames in person])
    fits = np.full((len(talk.cepstra), len(people)), -np.inf, np.float32)
    for index, person in enumerate(people):
        for frames in person:
            timbre = talk.timbre(frames)
            fit = timbre.log_likelihood(talk.cepstra, prior)
            if len(frames) in FEW_FRAMES:
                for part in np.array_split(frames, len(frames) // HELD_OUT):
                    rest = timbre - talk.timbre(part)
                    fit[part] = rest.log_likelihood(talk.cepstra[part], prior)
            weight = np.log(len(frames) / sum(map(len, person)))
            fits[:, index] = np.logaddexp(fits[:, index], fit + weight)
    return fits


def attribute(talk: Talk, people: Sequence[Person]) -> np.ndarray:
    """For each frame and each person, whether they are talking."""
    fits = likelihoods(talk, people)
    fits = np.maximum(fits - fits.max(axis=1, keepdims=True), -CLEAREST) * talk.clear[:, None]
    tracked = np.zeros(fits.shape, bool)
    for window in talk.windows:
        for track, person in _owners(talk.active[window], fits[window]).items():
            tracked[window, person] |= talk.active[window, track]
    fits[tracked] += TRACK_TRUST

    steps = np.arange(0, len(fits), STEP)
    path = best_path(np.add.reduceat(fits, steps), np.minimum.reduceat(_costs(talk), steps)[1:])
    talking = np.eye(len(people), dtype=bool)[np.repeat(path, STEP)[: len(fits)]]
    heard = talk.active.sum(axis=1, keepdims=True)
    return talking & ((heard > 0) | talk.speech[:, None]) | tracked & (heard > 1)  # type: ignore[no-any-return]


def _owners(active: np.ndarray, fits: np.ndarray) -> dict[int, int]:
    """Who each of a window's tracks is."""
    tracks = np.flatnonzero(active.any(axis=0)).tolist()
    totals = [fits[active[:, track]].sum(axis=0) for track in tracks]

    def score(owners: tuple[int, ...]) -> float:
        fit = sum(float(total[owner]) for total, owner in zip(totals, owners, strict=True))
        return fit + SHARED_WINDOW_COST * len(set(owners))

    likeliest = (np.argsort(-total, kind="stable")[:TRACKS].tolist() for total in totals)
    return dict(zip(tracks, max(product(*likeliest), key=score), strict=True))


def _costs(talk: Talk) -> np.ndarray:
    """Of a change of voice at each frame: less in a pause, least where the network heard one."""
    costs = np.where((talk.track < 0) | ~talk.speech, IN_PAUSE, CHANGE_COST)
    alone = np.flatnonzero(talk.track >= 0)
    for at in np.flatnonzero(np.diff(talk.track[alone])):
        before, after = alone[at : at + 2]
        same_window = talk.track[before] // TRACKS == talk.track[after] // TRACKS
        costs[before + 1 : after + 1] = AS_HEARD if same_window else IN_PAUSE
    return costs
