"""Rebuild the bundled model: make model DATA=path

DATA holds the three sources, as corpus/README.md describes. An interrupted run resumes. The model
card is written by hand, from the output of `study_default_model.py`.
"""

import argparse
import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import demur
from corpus import ratings
from corpus.base_rates import fit_base_rates
from corpus.fine_tuning import (
    BLENDING,
    ENCODER,
    LAYERS,
    LEARNING,
    SHORT_ANSWERS,
    STEADYING,
    fine_tune,
    mostly_short,
    tokens_of,
)
from corpus.sources import SOURCES
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.models.store import CARD, DATA, save_model
from demur.signals.cache import digest
from demur.signals.language.embeddings import load_word_encoder
from demur.signals.pretrained.adapters import ADAPTER
from demur.storage import resumable

FALSE_CALLS = 0.04
# Of the development part's sentences that reach this, a reader marked nearly nine in ten.
FURTHER_MOMENTS = 0.85


def calibrated(adapter: dict, development: Sequence[ratings.Rated], file: Path) -> dict:
    """Move the scale as far towards BAH's experts, who find A/H often, as false calls allow."""
    save_file(adapter, file)
    encoder = load_word_encoder(ENCODER, LAYERS, True, str(file))
    settled = [tokens_of(one.text) for one in development if one.clear_label == 0]
    logits = [max(rows[:, -1].max() for rows in encoder.scored(t)) for t in settled if t]
    return adapter | {"head.bias": adapter["head.bias"] - np.quantile(logits, 1 - FALSE_CALLS)}


def assemble(data: Path, adapter: Path, target: Path) -> None:
    """The adapter's score as it is, and for BAH's questions a head fitted to BAH's labels."""
    with tempfile.TemporaryDirectory() as scratch:
        # Only these two files, so that recordings or a test split beside them change nothing.
        (Path(scratch) / "split").mkdir()
        for name in ("train.txt", "val.txt"):
            shutil.copyfile(data / "bah/split" / name, Path(scratch) / "split" / name)
        keys = {"fit_on": "all", "start_from": None, "channels": ["language"]}
        model = demur.train(
            scratch, out=Path(scratch) / "default", text_adapter=str(adapter), **keys
        )
        examples = measure_examples(load_dataset(Path(scratch)), model.config.recipe)
    fit_base_rates([one for one in examples if model.can_learn_from(one.features)]).give_to(model)
    model.config.details["further_moments"] = FURTHER_MOMENTS
    model.config.training.participants = []  # BAH's ids are not ours to publish
    save_model(model, target, (DATA / "default" / CARD).read_text("utf-8"))


def build(data: Path, target: Path, left_out: Sequence[str], quick: bool) -> None:
    corpus = [one for one in ratings.everything(data) if one.source not in left_out]
    training = [one for one in corpus if one.part == "train"]
    # Later rounds sought out the model's errors, so they would overstate false calls.
    development = [one for one in corpus if one.part == "development" and not one.mined]
    with resumable(digest(training, quick)) as folder:
        folder.mkdir(parents=True, exist_ok=True)
        learning = replace(LEARNING, epochs=2) if quick else LEARNING
        adapter = fine_tune(training, learning, folder / "learning.pt")
        if not quick:
            adapter = fine_tune(training, STEADYING, folder / "steadying.pt", adapter)
            adapter = fine_tune(mostly_short(training), SHORT_ANSWERS, folder / "short.pt", adapter)
            further = fine_tune(training, BLENDING, folder / "blending.pt", adapter)
            # Halfway is as good on real talk as the first, and nearly as the second on the rest.
            adapter = {name: (value + further[name]) / 2 for name, value in adapter.items()}
        save_file(calibrated(adapter, development, folder / "uncalibrated"), folder / ADAPTER)
        assemble(data, folder / ADAPTER, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=DATA / "default")
    parser.add_argument("--without", action="append", default=[], choices=[*SOURCES, "invented"])
    parser.add_argument("--quick", action="store_true", help="two epochs of the first stage only")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("corpus").setLevel(logging.INFO)
    build(options.data, options.out, options.without, options.quick)
