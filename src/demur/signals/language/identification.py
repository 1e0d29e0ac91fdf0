"""Which language a text is in, or is said to be in."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import eldc

from demur.compute.runtime import load_once
from demur.errors import InputError

SAMPLE_WORDS = 150  # the detector reads no further than 1,000 bytes
# The detector's scores run from 0 to 1. Many a short answer, such as "no" or "certain", is a word
# of several languages, so another must lead English clearly, and fit a few words well.
LEAD, GOOD_FIT, FEW_WORDS = 0.2, 0.7, 5
# A lone word, such as "sad", often fits another language better by chance.
LONE_WORD_FIT = 0.4


def identify_language(tokens: Sequence[str]) -> str:
    """English, unless the words clearly say otherwise."""
    sample = " ".join(tokens[:: len(tokens) // SAMPLE_WORDS + 1])
    found = _detector().detect_details(sample)
    best = max(found.scores.values(), default=0)
    lead = best - found.scores.get("en", 0)
    if len(tokens) > FEW_WORDS or not sample.isascii():
        return str(found.language) if lead >= LEAD / 2 or not best else "en"
    if len(tokens) == 1 and found.scores.get("en", 0) >= LONE_WORD_FIT:
        return "en"
    return str(found.language) if lead >= LEAD and best >= GOOD_FIT else "en"


@load_once
def _detector() -> Any:
    eldc.init()
    detector = eldc.instance()
    detector.set_scores(eldc.MAX_SCORES)
    return detector


@lru_cache
def language_code(stated: str) -> str:
    """The ISO 639 code for "EN", "en-GB", "eng" or "English"."""
    from iso639 import Lang, is_language

    name = re.split(r"[-_(]", stated)[0].strip()
    for spelling in (name.lower(), name.title()):
        if is_language(spelling):
            return str(Lang(spelling).pt1 or Lang(spelling).pt3)
    raise InputError(f'the language is "{stated}"; use a code such as en, or a name in English')
