"""Every kind of cue: what it is called, and what it means."""

from typing import NamedTuple


class CueKind(NamedTuple):
    name: str
    meaning: str


CUE_KINDS = {
    "hedge": CueKind("hedge", 'Softens a statement, as "maybe" and "I guess" do.'),
    "contrast": CueKind("contrast", 'Sets one thought against another, as "but" does.'),
    "filler": CueKind("filler", 'A sound that holds the turn, such as "um" or "uh".'),
    "repetition": CueKind("repetition", "A word or phrase said twice in a row."),
    "self_correction": CueKind("self-correction", "A word broken off or taken back."),
    "want_resist": CueKind("wanting vs resisting", "Wanting something, and holding back from it."),
    "mixed_feeling": CueKind("mixed feeling", "Opposite feelings side by side."),
    "pause": CueKind("pause", "Silence in the middle of the answer."),
    "onset_latency": CueKind("slow start", "The wait before the first word."),
    "slowing": CueKind("slowing", "Slower speech than this speaker's usual."),
    "rising_end": CueKind("rising end", "A statement that ends on a rising pitch."),
    "pitch_instability": CueKind("unsteady pitch", "Pitch less steady than this speaker's usual."),
    "loudness_instability": CueKind(
        "unsteady loudness", "Loudness less steady than this speaker's usual."
    ),
    "gaze_away": CueKind("gaze away", "The eyes leave their usual direction."),
    "head_shake": CueKind("head shake", "The head turns from side to side."),
    "head_nod": CueKind("head nod", "The head moves up and down."),
    "head_tilt": CueKind("head tilt", "The head leans to one side."),
    "brow_raise": CueKind("brow raise", "The eyebrows lift."),
    "frown": CueKind("frown", "The eyebrows draw down."),
    "eye_closure": CueKind("eye closure", "The eyes stay shut for longer than a blink."),
    "smile": CueKind("smile", "The corners of the mouth lift."),
    "lip_press": CueKind("lip press", "The lips press together."),
}


def cue_kind(kind: str) -> CueKind:
    """A stored result may hold a kind that this version does not know."""
    return CUE_KINDS.get(kind) or CueKind(kind.replace("_", " "), "")
