"""One answer for ELAN, Praat, video players and Audacity."""

import html
import mimetypes
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import quote

from demur.outputs.phrases import printable
from demur.records import Analysis, Cue, Moment, SpeakerTurn, Unusable, Word

# Milliseconds, which is all that ELAN keeps.
Interval = tuple[int, int, str]
Tiers = dict[str, list[Interval]]

CODING_TIER = "A/H"  # `demur train` reads a tier of this name as labels
WORDS_TIER, SPEAKER_TIER = "words", "speaker: "
CAPTION_CHARACTERS, CAPTION_GAP_MS = 80, 1000


def is_timed(analysis: Analysis) -> bool:
    """Only an answer with a clock can be annotated."""
    return bool(analysis.duration) and all(word.start is not None for word in analysis.words)


def annotation_files(
    analysis: Analysis, playable: Path | None = None, *, travels: bool = False
) -> dict[str, str]:
    """The text of each file by its suffix. `playable` is the recording that will lie beside it.

    Files that travel to another machine name no folder of this one.
    """
    if not is_timed(analysis):
        return {}
    tiers = _tiers(analysis)
    media = Path(analysis.media) if analysis.media else None
    return {
        ".eaf": _elan(tiers, media, playable, travels),
        ".TextGrid": _textgrid(tiers, analysis.duration or 0),
        ".vtt": _webvtt(_captions(tiers[WORDS_TIER])),
        ".moments.vtt": _webvtt(tiers[CODING_TIER]),
        ".labels.txt": _audacity(tiers),
    }


def _tiers(analysis: Analysis) -> Tiers:
    tiers = {
        CODING_TIER: _in_turn(
            _intervals(analysis.moments, lambda moment: f"A/H (model: {moment.probability:.2f})")
        ),
        WORDS_TIER: _in_turn(_intervals(analysis.words, lambda word: word.text)),
    }
    for name in dict.fromkeys(turn.speaker for turn in analysis.turns):
        turns = (turn for turn in analysis.turns if turn.speaker == name)
        title = f"{SPEAKER_TIER}{_one_line(name or 'someone else')}"
        tiers[title] = _in_turn(_intervals(turns, lambda turn: turn.text))
    for channel in sorted({cue.channel for cue in analysis.cues}):
        cues = (cue for cue in analysis.cues if cue.channel == channel)
        labelled = _intervals(cues, lambda cue: cue.kind + (f": {cue.text}" if cue.text else ""))
        tiers |= _stacked(f"cues: {channel}", labelled)
    unusable = _intervals(analysis.unusable, lambda gap: f"{gap.channel}: {gap.reason}")
    return tiers | _stacked("cues: unusable", unusable)


def _intervals(
    items: Iterable[Word | Cue | Moment | SpeakerTurn | Unusable], label: Callable[..., str]
) -> list[Interval]:
    found = [
        (round(item.start * 1000), round(item.end * 1000), _one_line(label(item)))
        for item in items
        if item.start is not None and item.end is not None
    ]
    lasting = [(start, max(end, start + 1), text) for start, end, text in found]
    return sorted(lasting, key=lambda interval: interval[0])


def _one_line(text: str) -> str:
    """Without the characters that XML forbids, and those that end a line."""
    return re.sub("[\ufffe\uffff\u2028\u2029]", " ", printable(text)).strip()


def _in_turn(intervals: list[Interval]) -> list[Interval]:
    """Neither ELAN nor Praat allows overlap within a tier, so each waits for the one before."""
    placed, reached = [], 0
    for start, end, text in intervals:
        first = max(start, reached)
        reached = max(end, first + 1)
        placed.append((first, reached, text))
    return placed


def _stacked(name: str, intervals: list[Interval]) -> Tiers:
    """Cues that overlap keep their times, and go to further tiers."""
    layers: list[list[Interval]] = []
    for interval in intervals:
        free = next((layer for layer in layers if layer[-1][1] <= interval[0]), None)
        if free is None:
            layers.append([interval])
        else:
            free.append(interval)
    return {name + (f" {at + 1}" if at else ""): layer for at, layer in enumerate(layers)}


def _elan(tiers: Tiers, media: Path | None, playable: Path | None, travels: bool) -> str:
    from pympi.Elan import Eaf, to_string

    document = Eaf(author="Demur")
    document.remove_tier("default")
    document.header = {"MEDIA_FILE": "", "TIME_UNITS": "milliseconds"}
    if linked := playable or media:
        kind = mimetypes.guess_type(linked.name)[0] or "unknown"
        relative = playable and f"./{playable.name}"
        address = f"file:///{quote(linked.name)}" if travels else linked.resolve().as_uri()
        document.add_linked_file(address, relative, kind)
    for name, intervals in tiers.items():
        document.add_tier(name)
        for interval in intervals:
            document.add_annotation(name, *interval)
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{to_string(document)}'


def _textgrid(tiers: Tiers, duration: float) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    end = max([duration, *(intervals[-1][1] / 1000 for intervals in tiers.values() if intervals)])
    extent = {"xmin": 0, "xmax": end}
    grid = [
        {
            "class": "IntervalTier",
            "name": name,
            "entries": [(first / 1000, last / 1000, text) for first, last, text in intervals],
            **extent,
        }
        for name, intervals in tiers.items()
    ]
    return str(getTextgridAsStr({"tiers": grid, **extent}, "long_textgrid", True))


def _captions(words: list[Interval]) -> list[Interval]:
    captions: list[Interval] = []
    for start, end, word in words:
        if captions:
            opened, reached, text = captions[-1]
            fits = len(text) + len(word) < CAPTION_CHARACTERS and start - reached < CAPTION_GAP_MS
            if fits and not text.endswith((".", "?", "!")):
                captions[-1] = (opened, end, f"{text} {word}")
                continue
        captions.append((start, end, word))
    return captions


def _webvtt(intervals: list[Interval]) -> str:
    def stamp(ms: int) -> str:
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"

    return "WEBVTT\n" + "".join(
        f"\n{stamp(start)} --> {stamp(end)}\n{html.escape(text, quote=False)}\n"
        for start, end, text in intervals
    )


def _audacity(tiers: Tiers) -> str:
    """Audacity has one track of labels, and words would crowd it."""
    labels = (
        label
        for name, tier in tiers.items()
        if not name.startswith((WORDS_TIER, SPEAKER_TIER))
        for label in tier
    )
    return "".join(
        f"{start / 1000:.6f}\t{end / 1000:.6f}\t{text}\n" for start, end, text in sorted(labels)
    )
