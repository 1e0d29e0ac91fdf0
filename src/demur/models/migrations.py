"""Bring the config of a model that an earlier Demur saved up to today's format."""

import re
from typing import Any

from demur.inputs.questions import BAH, BAH_QUESTIONS
from demur.models.recipe import KINDS

# Format 1 filed a question under a BAH number if it was worded like this.
_BAH_WORDING = {
    "4": r"guilty pleasure|something .*\bwish you (?:stopped|did)",
    "7": r"something .*(?:procrastinat|put(?:ting)? off|(?:haven't|not) (?:done yet|decided))",
    "6": r"something .*(?:people|others).* you (?:would not|wouldn't)",
    "5": r"(?:activity|something) .*(?:almost|nearly) always (?:willing|up for)",
    "3": r"activity (?:that )?you dislike",
    "2": r"activity .*(?:brings|gives) you joy",
    "1": r"(?:activity|something) you (?:commonly|usually) do after wak",
}


def question_in_format_1(key: str) -> str:
    worded = (number for number, words in _BAH_WORDING.items() if re.search(words, key[:500]))
    return next(worded, key.removeprefix(BAH))


def migrate(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["format_version"] == 1:
        # A number could be BAH's question or the user's, so it stands for both.
        shortcuts = fields.get("training", {}).get("shortcuts", {})
        for coefficients in shortcuts.values():
            for number in BAH_QUESTIONS:
                if f"question {number}" in coefficients:
                    coefficients[f"question {BAH}{number}"] = coefficients[f"question {number}"]
        asked = [name.removeprefix("question ") for name in shortcuts.get("question", ())]
        questions = [name for name in asked if name != "intercept"]
        # It stored every model's keys, whichever model it was.
        known = KINDS[fields["recipe"]["network"]].model_fields
        fields["recipe"] = {key: value for key, value in fields["recipe"].items() if key in known}
        fields |= {"format_version": 2, "questions": questions, "numbers_bah_questions": True}
    return fields
