"""Which face in the picture is the speaker's: the one whose mouth moves in their turns."""

from collections.abc import Callable

import numpy as np

from demur.inputs.runs import FRAME_RATE, frame, mask_of
from demur.signals.clip import Clip, Sight
from demur.signals.face.tracks import RATE, Face

# Gives the first face in the picture, the second and so on.
Looking = Callable[[int], Sight]

FACES_TRIED = 3
FEWEST_SECONDS = 1.5
MOVES_MORE = 1.5


def face_that_speaks(clip: Clip, look: Looking) -> Sight | None:
    """None if that cannot be told. With one speaker, it is the largest face."""
    if not clip.speakers or look(0).face is None:
        return look(0)
    for index in range(FACES_TRIED):
        face = look(index).face
        if face is None or not face.coverage:
            break
        if _moves_with(face, clip):
            return look(index)
    first = look(0)
    return None if first.face and first.face.coverage else first


def _moves_with(face: Face, clip: Clip) -> bool:
    frames = frame(face.duration) + 1
    own = mask_of(((word.start or 0, word.end or 0) for word in clip.words), frames)
    others = mask_of(clip.others, frames)
    at = (face.times[1:] * FRAME_RATE).astype(int).clip(0, frames - 1)
    movement = np.abs(np.diff(face.lip_gap))
    seen = np.isfinite(movement)
    talking, listening = (movement[seen & mask[at]] for mask in (own & ~others, others & ~own))
    if min(len(talking), len(listening)) < FEWEST_SECONDS * RATE:
        return False
    return bool(talking.mean() > MOVES_MORE * listening.mean())
