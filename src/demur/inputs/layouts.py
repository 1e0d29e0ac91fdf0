"""Read a transcript's layout from its structure: labels that recur, and clock times."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

from demur.inputs.everyday_words import EVERYDAY, FIELDS
from demur.inputs.speaker_labels import (
    ROLE,
    could_be_label,
    is_role,
    is_short_for,
    looks_like_name,
    one_name_each,
    plain_name,
    words_of,
)
from demur.inputs.stamps import ANY_STAMP, MARKED_STAMP, SURE_STAMP, times_in, with_bounds
from demur.inputs.turns import Turn, ends_sentence, strip_style

LONGEST_HEADER_WORDS = 80
LONGEST_HEADER_LINES = 40
MOST_SPEAKERS = 20  # whose first names are looked for

_OPENING = re.compile(
    r"\s*+(?:(?:>>|&gt;&gt;|[-\u2013\u2014\u2022]\s|\d{1,5}[.)]?\s)\s*+|\*(?=\w+:))?"
)
_NAME = r"[\w+][^:\uff1a\t\[\]()!?]{0,49}?(?: ?[(\[](?!\d+:\d)[^()\[\]]{1,60}[)\]]){0,2}"
_AFTER_STAMP = r"(?:\s*+[:|\u2013\u2014-](?!\w))?\s*+"
# The ways to set a label apart from the words, the surest first.
_FORMS = {
    "timed": rf"\[?(?P<name>{_NAME})\]?(?:[\s,|@\u2022\u00b7\u2013\u2014-]++|(?=[(\[]))(?=STAMP)",
    "colon": rf"\[?(?P<name>{_NAME})\]? ?(?:(?<!\d):|:(?!\d)|\uff1a)(?!//)",
    "bracket": rf"[(\[](?P<name>{_NAME}|speaker \?)[)\]]",
    "gap": rf"(?P<name>{_NAME})(?<![.,])(?:\t|  | [|\u2013\u2014-]+ |[>;\u2014] )",
    "stop": rf"(?P<name>{ROLE})[.)]\s",
    "space": rf"(?P<name>{ROLE}) (?=[A-Z])",
    "alone": rf"(?P<name>{_NAME})(?<![.,;\u2026-])$",
}
# Prose seldom takes these forms, so they need less evidence than the rest.
_SURE_FORMS = ("timed", "colon")
_TITLE = r"(?i:dr|mr|ms|mrs|prof)\. "
_LABEL_WITHIN = re.compile(
    r"(?<=[.?!\u2026])(?<!\b[A-Z\d]\.)(?<!\b(?i:dr|mr|ms)\.)(?<!\b(?i:mrs)\.)(?<!\bProf\.) +"
    rf"(?=((?:{_TITLE})?[A-Z][\w'-]{{0,20}}(?: [A-Z\d][\w'-]{{0,20}})?): )"
)
_STAMP_WITHIN = re.compile(rf" ?{MARKED_STAMP}")
_LAST_STAMP = re.compile(rf"(?:{MARKED_STAMP}|(?<=[.?!] )\d\d:\d\d:\d\d(?:[.,-]\d+)?)$")


@dataclass(frozen=True, slots=True)
class _Label:
    form: str
    written: str
    name: str  # without asides
    words: Turn  # what follows it on its line


@dataclass(frozen=True, slots=True)
class _Line:
    words: Turn  # as read if it has no label
    labels: dict[str, _Label] = field(default_factory=dict)  # what it could be, by form


class _Reader:
    """Takes lines apart, with one idea of what a time stamp is."""

    def __init__(self, stamp: str) -> None:
        self._stamp = re.compile(rf"\s*+({stamp}){_AFTER_STAMP}")
        self._patterns = {
            name: re.compile(form.replace("STAMP", stamp)) for name, form in _FORMS.items()
        }

    def line(self, text: str) -> _Line:
        whole = self._stamped(Turn(text.strip()))
        body = self._stamped(replace(whole, text=_OPENING.sub("", whole.text, count=1)))
        labels = {}
        for form, pattern in self._patterns.items():
            if found := pattern.match(body.text):
                words = self._stamped(replace(body, text=body.text[found.end() :].strip()))
                written = " ".join(found["name"].split())
                labels[form] = _Label(form, written, plain_name(written), words)
        return _Line(whole if body.start is None else body, labels)

    def _stamped(self, turn: Turn) -> Turn:
        found = self._stamp.match(turn.text) if turn.start is None else None
        return Turn(turn.text[found.end() :], *times_in(found[1])) if found else turn


def read_layout(texts: Sequence[str]) -> list[Turn]:
    """The turns in a document's lines. A label holds until the next one."""
    texts = [piece for pieces in _cut_at_labels(texts) for piece in pieces]
    lines, labels = _read(texts, ANY_STAMP)
    stamps = sum(turn.start is not None for turn in _words(lines, labels))
    # "6:30" is a stamp only where stamps are the rule.
    if stamps and stamps < max(2, sum(map(bool, labels)) / 2 or len(lines) / 8):
        lines, labels = _read(texts, SURE_STAMP)
    start, above = _header(lines, labels)
    turns = with_bounds(list(_paragraphs(lines[start:], labels[start:])))
    timed = any(turn.start is not None for turn in turns)
    if above and timed:
        above = [Turn("\n".join(turn.text for turn in above), 0.0, turns[0].start, rough=True)]
    return one_name_each([*above, *turns])


def name_captions(captions: Sequence[Turn]) -> list[Turn]:
    """Read the labels in text that already has its times."""
    rows = [(at, row) for at, one in enumerate(captions) for row in one.text.split("\n")]
    cut = _cut_at_labels([row for _, row in rows])
    owners = [at for (at, _), pieces in zip(rows, cut, strict=True) for _ in pieces]
    lines, labels = _read([piece for pieces in cut for piece in pieces], "(?!)")
    said, speaker = [], None
    for owner, label, words in zip(owners, labels, _words(lines, labels), strict=True):
        speaker = label.written if label else speaker
        if words.text:
            said.append((owner, speaker, words.text))
    turns: list[Turn] = []
    for owner, within in groupby(said, key=lambda row: row[0]):
        parts = [
            Turn("\n".join(text for *_, text in run), speaker=name)
            for name, run in groupby(within, key=lambda row: row[1])
        ]
        turns += _sharing(captions[owner], parts)
    return one_name_each(turns)


def _sharing(caption: Turn, parts: list[Turn]) -> Iterator[Turn]:
    """People who share a caption share its time."""
    start, end, left = caption.start, caption.end, sum(len(part.text) for part in parts)
    for part in parts:
        stop = end
        if start is not None and end is not None and left > len(part.text):
            stop = round(start + (end - start) * len(part.text) / left, 3)
        yield replace(part, start=start, end=stop, rough=caption.rough or len(parts) > 1)
        start, left = stop, left - len(part.text)


def _cut_at_labels(texts: Sequence[str]) -> list[list[str]]:
    """Each line, in pieces if several turns were run together in it."""
    # A name in bold or in colour is still a name.
    texts = [strip_style(text) for text in texts]
    uses = Counter(name for text in texts for name in _LABEL_WITHIN.findall(f". {text}"))
    opening = {text.partition(":")[0] for text in texts}
    names = {name for name in uses if looks_like_name(name)}
    recurring = {name for name in names if uses[name] > 1}
    # Where each turn has a line, a name that is seen once within one is being quoted.
    run_together = len(names & opening) < 2 and any(
        name in recurring or is_role(name) for name in names & opening
    )
    names = names if run_together else recurring

    def pieces(text: str) -> list[str]:
        cuts = [found.end() for found in _LABEL_WITHIN.finditer(text) if found[1] in names]
        return [text[first:stop] for first, stop in pairwise([0, *cuts, len(text)])]

    return [pieces(text) for text in texts]


def _read(texts: Sequence[str], stamp: str) -> tuple[list[_Line], list[_Label | None]]:
    reader = _Reader(stamp)
    lines = [reader.line(text) for text in texts]
    found = {form: _speakers(lines, form) for form in _FORMS}
    usual = max(found, key=lambda form: found[form].total())
    people = set(found[usual])
    people |= {name for form in _SURE_FORMS for name, uses in found[form].items() if uses > 1}
    # A typist's slip, such as "Ana; yes", is still Ana's turn.
    forms = [usual, *_SURE_FORMS, "bracket", "gap", *(["alone"] if usual == "timed" else [])]

    def label_of(line: _Line) -> _Label | None:
        for form in sorted(forms, key=lambda form: form != "timed"):
            label = line.labels.get(form)
            slip = form != usual and form not in _SURE_FORMS
            if label and label.name.casefold() in people and not (slip and len(label.name) < 2):
                return label
        return None

    return lines, [label_of(line) for line in lines]


def _speakers(lines: list[_Line], form: str) -> Counter[str]:
    """How often each speaker is named in this form; no one, if it does not hold up."""
    seen = [line.labels[form] for line in lines if form in line.labels]
    seen = [label for label in seen if not _is_field(label.name)]
    labels = [label for label in seen if could_be_label(label.name)]
    uses = Counter(label.name.casefold() for label in labels)
    stamped = sum(label.words.start is not None for label in labels) > max(1, len(labels) / 2)
    sure = form in _SURE_FORMS
    most_lines = len(labels) >= max(4, 0.8 * len(lines))
    known = {
        label.name.casefold()
        for label in labels
        if is_role(label.name)
        or (uses[label.name.casefold()] > 1 and (sure or stamped or looks_like_name(label.name)))
    }
    few = known if len(known) < MOST_SPEAKERS else ()
    once = {
        label.name.casefold()
        for label in labels
        if (looks_like_name(label.name) and (sure or form != "alone" or " " in label.name))
        or (stamped and label.words.start is not None and looks_like_name(label.name))
        or (sure and most_lines and known)
        or any(is_short_for(label.name, name) for name in few)
    }
    if sure and not known and not stamped:
        # With no label to go by, names must open the text, and no heading be among them.
        first = next((line for line in lines if not _is_heading(line)), None)
        opens = first and form == "colon" and first.labels.get(form) in labels[:1]
        headed = any(
            len(label.name.split()) < 3 for label in seen if label.name.casefold() not in once
        )
        once = once if opens and not headed else set()
    speakers = Counter({name: uses[name] for name in known | once})
    if sure or (stamped and known):
        return speakers
    tagged = form == "bracket" and any(map(is_role, known))
    convincing = len(known) > 1 or (known and len(speakers) > 1 and form != "alone")
    # "A." and "B." head the items of a list.
    listed = all(len(name) == 1 for name in speakers) and "q" not in speakers
    frequent = speakers.total() >= len(lines) / 20 and not (listed and speakers.total() < 4)
    alternates = convincing or (known and len(speakers) == 2 and 2 * speakers.total() >= len(lines))
    return speakers if tagged or (alternates and frequent) else Counter()


def _is_field(name: str) -> bool:
    """As "Date" and "Participant ID" are."""
    words = [word for word in words_of(name) if not word.isdigit()]
    named = any(word in FIELDS for word in words)
    return named and all(word in FIELDS or is_role(word) for word in words)


def _is_heading(line: _Line) -> bool:
    label = line.labels.get("colon")
    return _is_field(label.name) if label else not ends_sentence(line.words.text)


def _words(lines: list[_Line], labels: list[_Label | None]) -> list[Turn]:
    return [(label or line).words for line, label in zip(lines, labels, strict=True)]


def _header(lines: list[_Line], labels: list[_Label | None]) -> tuple[int, list[Turn]]:
    """The line at which the talk starts, and whatever above it could be speech."""
    words = _words(lines, labels)
    begun = [at for at, label in enumerate(labels) if label]
    begun = begun or [at for at, turn in enumerate(words) if turn.start is not None]
    if not begun:
        return 0, []
    uses = Counter(label.name for label in labels if label)

    def introduces(at: int) -> bool:
        """ "Interviewer: Dana Reed" says who is there, and is not her turn."""
        label, text = labels[at], words[at].text
        if (
            label
            and label.form in {"alone", "timed"}
            and uses[label.name] == 1 < max(uses.values())
        ):
            # So does a title, such as "Cycling Study", that has no sentence under it.
            stop = next((other for other in begun if other > at), len(lines))
            return not is_role(label.name) and not any(
                ends_sentence(t.text) for t in words[at:stop]
            )
        if not label or not text or words[at].start is not None or text.endswith("?"):
            return False
        named = looks_like_name(plain_name(text)) and words_of(text)[0] not in EVERYDAY - {"i"}
        brief = uses[label.name] == 1 and not is_role(label.name) and len(uses) > 2
        field_below = any(map(_has_field, lines[at + 1 : at + 3]))
        return not ends_sentence(text) and (named or (brief and field_below))

    start = next((at for at in begun if at > LONGEST_HEADER_LINES or not introduces(at)), begun[0])
    first = start
    while first and not words[first - 1].text and not labels[first - 1]:
        first -= 1  # the turn's time, on a line above its label
    above = [
        Turn(lines[at].words.text)
        for at in range(first)
        if not labels[at] and not _has_field(lines[at]) and lines[at].words.text
    ]
    long = sum(len(turn.text.split()) for turn in above) > LONGEST_HEADER_WORDS
    return first, above if long or any(ends_sentence(turn.text) for turn in above) else []


def _has_field(line: _Line) -> bool:
    return any(_is_field(label.name) for label in line.labels.values())


def _paragraphs(lines: list[_Line], labels: list[_Label | None]) -> Iterator[Turn]:
    """A label or a time starts a turn, even from a line of its own. Wrapped lines are joined."""
    words = _words(lines, labels)
    closings = [_LAST_STAMP.search(turn.text[-40:]) for turn in words]
    timed = any(closings) or any(turn.start is not None for turn in words)
    head, texts = Turn(""), list[str]()
    closed = False
    for label, turn, closing in zip(labels, words, closings, strict=True):
        wrapped = head.speaker and texts and not ends_sentence(texts[-1])
        if texts and (label or turn.start is not None or closed or not (timed or wrapped)):
            yield replace(head, text="\n".join(texts))
            head, texts = Turn("", speaker=head.speaker), []
        if label:
            head = replace(head, speaker=label.written)
        if turn.start is not None:
            head = replace(head, start=turn.start, end=turn.end)
        text = turn.text.removesuffix(closing[0]) if closing else turn.text
        if closed := bool(closing):
            first, last = times_in(turn.text[len(text) :])
            head = replace(head, start=first, end=last) if last else replace(head, end=first)
        if text := _STAMP_WITHIN.sub("", text).strip():
            texts.append(text)
    if texts:
        yield replace(head, text="\n".join(texts))
