"""From a recording to its voices."""

import numpy as np

from demur.compute.hardware import one_blas_thread
from demur.errors import InputError
from demur.inputs.recording import Recording
from demur.inputs.runs import at_least, spans
from demur.inputs.voices import Voices
from demur.signals.speakers.attribution import attribute
from demur.signals.speakers.enrolment import SHORTEST_VOICE, enrol
from demur.signals.speakers.talk import listen

MOST_SPEAKERS = 20
SHORTEST_SPAN = 0.1


def find_voices(
    recording: Recording, speech: np.ndarray, count: int | None = None, threads: int = 1
) -> Voices:
    """`speech` marks every 10 ms in which anyone is talking. `count` states how many speakers there
    are; fewer are found only when there is too little talk to divide."""
    if count is not None and not 1 <= count <= MOST_SPEAKERS:
        raise InputError(f"the number of speakers must be from 1 to {MOST_SPEAKERS}, not {count}")
    one_voice = Voices.of({"": spans(speech)})
    if count == 1 or speech.sum() < 2 * SHORTEST_VOICE:
        return one_voice
    talk = listen(recording, speech, threads)
    with one_blas_thread():
        people = enrol(talk, count)
        if len(people) < 2:
            return one_voice
        talking = np.zeros((len(speech), len(people)), bool)
        talking[talk.origins] = attribute(talk, people)
    heard = [spans(at_least(own, SHORTEST_SPAN)) for own in talking.T]
    return Voices.of({str(index): own for index, own in enumerate(heard)}, count)
