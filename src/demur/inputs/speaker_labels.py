"""What can be a speaker's label, and which labels are one person."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from demur.inputs.everyday_words import EVERYDAY, HEADINGS, SOUNDS
from demur.inputs.turns import Turn

_ASKER = r"interviewer|moderator|researcher|facilitator|question|int|[iq]"
INTERVIEWER = re.compile(rf"(?:{_ASKER})[ _]?\d{{0,3}}", re.IGNORECASE)
ROLE = (
    rf"(?i:(?:{_ASKER}|(?:unknown )?speaker|spk|participant|interviewee|respondent|informant"
    r"|subject|patient|client|doctor|therapist|clinician|coach|counsell?or|nurse|answer|resp?|me"
    r"|you"
    r"|[abcprst])(?:[ _#-]{0,2}\d{1,4})?|(?:speaker|participant|respondent)[ _][a-z?])"
)
_ROLE = re.compile(ROLE)
_ASIDE = re.compile(
    r"[(\[]([^()\[\]]*)[)\]]|[,|\s-]\s?((?:she|he|they) ?/[\w/ ]+)$|, ([a-z]+ing)$"
    rf"| ((?-i:{'|'.join(sorted(SOUNDS))}))$",
    re.IGNORECASE,
)
# Asides that say nothing of who is speaking, even with a capital.
_MANNER = re.compile(r".*/.*|\w{3,}(?:ing|ly)\b.*|cont(?:'d|\.|inued)?|[vo]\.[os]\.", re.IGNORECASE)
_PARTICLES = frozenset({"al", "bin", "da", "de", "del", "der", "di", "du", "la", "van", "von"})
_TITLES = frozenset({"dr", "miss", "mr", "mrs", "ms", "prof"})
_WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)?")
_NUMBERED_QUESTION = re.compile(r"(q|a|question|answer) ?\d+", re.IGNORECASE)
MOST_NAME_WORDS = 5
MOST_PEOPLE_COMPARED = 200


def plain_name(label: str) -> str:
    """ "Kim Ash" for "Kim  Ash (she/her)"."""
    return " ".join(_ASIDE.sub(" ", label).split()).strip(" ,-|") or label


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold().replace("\u2019", "'"))


def is_role(name: str) -> bool:
    return bool(_ROLE.fullmatch(name))


def could_be_label(name: str) -> bool:
    """As "kim's iPad" could, and "Pros", "Music" and "the thing is" could not."""
    if is_role(name):
        return True
    words = [word for word in words_of(name) if not word.isdigit()]
    if not words or re.search(r"\b(?:19|20)\d\d\b", name):
        return name.startswith("+")  # a caller's number, and no date
    ordinary = all(word in EVERYDAY or word in HEADINGS or word in SOUNDS for word in words)
    in_sentence = any(word in EVERYDAY for word in name.split())
    return not (ordinary or in_sentence or len(words) > MOST_NAME_WORDS)


def looks_like_name(name: str) -> bool:
    """Enough for a label that is seen only once."""
    capitals = all(not word[0].islower() or word in _PARTICLES for word in name.split())
    abstract = re.fullmatch(r"\w{3,}(?:tions?|ments?|ness|ities|[^aeiou]ing|[ae]lly|[tse]ly)", name)
    return is_role(name) or (could_be_label(name) and capitals and not abstract)


def is_short_for(short: str, full: str) -> bool:
    """A first name, or a title and surname, and the whole name."""
    own, whole = set(words_of(short)), set(words_of(full))
    if is_role(short) or is_role(full) or any(word.isdigit() for word in whole):
        return False
    if not short.islower() and not looks_like_name(full):
        return False  # "Kim's iPad" and "Kim mother" need not be Kim
    if own & _TITLES and whole & _TITLES:
        return own < whole
    return bool(own - _TITLES) and own - _TITLES < whole


def one_name_each(turns: Sequence[Turn]) -> list[Turn]:
    """Give each person the fullest of the labels that they go by."""
    labels = [turn.speaker for turn in turns if turn.speaker]
    names = _without_asides(list(dict.fromkeys(labels)))
    fuller = _fuller_names([names[label] for label in labels])
    return [
        replace(turn, speaker=fuller[names[turn.speaker]]) if turn.speaker else turn
        for turn in turns
    ]


def _without_asides(labels: list[str]) -> dict[str, str]:
    """An aside stays if it says who this is: "Alex (Interviewer)", "Speaker (2)"."""
    numbered = any(re.fullmatch(r"(?:q|question) ?\d+", label.casefold()) for label in labels)
    spelling: dict[str, str] = {}
    by_name: dict[str, dict[str, str | None]] = defaultdict(dict)
    for label in labels:
        name = plain_name(label)
        if numbered and (question := _NUMBERED_QUESTION.fullmatch(name)):
            name = question[1]
        asides = ("".join(groups).strip() for groups in _ASIDE.findall(label))
        name = spelling.setdefault(name.casefold(), name)
        by_name[name][label] = next(filter(_identifies, asides), None)
    names = {}
    for name, asides_by_label in by_name.items():
        distinct = set(filter(None, asides_by_label.values()))
        shared = min(distinct) if len(distinct) == 1 else None
        for label, aside in asides_by_label.items():
            names[label] = f"{name} ({aside or shared})" if aside or shared else name
    return names


def _identifies(aside: str) -> bool:
    named = aside.isdigit() or (bool(aside) and looks_like_name(aside))
    return named and not _MANNER.fullmatch(aside)


def _fuller_names(spoken: list[str]) -> dict[str, str]:
    """Two labels that answer each other are two people, however alike they are."""
    fuller = {name: name for name in spoken}
    if len(fuller) > MOST_PEOPLE_COMPARED:
        return fuller
    exchanges = Counter(frozenset(pair) for pair in pairwise(spoken))
    last = {name: at for at, name in enumerate(spoken)}
    first = {name: at for at, name in reversed(list(enumerate(spoken)))}

    def stands_for(short: str, full: str) -> bool:
        met = exchanges[frozenset((short, full))]
        initials = "".join(word[0] for word in words_of(plain_name(full))).upper()
        if short.replace(".", "") == initials and last[full] < first[short] and not met:
            return True
        return met < 2 and (f"({short})" in full or is_short_for(short, plain_name(full)))

    for short in sorted(fuller, key=len, reverse=True):
        found = {
            fuller[full] for full in fuller if len(full) > len(short) and stands_for(short, full)
        }
        if len(found) == 1:
            fuller[short] = found.pop()
    return fuller
