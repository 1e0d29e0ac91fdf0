"""Signs that words which were read as one person's are a dialogue."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from demur.inputs.speaker_labels import INTERVIEWER, looks_like_name
from demur.inputs.turns import Turn

_CHANGE_MARK = re.compile(r"^(?:>>|&gt;&gt;)|\[SPEAKER_TURN\]", re.MULTILINE)
_DASH = ("-", "\u2013", "\u2014")
_ADDRESSES = re.compile(r"\byour?\b(?! know\?| see\?)", re.IGNORECASE)
_OPENER = re.compile(r"(\w+(?: \S+){2,8}:$)|\W{0,3}([^\W\d_]{2,20}(?: ?\d{1,3})?)")


def why_unsplit(turns: Sequence[Turn], *, by_questions: bool) -> str | None:
    """`by_questions` also counts paragraphs that ask and answer, where no voices can tell."""
    speakers = {turn.speaker for turn in turns if turn.speaker}
    if len(speakers) > 1:
        return None
    lines = [line.strip() for turn in turns for line in turn.text.split("\n") if line.strip()]
    answered = [a for a, b in pairwise(lines) if a.endswith("?") and not b.endswith("?")]
    if speakers:
        only = speakers.pop()
        unanswered = len(answered) > 1 and by_questions and INTERVIEWER.fullmatch(only)
        return f'only "{only}" is named' if unanswered else None
    if sum(len(_CHANGE_MARK.findall(turn.text)) for turn in turns) > 1:
        return "it marks changes of speaker, and names no one"
    if names := _alternating_openers(lines):
        return f'lines start with "{names[0]}" and "{names[1]}" in turn, with no clear label'
    asked = [line for line in answered if _ADDRESSES.search(line)]
    if sum(line.startswith(_DASH) for line in asked) > 1:
        return "dashes mark its turns, and no one is named"
    if by_questions and len(asked) >= max(2, len(lines) / 4):
        return "questions and replies alternate, and no one is named"
    return None


def _alternating_openers(lines: list[str]) -> list[str]:
    """Two names, or two lines that end in a colon, that take turns."""
    found = (_OPENER.match(line) for line in lines)
    openers = [one[1] or one[2] for one in found if one]
    common = Counter(o for o in openers if o.endswith(":") or looks_like_name(o)).most_common(2)
    names = [name for name, uses in common if uses > 1]
    changes = sum(a != b for a, b in pairwise(name for name in openers if name in names))
    # Many changes are telling even where each turn wraps over several lines.
    return names if changes >= max(3, len(lines) / (4 if changes < 8 else 12)) else []
