"""Measure everything in the bundled model's card.

python tools/study_default_model.py DATA [STUDY...] [--model DIR]

For the figures on a source that was left out, give the model of `build_default_model.py --without`.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from itertools import accumulate
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

import behaviour
import demur
from corpus import ratings
from corpus.base_rates import fit_base_rates, was_trained_on
from corpus.sources import part_of, read_table
from demur.compute import sessions
from demur.learning.datasets import load_dataset
from demur.learning.evaluation import summarise
from demur.learning.examples import measure_examples
from demur.learning.metrics import within_group_auc
from demur.learning.scoring import Predictions, Scored, predict_examples
from demur.learning.training import fit
from demur.learning.validation import cross_validate
from demur.outputs.evaluation import with_interval

SHOWN = ("macro_f1", "average_precision", "within_question_auc", "calibration_error")


def rated_part(data, part):
    return [one for one in ratings.everything(data) if one.part == part and not one.mined]


def resampled(groups):
    """Weights for the sample itself, then for 1,000 draws of its groups."""
    names, owner = np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.ones(len(names)) / len(names), 1000)
    return np.vstack([np.ones(len(names)), draws])[:, owner]


def interval(values):
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return f"{values[0]:.3f} ({low:.2f}, {high:.2f})"


def sentences_in_moments(rated, result):
    """Those of which moments cover at least half."""
    covered = np.zeros(len(rated.text) + 1, bool)
    for moment in result.moments:
        covered[moment.start_char : moment.end_char] = True
    ends = accumulate(len(sentence) + 1 for sentence in rated.sentences)
    return [
        covered[end - len(s) - 1 : end].mean() >= 0.5
        for s, end in zip(rated.sentences, ends, strict=True)
    ]


def marked(rated, reading):
    """Unclear or slight A/H, rated 4, is no moment."""
    return [reading.rating >= 5 and at in reading.marked for at in range(len(rated.sentences))]


def frozen(data, model, part="test"):
    """Verdicts on the clear cases, and moments on all passages."""
    rated = rated_part(data, part)
    pairs = list(zip(rated, behaviour.results([one.text for one in rated], model), strict=True))
    pairs = [(one, result) for one, result in pairs if result.status == "ok"]
    print(f"{part}: {len(pairs)} of {len(rated)} passages scored")
    groups = {"all": pairs, "real": [pair for pair in pairs if pair[0].source != "invented"]}
    for pair in pairs:
        groups.setdefault(pair[0].source, []).append(pair)
    for name, group in groups.items():
        clear = [(one, result) for one, result in group if one.clear_label is not None]
        labels = np.array([one.clear_label for one, _ in clear])
        scores, called = np.array([(r.probability, r.label) for _, r in clear]).T
        weights = resampled([one.conversation for one, _ in clear])
        with np.errstate(invalid="ignore"):
            false, found = (
                weights @ (called * kind) / (weights @ kind) for kind in (1 - labels, labels)
            )
        auc = within_group_auc(labels, scores, weights, ["all"] * len(labels))
        print(f"  {name}: {len(labels)} clear, {labels.sum()} cases; AUC {interval(auc)}")
        print(f"    false calls {interval(false)}, found {interval(found)}")
        truths = [[x for one, _ in group for x in marked(one, one.readings[at])] for at in (0, -1)]
        moments = [x for pair in group for x in sentences_in_moments(*pair)]
        f1 = np.mean([f1_score(truth, moments) for truth in truths])
        print(f"    sentence F1 {f1:.3f}; between the two readings {f1_score(*truths):.3f}")


def development(data, model):
    frozen(data, model, "development")


def steadiness(data, model):
    """Neutral talk added to the frozen part's real passages, and to longer texts made of them."""
    rated = [one for one in rated_part(data, "test") if one.source != "invented"]
    texts, dice = [one.text for one in rated], random.Random(0)
    longer = [" ".join(dice.sample(texts, count)) for count in (3, 6, 12) for _ in range(30)]
    for title, group in (("passages", texts), ("texts of 3 to 12 passages", longer)):
        added = list(map(behaviour.with_thirty_neutral_words, group))
        _report_shift(f"thirty words more, {title}", group, added, model)
    clear = [one.text for one in rated if one.clear_label is not None]
    amid = list(map(behaviour.amid_neutral_sentences, clear))
    _report_shift("three sentences more, clear passages", clear, amid, model)


def suite(_, model, part="held-out"):
    rows = behaviour.cases(part)
    texts, labels = [row["text"] for row in rows], np.array([int(row["label"]) for row in rows])
    right = (behaviour.scores(texts, model) >= 0.5) == labels
    print(f"{part} suite: {right.sum()} of {len(right)}")
    kinds = np.array([row["kind"] for row in rows])
    print(" ", *(f"{k} {right[kinds == k].sum()}/{(kinds == k).sum()};" for k in np.unique(kinds)))
    for title, edit in behaviour.EDITS.items():
        changed = [text for text in texts if edit(text) != text]
        _report_shift(title, changed, list(map(edit, changed)), model)


def tuning(data, model):
    suite(data, model, "tuning")


def spoken(_, model):
    from voices import VOICES, speak, write_sound

    texts = [row["text"] for row in behaviour.cases("held-out")[::5]]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{row}.wav" for row in range(len(texts))]
        for row, (path, text) in enumerate(zip(paths, texts, strict=True)):
            write_sound(path, speak(text, VOICES[row % 2]), "pcm_s16le")
        heard = np.array([r.probability for r in demur.analyze(paths, model=model)], float)
    _print_shift("spoken by a synthetic voice", behaviour.scores(texts, model), heard)


def rounding(data, model):
    texts = [one.text for one in rated_part(data, "test")]
    with mock.patch.object(sessions, "_usable", lambda _: sessions.Device(number_format="float32")):
        exact = behaviour.scores(texts, model)
    _print_shift("int8 against float32", exact, behaviour.scores(texts, model))


def _report_shift(title, before, after, model):
    _print_shift(title, behaviour.scores(before, model), behaviour.scores(after, model))


def _print_shift(title, before, after):
    scored = np.isfinite(before + after)
    before, after = before[scored], after[scored]
    shift, flips = np.abs(after - before), ((before >= 0.5) != (after >= 0.5)).sum()
    print(
        f"  {title}: mean {shift.mean():.3f}, most {shift.max():.3f}, "
        f"{np.mean(shift > 0.1):.1%} over 0.1, {flips} of {len(shift)} flip"
    )


def _show(title, scored):
    figures = summarise(scored, {})
    print(title, *(f"{name} {with_interval(figures, name)}" for name in SHOWN), sep="\n  ")
    return figures


def _bah(data, model):
    loaded = demur.load(model)
    return loaded, measure_examples(load_dataset(data / "bah"), loaded.config.recipe)


def bah_held_out(data, model):
    """The two parts that the adapter did not train on, each with base rates fitted without it."""
    loaded, examples = _bah(data, model)
    examples = [one for one in examples if loaded.can_learn_from(one.features)]
    held, predictions = [], []
    for part in ("development", "test"):
        held += (own := [one for one in examples if part_of("bah", one.group) == part])
        rest = [one for one in examples if part_of("bah", one.group) != part]
        fit_base_rates(rest).give_to(loaded)
        predictions.append(predict_examples(loaded, own))
    _show("no question", Scored(held, [predict_examples(loaded, held, use_question=False)]))
    pooled = Predictions.pooled(predictions, np.arange(len(held)), np.arange(0))
    _show("question given", Scored(held, [pooled]))
    others = fit(loaded.config.recipe, list(filter(was_trained_on, examples)))
    figures = summarise(Scored(held, [predict_examples(others, held)]), {})
    print(
        f"  {len(held)} answers; shortcut",
        *(with_interval(figures["shortcuts"]["both"], n) for n in SHOWN),
    )


def bah_unseen(data, model):
    """All answers, for a model built without BAH. The question's head is cross-validated."""
    loaded, examples = _bah(data, model)
    _show("no question", Scored(examples, [predict_examples(loaded, examples, use_question=False)]))
    recipe = loaded.config.recipe
    figures = _show("question given", cross_validate(examples, recipe, 5, 3))
    print("  shortcut", *(with_interval(figures["shortcuts"]["both"], n) for n in SHOWN))
    _show("own labels, no question", cross_validate(examples, recipe, 5, 3, use_question=False))


def annomi(data, model, parts=("development", "test")):
    """Clients' turns joined to 50 words or more; mixed if they hold both kinds of talk."""
    texts, mixed, dialogue, open_passages = [], [], [], defaultdict(lambda: ([], set()))
    for row in read_table(data / "annomi/dialogues.csv"):
        if row["interlocutor"] == "client" and part_of("annomi", row["transcript_id"]) in parts:
            words, kinds = open_passages[row["transcript_id"]]
            words += row["utterance_text"].split()
            kinds.add(row["client_talk_type"])
            if len(words) >= 50:
                texts.append(" ".join(words))
                mixed.append({"change", "sustain"} <= kinds)
                dialogue.append(row["transcript_id"])
                del open_passages[row["transcript_id"]]
    scores, labels = behaviour.scores(texts, model), np.array(mixed, int)
    lengths = np.array([len(text.split()) for text in texts])
    deciles = np.digitize(lengths, np.percentile(lengths, range(10, 100, 10))).astype(str).tolist()
    auc = within_group_auc(labels, scores, resampled(dialogue), deciles)
    print(f"AnnoMI: {len(texts)} passages, {labels.sum()} mixed, {np.mean(scores >= 0.5):.0%} A/H")
    print(
        f"  length-matched AUC {interval(auc)}; length alone {roc_auc_score(labels, lengths):.3f}"
    )


def annomi_unseen(data, model):
    """Every dialogue, for a model built without AnnoMI."""
    annomi(data, model, ("train", "development", "test"))


if __name__ == "__main__":
    usual = (frozen, steadiness, suite, bah_held_out, annomi, spoken, rounding)
    studies = {
        one.__name__: one for one in (*usual, development, tuning, bah_unseen, annomi_unseen)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(studies))
    parser.add_argument("--model", default="default")
    options = parser.parse_args()
    for study in [studies[name] for name in options.studies] or usual:
        study(options.data, options.model)
