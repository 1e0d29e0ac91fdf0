"""Tell which question an answer belongs to."""

import re

BAH = "bah:"
BAH_QUESTIONS = tuple("1234567")

_NUMBER = re.compile(r"(bah ?: ?)?(?:q|question)?[ _#]*(\d{1,9})(?:[.,]0+)?(?:e\+0+)?")


def question_key(question: str | None) -> str | None:
    """One spelling for each question: "Q4" is the user's own "4", and only "bah:4" is BAH's."""
    tidy = " ".join((question or "").replace("\u2019", "'").casefold().split()).rstrip("?. ")
    if number := _NUMBER.fullmatch(tidy):
        return BAH * bool(number[1]) + str(int(number[2]))
    return tidy or None
