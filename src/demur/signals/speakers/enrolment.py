"""Who is there. Timbre proposes groups of frames, and the network says which are one person.

Timbre alone would split a person when music starts. The network alone misses many changes between
similar voices, and knows nobody from one window to the next.
"""

import numpy as np

from demur.inputs.runs import FRAME_RATE, frame
from demur.inputs.voices import is_speaker
from demur.signals.speakers.attribution import Person, attribute, likelihoods
from demur.signals.speakers.comparison import converse, difference
from demur.signals.speakers.segmentation import TRACKS
from demur.signals.speakers.talk import Talk
from demur.signals.speakers.timbre import group, typical_covariance

SHORTEST_VOICE = frame(0.8)
PIECE, SHORTEST_PIECE, PIECE_PAUSE = frame(2), frame(0.4), frame(0.15)
FEWEST_GROUPS, MOST_GROUPS, FRAMES_PER_GROUP = 2, 10, frame(20)
MOST_TIMBRES, FRAMES_PER_TIMBRE = 4, frame(60)
MOST_ODD_TRACKS, FRAMES_PER_ODD_TRACK = 12, frame(60)
ROUNDS = 2


def enrol(talk: Talk, count: int | None) -> list[Person]:
    alone = np.flatnonzero(talk.track >= 0)
    wanted = (count or 0) + min(MOST_GROUPS, FEWEST_GROUPS + len(alone) // FRAMES_PER_GROUP)
    groups = _settled(talk, _divided(talk, alone, wanted))
    voices = _voices(talk, groups)
    if count is not None and len(voices) < count:
        # The network cannot tell them apart, so timbre alone must.
        voices = _settled(talk, _grouped(talk, groups, count))
        voices = voices if len(voices) == count else _divided(talk, alone, count)
    elif count is not None:
        # The talk of a speaker too many goes to whoever is most alike. Bystanders remain.
        total = len(alone) / FRAME_RATE
        voices.sort(key=len, reverse=True)
        voices[count:] = [
            own for own in voices[count:] if not is_speaker(len(own) / FRAME_RATE, total)
        ]
    if len(voices) < 2:
        return [[frames] for frames in voices]
    return [
        _divided(talk, frames, min(MOST_TIMBRES, 1 + len(frames) // FRAMES_PER_TIMBRE)) or [frames]
        for frames in voices
    ]


def _voices(talk: Talk, groups: list[np.ndarray]) -> list[np.ndarray]:
    if not groups:
        return []
    people = _joined(talk, _with_odd_tracks(talk, groups))
    # Similar voices may show only when all of one is set against all of the other.
    if (
        len(people) == 1
        and len(groups) > 2
        and converse(talk, *(halves := _grouped(talk, groups, 2)))
    ):
        people = [[frames] for frames in halves]
    if len(people) > 1:
        # The first comparisons were of parts of people, some with another's frames among them.
        people = _joined(talk, _own_frames(talk, people))
    return [_frames(person) for person in people]


def _frames(person: Person) -> np.ndarray:
    return np.sort(np.concatenate(person))


def _divided(talk: Talk, frames: np.ndarray, count: int) -> list[np.ndarray]:
    """Cut into short pieces, which seldom hold two voices, and group those by timbre."""
    breaks = (np.diff(frames) > PIECE_PAUSE) | (np.diff(talk.track[frames]) != 0)
    pieces = [
        piece
        for run in np.split(frames, np.flatnonzero(breaks) + 1)
        if len(run) >= SHORTEST_PIECE
        for piece in np.array_split(run, -(-len(run) // PIECE))
    ]
    return _grouped(talk, pieces, count)


def _grouped(talk: Talk, pieces: list[np.ndarray], count: int) -> list[np.ndarray]:
    if len(pieces) <= count:
        return pieces
    timbres = [talk.timbre(piece) for piece in pieces]
    groups = group(timbres, count, typical_covariance(timbres))
    return [_frames([pieces[index] for index in members]) for members in groups]


def _own_frames(talk: Talk, people: list[Person]) -> list[np.ndarray]:
    owned = (np.flatnonzero(own & (talk.track >= 0)) for own in attribute(talk, people).T)
    return [frames for frames in owned if len(frames) >= SHORTEST_VOICE]


def _settled(talk: Talk, groups: list[np.ndarray]) -> list[np.ndarray]:
    """Pieces are grouped one by one, but people talk in turns."""
    for _ in range(ROUNDS):
        if len(groups) > 1:
            groups = _own_frames(talk, [[frames] for frames in groups])
    return groups


def _with_odd_tracks(talk: Talk, groups: list[np.ndarray]) -> list[np.ndarray]:
    """A few seconds are too little to form a group. So set apart the tracks that sound least like
    any, of those that the network told from a longer one in their window."""
    lengths = np.bincount(talk.track[talk.track >= 0], minlength=TRACKS * len(talk.windows))
    longest = lengths.reshape(-1, TRACKS).max(axis=1).repeat(TRACKS)
    lesser = np.flatnonzero((lengths >= SHORTEST_VOICE) & (lengths < longest))
    if not lesser.size:
        return groups
    fit = likelihoods(talk, [groups])[talk.clear, 0]
    totals, sizes = (np.bincount(talk.track[talk.clear], by, len(lengths)) for by in (fit, None))
    worst = lesser[np.argsort(totals[lesser] / sizes[lesser].clip(1))]
    odd = worst[: min(MOST_ODD_TRACKS, 1 + lengths.sum() // FRAMES_PER_ODD_TRACK)]
    kept = [frames[~np.isin(talk.track[frames], odd)] for frames in groups]
    apart = [np.flatnonzero(talk.track == track) for track in odd]
    return [frames for frames in kept + apart if len(frames) >= SHORTEST_VOICE]


def _joined(talk: Talk, candidates: list[np.ndarray]) -> list[Person]:
    """From the longest down, each joins the person it is most like, or is someone new."""
    people: list[Person] = []
    for candidate in sorted(candidates, key=len, reverse=True):
        differences = [difference(talk, candidate, _frames(one)) for one in people]
        if all(value > 1 for value in differences):
            people.append([candidate])
        else:
            people[int(np.argmin(differences))].append(candidate)
    return people
