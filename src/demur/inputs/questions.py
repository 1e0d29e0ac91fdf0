"""Tell which question an answer belongs to."""

import re

BAH_QUESTIONS = tuple("1234567")

# Deliberately narrow: a user's own question must not inherit the base rate of one of BAH's.
_BAH_WORDING = {
    "4": r"guilty pleasure|something .*\bwish you (?:stopped|did)",
    "7": r"something .*(?:procrastinat|put(?:ting)? off|(?:haven't|not) (?:done yet|decided))",
    "6": r"something .*(?:people|others).* you (?:would not|wouldn't)",
    "5": r"(?:activity|something) .*(?:almost|nearly) always (?:willing|up for)",
    "3": r"activity (?:that )?you dislike",
    "2": r"activity .*(?:brings|gives) you joy",
    "1": r"(?:activity|something) you (?:commonly|usually) do after wak",
}
_NUMBER = re.compile(r"(?:q|question)?[ _#]*(\d{1,9})(?:[.,]0+)?(?:e\+0+)?")


def question_key(question: str | None) -> str | None:
    """Gives "4" for BAH's fourth question, by number or wording; otherwise the wording, tidied."""
    tidy = " ".join((question or "").replace("\u2019", "'").casefold().split()).rstrip("?. ")
    if number := _NUMBER.fullmatch(tidy):
        return str(int(number[1]))
    known = (key for key, pattern in _BAH_WORDING.items() if re.search(pattern, tidy[:500]))
    return next(known, tidy or None)
