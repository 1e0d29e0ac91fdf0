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
_AFTER_STAMP = r"(?:\t[\d:.]++(?=\t))*+(?:\s*+[:|\u2013\u2014-](?!\w))?\s*+"
# The ways to set a label apart from the words, the surest first.
_FORMS = {
    "timed": rf"\[?(?P<name>{_NAME})\]?(?:[\s,|@\u2022\u00b7\u2013\u2014-]++|(?=[(\[]))(?=STAMP)",
    "colon": rf"\[?(?P<name>{_NAME})\]? ?(?:(?<!\d):|:(?!\d)|\uff1a)(?!//)",
    "bracket": rf"[(\[](?P<name>{_NAME}|speaker \?)[)\]]",
    "gap": rf"(?P<name>{_NAME})(?<![.,])(?:\t|  | [|\u2013\u2014-]+ |[>;\u2014] )",
    "stop": rf"(?P<name>{ROLE})[.)]\s",
    "space": rf"(?P<name>{ROLE}) (?=[A-Z])",
    "space, any word": rf"(?=[A-Z])(?P<name>{ROLE}) ",
    "alone": rf"(?P<name>{_NAME})(?<![.,;\u2026-])$",
}
# Prose seldom takes these forms, so they need less evidence than the rest.
_SURE_FORMS = ("timed", "colon")
_TITLE = r"(?i:dr|mr|ms|mrs|prof)\. "
_LABEL_WITHIN = re.compile(
    r"(?<=[.?!\u2026])(?<!\b[A-Z\d]\.)(?<!\b(?i:dr|mr|ms)\.)(?<!\b(?i:mrs)\.)(?<!\bProf\.) +"
    rf"(?=((?:{_TITLE})?[A-Z][\w'-]{{0,20}}(?: [A-Z\d][\w'-]{{0,20}})?): )"
)
_MARKDOWN = re.compile(r"^\s*+(?:#{1,6} |([*_]{1,2})([^*_]{1,60})\1)")
_ANGLED_NAME = re.compile(r"^<([A-Z][\w .'-]{1,40})>")
# Copied from a web page, a stamp comes with its reading for screen readers.
_STAMP_IN_WORDS = re.compile(r"(?:\d{1,2} hours? )?\b\d{1,2} minutes? \d{1,2} seconds?(?=\d+:|$)")
_TIME_SAID = re.compile(r"\s*+\d\d?:\d\d(?:[.,?]? [^\W\d]|\.$)")
_STAMP_WITHIN = re.compile(rf" ?{MARKED_STAMP}")
_LAST_STAMP = re.compile(rf"(?:{MARKED_STAMP}|(?<=[.?!] )\d\d:\d\d:\d\d(?:[.,-]\d+)?)$")


@dataclass(frozen=True, slots=True)
class _Label:
    form: str
    written: str
    name: str  # without asides
    words: Turn  # what follows it on its line

    @property
    def key(self) -> str:
        return self.name.casefold()


@dataclass(frozen=True, slots=True)
class _Line:
    words: Turn  # as read if it has no label
    labels: dict[str, _Label] = field(default_factory=dict)  # what it could be, by form


class _Reader:
    """Takes lines apart, with one idea of what a time stamp is."""

    def __init__(self, stamp: str) -> None:
        self._stamp = re.compile(rf"\s*+({stamp})(?![\d:]*[)\]]){_AFTER_STAMP}")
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
    turns_named = sum(map(bool, labels))
    if 0 < stamps < (turns_named / 2 or max(2, len(lines) / 8)):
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
    texts = [_unstyled(text) for text in texts]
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


def _unstyled(text: str) -> str:
    """A name in bold or in colour is still a name."""
    text = _MARKDOWN.sub(r"\2", strip_style(_ANGLED_NAME.sub(r"[\1]", text)))
    return _STAMP_IN_WORDS.sub("", text)


def _read(texts: Sequence[str], stamp: str) -> tuple[list[_Line], list[_Label | None]]:
    reader = _Reader(stamp)
    lines = [reader.line(text) for text in texts]
    found = {form: _speakers(lines, form) for form in _FORMS if form != "space, any word"}
    usual = max(found, key=lambda form: found[form].total())
    people = set(found[usual])
    people |= {name for form in _SURE_FORMS for name, uses in found[form].items() if uses > 1}
    # A typist's slip, such as "Ana; yes", is still Ana's turn.
    forms = ["timed", usual, "colon", "bracket", "gap", "stop", "alone"]
    if usual == "space":  # as a table's columns come out of a PDF
        forms.append("space, any word")

    def label_of(line: _Line) -> _Label | None:
        for form in forms:
            label = line.labels.get(form)
            slip = form != usual and form not in _SURE_FORMS
            if label and label.key in people and not (slip and len(label.name) < 2):
                return label
        return None

    labels = [label_of(line) for line in lines]
    # Where few lines open with a time, "6:30 or so" is what someone said.
    opened = [at for at, text in enumerate(texts) if not labels[at] and _TIME_SAID.match(text)]
    if len(opened) < sum(map(bool, labels)) / 3:
        for at in opened:
            lines[at] = _Line(Turn(texts[at].strip()))
    return lines, labels


def _speakers(lines: list[_Line], form: str) -> Counter[str]:
    """How often each speaker is named in this form; no one, if it does not hold up."""
    seen = {at: line.labels[form] for at, line in enumerate(lines) if form in line.labels}
    seen = {at: label for at, label in seen.items() if not _is_field(label.name)}
    labels = {at: label for at, label in seen.items() if could_be_label(label.name)}
    uses = Counter(label.key for label in labels.values())
    stamps = sum(label.words.start is not None for label in labels.values())
    stamped = stamps > max(1, len(labels) / 2)
    sure = form in _SURE_FORMS
    known = {
        label.key
        for label in labels.values()
        if is_role(label.name)
        or (uses[label.key] > 1 and (sure or stamped or looks_like_name(label.name)))
    }
    once = _named_once(labels, known, len(lines))
    if sure and not (known or stamped) and not _open_with_names(lines, seen, once):
        return Counter()
    speakers = Counter({name: uses[name] for name in known | once})
    if sure or (stamped and known) or (form == "bracket" and any(map(is_role, known))):
        return speakers
    # "A." and "B." head the items of a list.
    listed = all(len(name) == 1 for name in speakers) and "q" not in speakers
    enough = len(lines) / (20 if len(known) > 1 else 3)
    convincing = known and len(speakers) > 1 and speakers.total() >= max(enough, 4 * listed)
    return speakers if convincing else Counter()


def _named_once(labels: dict[int, _Label], known: set[str], lines: int) -> set[str]:
    """Those who speak once, and not words such as "Knees" in "Knees: they hurt"."""
    openings = [label.words.text[:1] for label in labels.values() if label.key in known]
    capitalised = openings and sum(map(str.islower, openings)) < len(openings) / 5
    every_line = known and len(labels) >= max(4, 0.8 * lines)
    few = known if len(known) < MOST_SPEAKERS else ()

    def speaks(at: int, label: _Label) -> bool:
        if label.form == "alone" and at - 1 in labels and labels[at - 1].key in known:
            return False  # a reply of one word
        if any(is_short_for(label.name, name) or is_short_for(name, label.name) for name in few):
            return True
        if capitalised and label.words.text[:1].islower():
            return False
        return looks_like_name(label.name) or bool(every_line and label.form in _SURE_FORMS)

    return {label.key for at, label in labels.items() if label.key in known or speaks(at, label)}


def _open_with_names(lines: list[_Line], seen: dict[int, _Label], names: set[str]) -> bool:
    """Whether labels that never recur are people, and not the headings of one person's text."""
    first = min(seen, default=None)
    if first is None or seen[first].key not in names or not all(map(_is_heading, lines[:first])):
        return False
    if seen[first].form == "timed":
        return not seen[first].words.text and " " in seen[first].name
    short = [label for label in seen.values() if len(label.name.split()) < 3]
    if any(label.key not in names for label in short):
        return False
    if any(label.words.text.endswith("?") or " " in label.name for label in short):
        return True
    return len(short) < 3 and not any(label.words.text[:1].islower() for label in short)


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
            # Nor is a title, such as "Cycling Study" or "Team Call 10:30".
            stop = next((other for other in begun if other > at), len(lines))
            return not is_role(label.name) and not (
                label.form == "timed" and any(ends_sentence(t.text) for t in words[at:stop])
            )
        if not label or not text or words[at].start is not None or text.endswith("?"):
            return False
        named = looks_like_name(plain_name(text)) and words_of(text)[0] not in EVERYDAY - {"i"}
        unused = uses[label.name] == 1 and len(uses) > 2 and any(map(_has_field, lines[:at]))
        field_below = any(map(_has_field, lines[at + 1 : at + 3]))
        return not ends_sentence(text) and (named or unused or field_below)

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
