"""Which language a text is in."""

from collections.abc import Sequence
from typing import Any

from demur.compute.threads import load_once

# Common in English and rare as words of its neighbours, unlike "a", "in", "was" or "die".
_ENGLISH = frozenset(
    {"the", "and", "that", "it", "you", "my", "with", "this", "have", "not", "but", "be", "would"}
    | {"i'm", "it's", "don't", "i'd", "i've", "i'll", "can't", "that's", "should", "could", "know"}
    | {"they", "what", "about", "because", "think", "really", "like", "going", "maybe", "there"}
    | {"when", "are", "if", "or", "from", "some", "been", "much", "more", "which", "yes", "sure"}
    | {"every", "never", "always", "just", "too", "get", "day", "now", "yet", "will", "did", "your"}
)
PLAINLY_ENGLISH = 0.15
OTHER_LANGUAGE_ODDS = 10
SAMPLE_WORDS = 2000


def identify_language(tokens: Sequence[str]) -> str:
    """English, unless the words clearly say otherwise."""
    sample = tokens[:: max(1, len(tokens) // SAMPLE_WORDS)]
    # The identifier takes longer to load than a whole text analysis, so plain English skips it.
    if sum(token in _ENGLISH for token in sample) >= PLAINLY_ENGLISH * len(sample):
        return "en"
    ranked = _identifier().rank(" ".join(sample))
    best, probability = ranked[0]
    return str(best) if probability > OTHER_LANGUAGE_ODDS * dict(ranked)["en"] else "en"


@load_once
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
