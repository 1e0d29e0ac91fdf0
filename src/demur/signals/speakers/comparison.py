"""Ask the network whether two sets of frames are one person, by playing it a clip of each."""

import numpy as np

from demur.inputs.runs import frame
from demur.signals.speakers.attribution import likelihoods
from demur.signals.speakers.segmentation import HOP, TRACKS, activity
from demur.signals.speakers.talk import Talk

CLIP, GAP = frame(5), frame(0.5)
PRE_EMPHASIS = 0.95
FEWEST_TRIALS, MOST_TRIALS, FRAMES_PER_TRIAL = 2, 8, frame(20)
DOUBT = 0.4  # trials go on while they average this part of the contrast needed
# The network misses similar voices far more often than it invents one, unless a clip is only a
# laugh or a shout. So the contrast needed depends on what else points to two people.
IN_CONVERSATION, USUALLY, FOR_A_SCRAP = 0.15, 0.45, 0.8
# The oddest tenth of a long talk is odd even for one person.
FOR_A_FEW_OF_MANY = 0.65
# A conversation: turns, a fair share each, and timbres this far apart in log likelihood a frame.
FEWEST_CHANGES = 4
FAIR_SHARE, FAIR_SHARE_AT_LENGTH, AT_LENGTH = 0.2, 0.1, frame(60)
DISTINCT, MOST_PER_FRAME = 3.5, 10


def difference(talk: Talk, first: np.ndarray, second: np.ndarray) -> float:
    """Above 1 for two people."""
    fewer, more = sorted((len(first), len(second)))
    enough = FEWEST_TRIALS + fewer // FRAMES_PER_TRIAL
    few_of_many = more >= AT_LENGTH and fewer < FAIR_SHARE_AT_LENGTH * (fewer + more)
    needed = FOR_A_FEW_OF_MANY if few_of_many else USUALLY
    if fewer >= CLIP and converse(talk, first, second):
        needed, enough = IN_CONVERSATION, MOST_TRIALS
    elif _heard_as_one(talk, first, second):
        needed, enough = FOR_A_SCRAP if fewer < CLIP else needed, enough - 1
    heard: list[float] = []
    while len(heard) < MOST_TRIALS and (len(heard) < enough or np.mean(heard) > DOUBT):
        heard.append(_contrast(talk, first, second, len(heard)) / needed)
    return float(np.mean(heard))


def _heard_as_one(talk: Talk, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether they are mostly on one track, in the windows that hold both."""
    one, other = (
        np.bincount(talk.track[frames], minlength=TRACKS * len(talk.windows)).reshape(-1, TRACKS)
        for frames in (first, second)
    )
    side_by_side = np.minimum(one.sum(axis=1), other.sum(axis=1)).sum()
    return bool(np.minimum(one, other).sum() > side_by_side / 2)


def converse(talk: Talk, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether they look like two people in conversation, without asking the network."""
    in_first = np.argsort(np.concatenate([first, second])) < len(first)
    fewer = min(len(first), len(second))
    fair = fewer / len(in_first) >= (FAIR_SHARE if fewer < AT_LENGTH else FAIR_SHARE_AT_LENGTH)
    if not fair or np.count_nonzero(np.diff(in_first)) < FEWEST_CHANGES:
        return False
    fits = likelihoods(talk, [[first], [second]])
    lead = (fits[:, 0] - fits[:, 1]).clip(-MOST_PER_FRAME, MOST_PER_FRAME)
    one, other = (lead[frames[talk.clear[frames]]].mean() for frames in (first, second))
    return bool((one - other) / 2 > DISTINCT)


def _contrast(talk: Talk, first: np.ndarray, second: np.ndarray, trial: int) -> float:
    """From 0 to 1. Trials differ in the clips, their order, and whether the treble is raised."""
    place = (0.5 + 0.382 * trial) % 1  # the golden section spreads any number of trials evenly
    clips = []
    for frames in (second, first) if trial % 2 else (first, second):
        clip = talk.sound(frames[round(place * max(0, len(frames) - CLIP)) :][:CLIP])
        if trial % 4 in (1, 2):
            clip[1:] -= PRE_EMPHASIS * clip[:-1]
        clips.append(clip / (clip.std() + 1e-9))  # loudness must not count
    chances = activity(np.concatenate([clips[0], np.zeros(GAP * HOP), clips[1]]))
    split = len(clips[0]) // HOP
    one, other = chances[:split].mean(axis=0), chances[split + GAP :].mean(axis=0)
    return 1 - float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other)))
