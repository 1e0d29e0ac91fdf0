"""Measure everything in the bundled model's card.

python tools/study_default_model.py BAH_DIR ANNOMI_CSV [STUDY...]
"""

import csv
import os
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.metrics import f1_score, log_loss, roc_auc_score

import behaviour
import demur
from demur.compute.worker_process import WorkerProcess
from demur.learning.datasets import load_dataset
from demur.learning.evaluation import summarise
from demur.learning.examples import labels_of, measure_examples
from demur.learning.metrics import within_group_auc
from demur.learning.recipes import load_recipe, override
from demur.learning.scoring import Scored, predict_examples
from demur.learning.splits import grouped_folds
from demur.learning.training import fit
from demur.learning.validation import cross_validate
from demur.models.store import save_model
from demur.outputs.evaluation import with_interval
from demur.signals.weights import fetch
from demur.signals.word_vectors import WordEncoder

RECIPE = load_recipe("default", {"start_from": None, "channels": ["language"]})
SHOWN = ("macro_f1", "average_precision", "within_question_auc", "calibration_error")


def show(title, scored):
    figures = summarise(scored, {})
    print(title, *(f"{name} {with_interval(figures, name)}" for name in SHOWN), sep="\n  ")
    return figures


def pick(examples, mask):
    return [example for example, kept in zip(examples, mask, strict=True) if kept]


def validation(examples, _):
    show("no question", cross_validate(examples, RECIPE, 5, 3, use_question=False))
    figures = show("question given", cross_validate(examples, RECIPE, 5, 3))
    print("  shortcut, both:", *(with_interval(figures["shortcuts"]["both"], n) for n in SHOWN))
    show("unseen question", cross_validate(examples, RECIPE, 5, 3, unseen_question=True))


def nested(examples, _):
    """The recipe's two main settings chosen again inside each fold, by inner log loss."""
    grid = [
        override(RECIPE, {"embedding_penalty": penalty, "example_weight": weight})
        for penalty, weight in product((750, 1500, 3000), (0.03, 0.1))
    ]

    def inner_loss(training, recipe):
        scored = cross_validate(training, recipe, 3, use_question=False)
        return log_loss(labels_of(training), scored.repeats[0]["probability"])

    repeats = {False: [], True: []}
    for seed in range(3):
        folds = grouped_folds([example.answer for example in examples], 5, seed)
        scores = {asked: np.zeros(len(examples)) for asked in repeats}
        for fold in range(5):
            training = pick(examples, folds != fold)
            model = fit(grid[np.argmin([inner_loss(training, one) for one in grid])], training)
            for asked, column in scores.items():
                found = predict_examples(model, pick(examples, folds == fold), use_question=asked)
                column[folds == fold] = found["probability"]
        for asked, column in scores.items():
            repeats[asked].append({"probability": column, "called": column >= 0.5})
    show("nested, no question", Scored(examples, repeats[False]))
    show("nested, question given", Scored(examples, repeats[True]))


def learning_curve(examples, _):
    """A lab with a new question: each BAH question in turn, with its own few labels."""
    sizes = (10, 25, 50)
    questions = np.array([example.features.question for example in examples])
    found = defaultdict(lambda: np.zeros((3, len(examples))))
    with tempfile.TemporaryDirectory() as folder:
        for seed, fold, question in product(range(3), range(5), np.unique(questions)):
            folds = grouped_folds([example.answer for example in examples], 5, seed)
            held = (folds == fold) & (questions == question)
            base = fit(RECIPE, pick(examples, (folds != fold) & (questions != question)))
            save_model(base, Path(folder), "")
            models = {0: base}
            own = np.flatnonzero((folds != fold) & (questions == question))
            own = np.random.default_rng(seed).permutation(own)
            for size in sizes:
                # A sample of one class cannot be trained on; the lab keeps the model it had.
                usable = [examples[i] for i in own[:size] if examples[i].word_count]
                recipe = override(RECIPE, {"start_from": folder})
                models[size] = fit(recipe, usable) if len(set(labels_of(usable))) > 1 else base
            for size, model in models.items() if held.any() else ():
                found[size][seed, held] = predict_examples(model, pick(examples, held))[
                    "probability"
                ]
    for size, scores in found.items():
        repeats = [{"probability": row, "called": row >= 0.5} for row in scores]
        show(f"{size} own labels", Scored(examples, repeats))


def suite(*_):
    rows = behaviour.cases("held-out")
    texts, labels = [row["text"] for row in rows], np.array([int(row["label"]) for row in rows])
    plain = behaviour.scores(texts)
    right = (plain >= 0.5) == labels
    print(f"held-out suite: {right.sum()} of {len(right)}, F1 {f1_score(labels, plain >= 0.5):.3f}")
    kinds = np.array([row["kind"] for row in rows])
    for kind in np.unique(kinds):
        print(f"  {kind}: {right[kinds == kind].sum()} of {(kinds == kind).sum()}")
    for title, edit in behaviour.EDITS.items():
        changed = [row for row, text in enumerate(texts) if edit(text) != text]
        _report_shift(
            title, plain[changed], behaviour.scores([edit(texts[row]) for row in changed])
        )

    from voices import VOICES, speak, write_sound

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"{row}.wav" for row in range(0, len(texts), 4)]
        for row, (path, text) in enumerate(zip(paths, texts[::4], strict=True)):
            write_sound(path, speak(text, VOICES[row % 2]), "pcm_s16le")
        heard = np.array([result.probability for result in demur.analyze(paths)], float)
    scored = np.isfinite(heard)
    _report_shift("spoken by a synthetic voice and transcribed", plain[::4][scored], heard[scored])


def number_format(examples, _):
    """The int8 encoder against float32, and against itself on a processor without VNNI."""
    import torch
    import transformers

    folder = fetch(RECIPE.text_encoder, "text_encoder")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, add_prefix_space=False)
    network = transformers.AutoModel.from_pretrained(folder, num_hidden_layers=RECIPE.text_layers)

    def exact(self, parts):
        with torch.inference_mode():
            wrapped = [[tokenizer.bos_token_id, *ids, tokenizer.eos_token_id] for ids in parts]
            return list(network(torch.tensor(wrapped)).last_hidden_state[:, 1:-1].numpy())

    texts = [example.answer.text for example in examples]
    fast = behaviour.scores(texts)
    with mock.patch.object(WordEncoder, "_states", exact):
        slow = behaviour.scores(texts)
    with mock.patch.dict(os.environ, ONEDNN_MAX_CPU_ISA="AVX2"):
        older = WorkerProcess().call(behaviour.scores, texts)
    scored = np.isfinite(fast)
    _report_shift("float32 in place of int8", fast[scored], slow[scored])
    _report_shift("AVX2 only", fast[scored], older[scored])


def _report_shift(title, before, after):
    flips = ((before >= 0.5) != (after >= 0.5)).sum()
    shift = np.abs(after - before)
    print(f"  {title}: mean {shift.mean():.3f}, most {shift.max():.3f}, {flips}/{len(shift)} flip")


def annomi(_, path):
    """Clients' turns joined to 50 words or more; mixed if they hold both kinds of talk."""
    texts, mixed, dialogue, open_passages = [], [], [], defaultdict(lambda: ([], set()))
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if row["interlocutor"] == "client":
                words, kinds = open_passages[row["transcript_id"]]
                words += row["utterance_text"].split()
                kinds.add(row["client_talk_type"])
                if len(words) >= 50:
                    texts.append(" ".join(words))
                    mixed.append({"change", "sustain"} <= kinds)
                    dialogue.append(row["transcript_id"])
                    del open_passages[row["transcript_id"]]
    scores, labels = behaviour.scores(texts), np.array(mixed, int)
    lengths = np.array([len(text.split()) for text in texts])
    deciles = np.digitize(lengths, np.percentile(lengths, range(10, 100, 10))).astype(str).tolist()
    names, owner = np.unique(dialogue, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(len(names), np.ones(len(names)) / len(names), 1000)
    auc = within_group_auc(
        labels, scores, np.vstack([np.ones(len(names)), draws])[:, owner], deciles
    )
    print(f"AnnoMI: {len(texts)} passages, {labels.sum()} mixed, {np.mean(scores >= 0.5):.0%} A/H")
    print(f"  length-matched AUC {auc[0]:.3f}", np.percentile(auc[1:], [2.5, 97.5]).round(2))
    print(f"  length alone, unmatched: {roc_auc_score(labels, lengths):.3f}")


if __name__ == "__main__":
    studies = {
        one.__name__: one
        for one in (validation, nested, learning_curve, suite, number_format, annomi)
    }
    measured = measure_examples(load_dataset(Path(sys.argv[1])), RECIPE)
    for name in sys.argv[3:] or studies:
        studies[name](measured, Path(sys.argv[2]))
