"""What the view of one answer shows, and the plain words that it uses."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from demur.course import moments_per_ten_minutes
from demur.cue_kinds import cue_kind
from demur.outputs.annotations import is_timed
from demur.outputs.phrases import is_long, silences_before, verdict
from demur.records import OTHERS_TALK, UNCLEAR_MARGIN, Analysis, Cue, Moment, SpeakerTurn, Unusable

CHANNELS = ("language", "voice", "face")
PARAGRAPH_WORDS = (60, 150)  # break at a sentence's end after the first, anywhere at the second
QUOTE_CHARACTERS = 140
LEADING_MOMENTS = 5  # view.css folds the rest away


@dataclass
class Token:
    """A word of the transcript, with what is drawn on and before it."""

    text: str
    in_moment: bool = False
    cues: list[str] = field(default_factory=list)
    silence: float | None = None


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def place(item: Any, timed: bool) -> tuple[float, float] | None:
    """Where something lies on the timeline: in seconds or, for untimed text, in words."""
    if timed:
        return None if item.start is None or item.end is None else (item.start, item.end)
    return None if item.first_word is None else (item.first_word, item.last_word + 1)


def extent(analysis: Analysis) -> float:
    """The length of the timeline, in the units of `place`."""
    return (analysis.duration or 0) if is_timed(analysis) else len(analysis.words)


def headline(analysis: Analysis) -> str:
    if not is_long(analysis):
        return verdict(analysis)
    return (
        f"A/H in {percent(analysis.share or 0)} of the words"
        if analysis.moments
        else "No moments of A/H"
    )


def extent_of_ah(analysis: Analysis) -> str:
    """What stands under a long input's headline."""
    count, rate = len(analysis.moments), moments_per_ten_minutes(analysis)
    often = f", {rate:.1f} per ten minutes" if rate and (analysis.duration or 0) > 180 else ""
    return f"{count} moment{'s' * (count != 1)} in {len(analysis.words):,} words{often}"


def unclear_band(analysis: Analysis) -> tuple[float, float]:
    threshold = analysis.threshold or 0
    return max(0, threshold - UNCLEAR_MARGIN), min(1, threshold + UNCLEAR_MARGIN)


def strongest_first(analysis: Analysis) -> list[Moment]:
    return sorted(analysis.moments, key=lambda moment: -moment.probability)


def faults(analysis: Analysis) -> list[Unusable]:
    """Other people's turns are in the transcript already, and are nothing gone wrong."""
    return [gap for gap in analysis.unusable if not (analysis.turns and gap.reason == OTHERS_TALK)]


def reasons(analysis: Analysis) -> list[str]:
    if analysis.probability is None or analysis.threshold is None:
        return []
    found = []
    if analysis.turns and analysis.speaker:
        found.append(f"Only the words of {analysis.speaker} are scored.")
    if is_long(analysis):
        found.append(
            f"The probability of any A/H at all is {analysis.probability:.2f}. It rises with "
            "length, so compare long talk by its share of words."
        )
    else:
        if analysis.verdict == "unclear":
            found.append(
                "This is a close call, too near the threshold to trust either way. Judge it "
                f"yourself; the tables count it as {'A/H' if analysis.label else 'no A/H'}."
            )
        found.append(_strongest_passage(analysis))
    counts = [
        f"{group['name']} ({len(group['cues'])})"
        for group in cue_groups(analysis)
        if group["channel"] in analysis.used
    ]
    if counts:
        found.append(f"{' and '.join(analysis.used).capitalize()} cues: {', '.join(counts)}.")
    others = [c for c in CHANNELS if c not in analysis.used and _has_cues(analysis, c)]
    if others:
        subject = " and ".join(others).capitalize()
        found.append(f"{subject} cues are shown for you to judge; they did not move this score.")
    return found


def _strongest_passage(analysis: Analysis) -> str:
    if analysis.moments:
        opening = "The strongest moment" if analysis.label else "One moment still stands out. It"
        return f"{opening} is {_describe(strongest_first(analysis)[0])}"
    none = "No passage reaches the threshold on its own."
    if analysis.verdict == "unlikely" or len(analysis.curve) < 2:
        return none
    nearest = max(analysis.curve, key=lambda stretch: stretch.probability)
    return f"{none} The nearest is {_describe(nearest)}"


def _describe(moment: Moment) -> str:
    text = moment.text
    if len(text) > QUOTE_CHARACTERS:
        text = text[:QUOTE_CHARACTERS].rsplit(" ", 1)[0] + "\u2026"
    when = "" if moment.start is None else f"at {clock(moment.start)}"
    return f"{when}{when and ': '}\u201c{text}\u201d" if text else f"{when}."


def _has_cues(analysis: Analysis, channel: str) -> bool:
    return any(cue.channel == channel for cue in analysis.cues)


def channel_states(analysis: Analysis) -> dict[str, str]:
    measured = {
        "language": bool(analysis.words),
        "voice": analysis.contours is not None,
        "face": bool(analysis.face_coverage),
    }
    return {
        channel: "used"
        if channel in analysis.used
        else "shown only"
        if measured[channel] or _has_cues(analysis, channel)
        else "not measured"
        for channel in CHANNELS
    }


def cue_groups(analysis: Analysis) -> list[dict[str, Any]]:
    kinds: dict[tuple[int, str], list[Cue]] = defaultdict(list)
    for cue in analysis.cues:
        kinds[CHANNELS.index(cue.channel), cue.kind].append(cue)
    return [
        {"channel": CHANNELS[at], "cues": c} | cue_kind(kind)._asdict()
        for (at, kind), c in sorted(kinds.items())
    ]


@dataclass
class Paragraph:
    """The speaker's tokens, or what someone else said."""

    start: float | None
    tokens: list[Token] = field(default_factory=list)
    aside: SpeakerTurn | None = None


def paragraphs(analysis: Analysis) -> list[Paragraph]:
    """The transcript in pieces that a browser can lay out one at a time."""
    tokens = [Token(word.text) for word in analysis.words]
    for moment in analysis.moments:
        for token in tokens[slice(*place(moment, False) or (0, 0))]:
            token.in_moment = True
    for cue in analysis.cues:
        for token in tokens[slice(*place(cue, False) or (0, 0))]:
            token.cues.append(cue_kind(cue.kind).name)
    for index, seconds in silences_before(analysis).items():
        tokens[index].silence = seconds
    openers = {part.first_word for part in analysis.parts}

    asides: dict[int, list[Paragraph]] = defaultdict(list)  # by the word that they come before
    reached = 0
    for turn in analysis.turns:
        if turn.last_word is None:
            asides[reached].append(Paragraph(turn.start, aside=turn))
        else:
            reached = turn.last_word + 1

    found: list[Paragraph] = []
    for index, (word, token) in enumerate(zip(analysis.words, tokens, strict=True)):
        found += asides[index]
        ended = tokens[index - 1].text.endswith((".", "?", "!"))
        opens = not found or found[-1].aside or index in openers
        if opens or len(found[-1].tokens) >= PARAGRAPH_WORDS[not ended]:
            found.append(Paragraph(word.start))
        found[-1].tokens.append(token)
    return found + asides[len(tokens)]


def drawing(analysis: Analysis) -> dict[str, Any]:
    """What the script needs. Everything on the timeline is [start, end, value]."""
    timed, contours = is_timed(analysis), analysis.contours

    def placed(items: Any, value: Any) -> list[list[Any]]:
        return sorted([*at, value(item)] for item in items if (at := place(item, timed)))

    states = channel_states(analysis)
    return {
        "timed": timed,
        "length": extent(analysis),
        "threshold": analysis.threshold,
        "words": [word.start for word in analysis.words] if timed else None,
        "curve": placed(analysis.curve, lambda stretch: stretch.probability),
        "moments": placed(analysis.moments, lambda moment: moment.probability),
        "parts": placed(analysis.parts, lambda part: verdict(analysis, part)),
        "lanes": [
            {
                "channel": channel,
                "cues": placed(
                    (cue for cue in analysis.cues if cue.channel == channel),
                    lambda cue: cue_kind(cue.kind).name,
                ),
                "unusable": placed(
                    (gap for gap in analysis.unusable if gap.channel == channel and timed),
                    lambda gap: gap.reason,
                ),
            }
            for channel in CHANNELS
            if states[channel] != "not measured"
            or any(gap.channel == channel for gap in analysis.unusable)
        ],
        "contours": contours
        and {"rate": contours.rate, "pitch": contours.pitch, "loudness": contours.loudness},
    }
