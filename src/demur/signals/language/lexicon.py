"""English phrases that mark hedging, contrast and stance.

Each entry is a regular expression over plain words (see `wording.plain`) joined by single spaces.
The five hedge families are the audio-text paper's. The stance families follow the cue groups of
BAH's coders. The phrases themselves are written from general English, not mined from any corpus.
"""

_SOFTENER = r"(?:(?:really|just|still|also|even|quite|actually|honestly|always|do|probably) ){0,2}"

HEDGES = {
    "hedge_uncertain": [
        rf"i {_SOFTENER}(?:don't|do not) {_SOFTENER}know",
        r"(?:i )?dunno",
        r"not (?:really |too |quite |so |entirely |totally |completely |that )?"
        r"(?:sure|certain|convinced)",
        r"unsure|uncertain|undecided|doubtful|no idea|who knows|i wonder|i doubt",
        r"(?:hard|difficult|too early|too soon) to (?:say|tell|know|decide)",
        rf"(?:can't|cannot|couldn't|haven't|have not) {_SOFTENER}"
        r"(?:decided?|ma[kd]e up my mind)",
        r"(?:we'll|i'll|have to|wait and) see(?! (?:a|an|the|my|him|her|them|you)\b)",
        r"(?:it|that) (?:all )?depends",
        r"(?:i'll|have to|need to) think (?:about it|it over)",
    ],
    "hedge_first_person": [
        r"i (?:think|guess|suppose|believe|imagine|assume|reckon|suspect|figure)",
        r"i feel like",
        r"(?:i'd|i would) (?:say|think|guess)",
        r"i (?:might|may)",
    ],
    "hedge_adverb": [
        r"maybe|perhaps|probably|possibly|presumably|apparently|potentially|hopefully",
        r"supposedly|somehow|arguably",
    ],
    "hedge_approximator": [
        r"(?<!\ba )(?<!\bthe )(?<!\bthis )(?<!\bthat )(?<!\bwhat )(?<!\bany )(?<!\bevery )"
        r"(?:kind|sort) of",
        r"kinda|sorta|somewhat|more or less|in a way|not really|not exactly|pretty much",
        r"a (?:little )?bit",
        r"or (?:something|whatever)",
    ],
    "hedge_agentless": [
        r"(?:it|that) (?:seems|appears|might|may|could)",
        r"(?:might|may|could) be",
        r"(?:they|people) say|supposed to",
    ],
}

MARKERS = {
    "contrast": [
        r"(?<!\bnothing )(?<!\banything )but",
        r"however|although|whereas|nevertheless|nonetheless|despite|in spite of",
        r"(?:even )?(?<!\bas )though",
        r"even (?:so|if)|and yet|then again|that said|at the same time",
        r"on the (?:one|other) hand",
    ],
    "self_correction": [
        r"i mean|or rather|or actually|well actually|actually no|no wait|wait no|i meant",
        r"scratch that|let me rephrase|i should say|i take that back",
    ],
    "resistance": [
        rf"(?:don't|do not|didn't|never|wouldn't) {_SOFTENER}(?:want|wanna|feel like)",
        rf"(?:can't|cannot|couldn't) {_SOFTENER}(?:seem to|bring myself|be bothered|face|resist"
        r"|help|stop|quit|give (?:it |them )?up|afford|find the|stick)",
        r"(?:put|puts|putting) (?:it |that |this |them |things )?off",
        r"procrastinat\w+|postpon\w+|avoid(?:s|ed|ing)?|dread(?:s|ed|ing)?|refuse[sd]?",
        r"reluctant|hesitant|hesitat\w+|unwilling|lazy|laziness|struggl\w+",
        rf"(?:never|haven't|have not|don't) {_SOFTENER}(?:get|got|gotten) a?round to",
        r"too (?:tired|busy|hard|much|expensive|scared|difficult|late)",
        r"(?:no|don't have(?: the| enough)?) (?:time|energy|motivation|willpower|money)",
        r"not ready|rather not|hard (?:for me )?to|(?:scared|afraid) (?:to|of)",
        r"(?:give|gave|giving) in|end(?:s|ed)? up",
    ],
    "desire": [
        rf"(?<!n't )(?<!\bnot )(?<!\bnever ){_SOFTENER}(?:want(?:s|ed|ing)?|wanna)",
        r"wish(?:es|ed)?|(?:hope|hoping|plan|planning|intend|meant|meaning) to",
        rf"(?:i'd|would) {_SOFTENER}(?:like|love) to",
        r"should(?:n't|'ve)?|ought to|needs? to|(?:try|tried|trying) to",
    ],
    "torn": [
        r"torn|conflicted|ambivalent|mixed feelings|on the fence|(?:in|of) two minds",
        r"part of me|back and forth|love hate|guilt|guilty|regret(?:s|ted)?|second thoughts",
    ],
}

FILLER = r"u+h+m*|u+m+|e+r+m*|a+h+|e+h+m+|h+m+|m{2,}|euh"
BACKCHANNEL = r"u?m+-?h+u?m+|u+h+-?hu+h+"

# Words that speakers double for emphasis or by grammar, not from hesitation.
FLUENT_DOUBLES = frozenset(
    {"very", "really", "so", "no", "yes", "yeah", "okay", "bye", "ha", "had", "that", "many"}
    | {"much", "long", "far", "way", "blah", "never"}
)

# Typed text often lacks apostrophes. These are the forms that are no other word without one.
APOSTROPHES = {
    word.replace("'", ""): word
    for word in (
        *("don't", "doesn't", "didn't", "can't", "couldn't", "won't", "wouldn't", "shouldn't"),
        *("haven't", "hasn't", "hadn't", "isn't", "aren't", "wasn't", "weren't", "i'm", "i've"),
        *("i'd", "that's", "there's", "what's", "they're", "you're", "we've", "they've"),
    )
}
