"""Which of a conversation's speakers the user means."""

import re
from collections.abc import Sequence
from itertools import groupby

from demur.errors import SpeakerError
from demur.inputs.participant import pick_participant
from demur.inputs.speaker_labels import plain_name
from demur.inputs.turns import Turn
from demur.records import ALL, PARTICIPANT, Speaker
from demur.signals.conversation import Conversation

SPEAKERS_LISTED = 12


def choose(conversation: Conversation, wanted: str | None) -> tuple[list[str | None], list[str]]:
    """Their names, and what the user should be told of the choice."""
    speakers, key = conversation.speakers, plain_name(wanted or "").strip().casefold()
    named = _named(speakers, key) if key else []
    if len(speakers) < 2:
        # One choice serves a whole batch, whose other files may have one speaker.
        asked = key and key not in {ALL, PARTICIPANT, "1"} and not named
        notes = (
            [f'only one speaker was found, and analysed in place of "{wanted}"'] if asked else []
        )
        return [speakers[0].name if speakers else None], notes
    if key == ALL:
        return [speaker.name for speaker in speakers], []
    if len(named) == 1:
        return [named[0].name], []
    problem = f"there are {len(speakers)} speakers"
    if key == PARTICIPANT:
        runs = groupby(conversation.whole.words, lambda word: word.speaker)
        turns = [Turn(" ".join(word.text for word in run), speaker=name) for name, run in runs]
        if picked := pick_participant(turns):
            (speaker,) = (one for one in speakers if one.name == picked)
            return [picked], [f"took the participant to be {_described(speaker)}"]
        problem = "it is not clear who is being interviewed"
    elif key:
        problem = f'"{wanted}" {"matches several speakers" if named else "is not a speaker"}'
    listed = "; ".join(map(_described, speakers[:SPEAKERS_LISTED]))
    more = "; and more" * (len(speakers) > SPEAKERS_LISTED)
    ways = "a name or number" if key == PARTICIPANT else f"a name, a number, {PARTICIPANT}"
    message = f"{problem}: {listed}{more}. Choose with --speaker: {ways} or {ALL}"
    raise SpeakerError(message, speakers)


def _named(speakers: Sequence[Speaker], key: str) -> list[Speaker]:
    """By the whole name, else a word of it, else the place in the order of speaking."""
    word = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
    return (
        [one for one in speakers if one.name.casefold() == key]
        or [one for one in speakers if word.search(one.name.casefold())]
        or [one for one in speakers if str(one.number) == key]
    )


def _described(speaker: Speaker) -> str:
    seconds = speaker.seconds
    amount = f"{speaker.words} words" if seconds is None else f"{seconds:.0f} s"
    return f'"{speaker.name}" ({amount}, starting "{speaker.first_words}")'
