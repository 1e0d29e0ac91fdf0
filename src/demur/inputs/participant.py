"""Tell who is being interviewed, from the words alone."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from demur.inputs.turns import Turn

_INTERVIEWER = re.compile(
    r"\b(?:interviewer|researcher|moderator|facilitator|investigator|experimenter)(?![a-z])"
)
# These usually ask, but are themselves interviewed in studies of their work.
_PROFESSIONAL = re.compile(
    r"\b(?:therapist|counsell?or|coach|doctor|clinician|physician|nurse|practitioner)(?![a-z])"
)
_PARTICIPANT = re.compile(
    r"\b(?:participant|interviewee|respondent|informant|client|patient)(?![a-z])"
)
# A letter may be an initial, so it names a role only beside its usual partner.
_LETTERS = {"i": ("p", "r"), "int": ("p", "r", "res", "resp"), "q": ("a",)}
_LETTER = re.compile(r"([a-z]+)[\W\d_]*")

_SENTENCE = re.compile(r"[^.?!]+[.?!]*")
_WORD = re.compile(r"[a-z]+")
# Said by anyone, and about nobody.
_FORMULA = re.compile(
    r"\b(?:you know(?! (?:how|what|why|about|any))|i mean|thank you|you see|mind you|i see"
    r"|i (?:wonder|hear|understand|am wondering|m wondering|was wondering|m hearing|m curious))\b"
)
_ASKS = re.compile(
    r"\b(?:(?:do|did|are|were|have|would|could|can|will) you|tell (?:me|us)|sounds like)\b"
)
_SELF = frozenset({"i", "me", "my", "myself", "mine"})
_OTHER = frozenset({"you", "your", "yourself", "yours"})

# As if everyone had also said so many of each pronoun, and asked so many questions.
PRIOR_PRONOUNS, PRIOR_QUESTIONS = 2.0, 2.0
ASKING_WEIGHT, TALK_WEIGHT, PROFESSIONAL_WEIGHT = 0.5, 0.15, -1.5
CLEAR_LEAD = 1.0
SMALLEST_SHARE = 0.05  # of the words, for someone who only looks in


def pick_participant(turns: Sequence[Turn]) -> str | None:
    """The speaker who is being interviewed, or None when that is not clear."""
    said: dict[str, list[str]] = defaultdict(list)
    for turn in turns:
        if turn.speaker:
            said[turn.speaker].append(turn.text)
    interviewers, participants = _by_role(list(said))
    candidates = participants or [name for name in said if name not in interviewers]
    if len(said) == 1 and not participants and not all(turn.speaker for turn in turns):
        return None  # the participant may be the one without a name
    if len(candidates) == 1:
        return candidates[0]
    if participants or not candidates:
        return None

    counts = {name: _count(" ".join(texts)) for name, texts in said.items()}
    total = sum(count["words"] for count in counts.values())
    # Someone who only looks in is no rival to those who talk.
    talkers = [name for name in said if counts[name]["words"] >= SMALLEST_SHARE * total]
    scores = {
        name: _answering(counts[name]) + PROFESSIONAL_WEIGHT * _is_professional(name)
        for name in (talkers if len(talkers) > 1 else said)
    }
    best, second, *_ = sorted(scores, key=scores.__getitem__, reverse=True)
    # Among several, a second person who answers is as much a participant as the first.
    needed = max(CLEAR_LEAD, (scores[best] - min(scores.values())) / 2)
    return best if best in candidates and scores[best] - scores[second] >= needed else None


def _is_professional(name: str) -> bool:
    return bool(_PROFESSIONAL.search(_plain(name)))


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")


def _by_role(names: list[str]) -> tuple[list[str], list[str]]:
    """Interviewers and participants, where their labels say so."""
    plain = {name: _plain(name) for name in names}
    letters = {name: found[1] for name in names if (found := _LETTER.fullmatch(plain[name]))}
    for asking, answering in _LETTERS.items():
        interviewers = [name for name in letters if letters[name] == asking]
        participants = [name for name in letters if letters[name] in answering]
        if interviewers and participants:
            return interviewers, participants
    participants = [name for name in names if _PARTICIPANT.search(plain[name])]
    interviewers = [name for name in names if _INTERVIEWER.search(plain[name])]
    if len(participants) == len(names):  # as some meeting tools call everyone
        participants = []
    return interviewers, participants


def _count(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for sentence in _SENTENCE.findall(text.casefold()):
        words = _WORD.findall(sentence)
        telling = _FORMULA.sub("", " ".join(words))
        counts["words"] += len(words)
        counts["self"] += sum(word in _SELF for word in telling.split())
        counts["other"] += sum(word in _OTHER for word in telling.split())
        # "Right?" and "You know?" ask nothing. Recognised speech may have no question marks.
        marked = "?" in sentence and len(telling.split()) > 1
        counts["questions"] += max(marked, len(_ASKS.findall(telling)))
    return counts


def _answering(counts: Counter[str]) -> float:
    """Higher for someone who talks of themselves, asks little, and talks much."""
    selves = math.log((counts["self"] + PRIOR_PRONOUNS) / (counts["other"] + PRIOR_PRONOUNS))
    asks = math.log(counts["questions"] + PRIOR_QUESTIONS)
    return selves - ASKING_WEIGHT * asks + TALK_WEIGHT * math.log1p(counts["words"])
