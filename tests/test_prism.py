import json
import shutil
from dataclasses import replace
from math import log
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine
from sklearn.metrics import roc_auc_score
from torch.nn import functional

import demur
from demur.learning import loop
from demur.learning.examples import labels_of
from demur.learning.recipes import load_recipe
from demur.learning.scoring import frame_truth, predict_examples
from demur.learning.training import fit
from demur.models.layers import Batch
from demur.models.neural import run_network
from demur.models.pipeline import measure, predict, with_settings
from demur.models.prism.network import PrismNetwork, dissonances
from demur.models.prism.streaming import Stream
from demur.signals.loading import load
from planted import planted_study, prism_example, write_rows

SMALL = {
    "width": 32,
    "seeds": [1],
    "learning_rate": 3e-3,
    "max_epochs": 14,
    "blocks": 1,
    "memory": 4,
}
WINDOWS = 10
WIDTHS = {"face": 1, "voice": 1, "language": 1}


def disagreements(count, seed):
    """Face and words take a side together; in positive answers they part for three windows."""
    random, examples = np.random.default_rng(seed), []
    for index in range(count):
        label, start = index % 2, int(random.integers(WINDOWS - 3))
        face = random.choice([-1.0, 1.0], (WINDOWS, 1))
        words = face.copy()
        words[start : start + 3] *= 1 - 2 * label
        vision, speech, text = (
            side + random.normal(0, 0.3, (WINDOWS, 6)) for side in (face, 0, words)
        )
        segments = ((start / 2, start / 2 + 1.5),) * label
        examples.append(prism_example(index, label, vision, speech, text, segments))
    return examples


@pytest.fixture(scope="module")
def held():
    return disagreements(160, 1)


@pytest.fixture(scope="module")
def model():
    return fit(load_recipe("prism-ah", SMALL | {"metadata": "gender"}), disagreements(320, 0))


def auc(model, examples):
    predictions = model.predict([example.features for example in examples])
    return roc_auc_score(
        labels_of(examples), [prediction.probability for prediction in predictions]
    )


def test_a_label_that_is_only_a_disagreement_is_learnt_and_placed(model, held):
    assert auc(model, held) > 0.95
    for example in held[1:20:2]:
        peak = model.predict([example.features])[0].stretches.argmax() / 2
        assert example.answer.segments[0][0] <= peak < example.answer.segments[0][1]


@pytest.mark.parametrize("channel", ["face", "language"])
def test_one_channel_alone_stays_at_chance(channel, held):
    recipe = load_recipe("prism-ah", SMALL | {"channels": channel, "max_epochs": 6})
    assert auc(fit(recipe, disagreements(320, 0)), held) == pytest.approx(0.5, abs=0.13)


def test_surprise_peaks_at_a_planted_break():
    random = np.random.default_rng(0)

    def steady(index, broken_at=None):
        states = np.tile(random.normal(size=(3, 1, 4)), (1, 16, 1))
        if broken_at:
            states[:, broken_at:] = random.normal(size=(3, 1, 4))
        return prism_example(index, index % 2, *(states + random.normal(0, 0.05, states.shape)))

    recipe = load_recipe(
        "prism-ah",
        SMALL
        | {"video_weight": 0, "dropout": 0, "channel_dropout": 0, "max_epochs": 25, "patience": 25},
    )
    trained = fit(recipe, [steady(index) for index in range(320)])
    breaks = random.integers(3, 15, 30)
    predictions = trained.predict([steady(0, at).features for at in breaks])
    assert np.mean([p.outputs["surprise"].argmax() for p in predictions] == breaks) >= 0.8


def test_streaming_gives_the_whole_recordings_outputs(model, held, monkeypatch):
    monkeypatch.setattr("demur.models.prism.hub.QUERIES_AT_ONCE", 3)
    inputs = model.inputs(held[1].features)
    inputs["face"] = np.where(np.arange(WINDOWS)[:, None] % 4 == 2, np.nan, inputs["face"])
    shorter = {name: rows[:3] for name, rows in inputs.items()}
    whole, padded = run_network(model.networks[0], [inputs, shorter])
    stream = Stream(model.networks[0])
    steps = [
        stream.push({name: rows[at] for name, rows in inputs.items()}) for at in range(WINDOWS)
    ]
    for name in set(whole) - {"probability"}:
        assert np.allclose([step[name] for step in steps], whole[name], atol=1e-4), name
    assert steps[-1]["probability"] == pytest.approx(whole["probability"], abs=1e-5)
    assert steps[2]["probability"] == pytest.approx(padded["probability"], abs=1e-5)


def test_equation_1():
    channels, present = torch.randn(2, 3, 5), torch.tensor([[True] * 3, [False, True, True]])
    triplet, _ = dissonances(channels, present)
    v, a, t = channels[0].numpy()
    assert triplet[0].tolist() == pytest.approx(
        [cosine(v, a), cosine(v, t), cosine(a, t)], abs=1e-5
    )
    assert triplet[1, :2].tolist() == [0, 0]


def test_equation_3():
    """Two answers of two windows each, with every term worked out by hand."""
    network = PrismNetwork(load_recipe("prism-ah", SMALL | {"prototypes": 2}), WIDTHS)
    network.prototypes.data = functional.pad(torch.tensor([[2.0, 0.0], [3.0, 4.0]]), (0, 30))
    outputs = {
        "logit": torch.tensor([0.2, 0.8]).logit(),
        "window_logit": torch.tensor([0.25, 0.25, 0.75, 0.01]).logit(),
        "surprise": torch.tensor([0.0, 1.0, 0.0, 3.0]),
        "conflict_logit": torch.tensor([0.1, 0.4, 0.6, 0.99]).logit(),
        "paired": torch.tensor([True, True, True, False]),
        "prototype_likeness": torch.tensor([[0.9, 0.1], [0.2, 0.7], [0.5, 0.3], [0.0, 0.3]]),
    }
    video = -0.95 * log(0.8) - 0.05 * log(0.2)
    frame = -0.95 * log(0.75) - 0.05 * log(0.25)
    conflict = -log(0.6)
    prototypes = (0.1 + 0.3 + 0.5 + 0.7) / 4 + 2 * 0.6**2 / 4
    labels, windows = torch.tensor([0.0, 1.0]), torch.tensor([0, 0, 1, torch.nan])
    loss = network.loss(Batch({}, torch.ones(2, 2, dtype=bool)), outputs, labels, windows)
    assert loss.item() == pytest.approx(
        video + 0.5 * frame + 0.3 * 1.0 + 0.1 * conflict + 0.05 * prototypes
    )


def test_a_step_reaches_every_weight_and_the_target_follows_as_a_moving_average(model, held):
    recipe = load_recipe("prism-ah", SMALL | {"blocks": 2, "batch_size": 16, "metadata": "gender"})
    network = PrismNetwork(recipe, model.config.details["widths"])
    before = network.arrays()
    optimiser = torch.optim.SGD([p for p in network.parameters() if p.requires_grad], 1)
    loop._epoch(network, optimiser, loop.Data.of(model, held[:16]), np.random.default_rng(0))
    after = network.arrays()
    for name, parameter in network.named_parameters():
        if name.startswith("target."):
            expected = 0.99 * before[name] + 0.01 * after[name.replace("target", "encoder", 1)]
            assert parameter.grad is None
            np.testing.assert_allclose(after[name], expected, atol=1e-6, rtol=0)
        else:
            assert parameter.grad is not None, name
            assert parameter.grad.any(), name


def coded_sparsely(examples, every):
    """Only one positive answer in `every` keeps its episode."""
    return [
        replace(e, answer=replace(e.answer, segments=None))
        if e.answer.label and n // 2 % every
        else e
        for n, e in enumerate(examples)
    ]


def faint_episodes(count, seed):
    random, examples = np.random.default_rng(seed), []
    for index in range(count):
        label, start = index % 2, int(random.integers(WINDOWS - 2))
        channels = random.normal(size=(3, WINDOWS, 6))
        channels[1, start : start + 2] += 1.5 * label
        segments = ((start / 2, start / 2 + 1),) * label
        examples.append(prism_example(index, label, *channels, segments))
    return examples


def placing(model, examples):
    """The recall and the precision of the frames that are called."""
    truth = np.concatenate([frame_truth(example)[1] for example in examples])
    called = predict_examples(model, examples).frames_called
    return called[truth == 1].mean(), truth[called].mean()


@pytest.mark.parametrize("every", [1, 10])
def test_episodes_are_found_however_few_are_coded(every):
    parts = [coded_sparsely(faint_episodes(count, count), every) for count in (200, 80)]
    model = fit(load_recipe("prism-ah", SMALL | {"max_epochs": 8}), *parts)
    assert min(placing(model, faint_episodes(100, 2))) > 0.65
    scores = model.predict([parts[1][1].features])[0].stretches
    shown = predict(model, [parts[1][1].features])[0].stretches
    assert model.config.window_threshold != model.config.threshold
    assert ((shown >= model.config.threshold) == (scores >= model.config.window_threshold)).all()


def test_a_window_head_that_validation_does_not_bear_out_is_not_used():
    def misplaced(example):
        starts = [0 if start >= 2 else 4 for start, _ in example.answer.segments]
        return replace(
            example, answer=replace(example.answer, segments=tuple((s, s + 1) for s in starts))
        )

    recipe = load_recipe("prism-ah", SMALL | {"max_epochs": 6, "blocks": 0})
    training, validation = faint_episodes(200, 0), faint_episodes(80, 1)
    chosen = [
        bool(fit(recipe, *parts).weights["0.uses_window_head"])
        for parts in (
            (training, validation),
            (list(map(misplaced, training)), validation),
            (training, coded_sparsely(validation, 40)),
        )
    ]
    assert chosen == [True, False, False]


def test_each_seed_is_scored_at_its_own_threshold():
    keys = SMALL | {"seeds": [1, 2, 3], "max_epochs": 1, "blocks": 0}
    validation = faint_episodes(80, 1)
    model = fit(load_recipe("prism-ah", keys), faint_episodes(64, 0), validation)
    together = predict_examples(model, validation)
    alone = fit(load_recipe("prism-ah", keys | {"seeds": [3]}), faint_episodes(64, 0), validation)
    assert alone.config.threshold != model.config.threshold
    assert (together.seeds["2"] == predict_examples(alone, validation).called).all()


def test_a_masked_channel_is_absent_and_not_zero(model, held):
    features, blind = held[1].features, with_settings(model, {"mask": "face"})
    lost, zeroed = (
        type(features)(
            features.arrays | {"vision": np.full((WINDOWS, 6), value, np.float32)},
            None,
            features.metadata,
        )
        for value in (np.nan, 0)
    )
    masked, missing, zero = blind.predict([features])[0], *model.predict([lost, zeroed])
    assert masked.probability == pytest.approx(missing.probability, abs=1e-6)
    assert masked.probability != pytest.approx(zero.probability, abs=1e-4)
    assert masked.used == missing.used == ("language", "voice")
    assert not missing.outputs["channel_shares"][:, 0].any()


def test_adaptation_sharpens_and_leaves_the_model_alone(model, held):
    batch, before = [example.features for example in held[:6]], model.networks[0].arrays()
    plain, adapted = (
        np.array([p.probability for p in one.predict(batch)])
        for one in (model, with_settings(model, {"tta_steps": 3}))
    )
    assert np.abs(adapted - 0.5).mean() > np.abs(plain - 0.5).mean()
    assert all((array == before[name]).all() for name, array in model.networks[0].arrays().items())


@pytest.fixture(scope="module")
def encoders(tiny):
    return {
        "vision_encoder": tiny["clip"],
        "speech_encoder": tiny["wavlm"],
        "text_encoder": tiny["mpnet"],
    }


@pytest.mark.parametrize("recipe", ["prism-ah", "prism-ah-compact"])
def test_the_commands(recipe, encoders, cli, tmp_path):
    study = planted_study(tmp_path, "voice", people=8)
    keys = encoders | {"width": 32, "seeds": "1,2", "max_epochs": 2}
    options = [
        "--recipe",
        recipe,
        *(part for item in keys.items() for part in ("--set", "{}={}".format(*item))),
    ]
    assert cli("train", study, *options, "--out", tmp_path / "m")[0] == 0
    report = json.loads(
        cli("evaluate", study, "--model", tmp_path / "m", "--set", "tta_steps=1", "--json")[1]
    )
    assert report["frames"]["n"] == report["n"] * 15 * 24
    result = json.loads(cli("analyze", "--sample", "--model", tmp_path / "m", "--json")[1])
    assert (result["used"], len(result["curve"])) == (["language", "voice"], 25)
    status, out, _ = cli(
        "ablate",
        study,
        *options,
        "--only",
        "decision",
        "--only",
        "missing: audio",
        "--only",
        "reasoner",
        "--json",
    )
    assert (status, len(out.splitlines())) == (0, 4)
    full = json.loads(out.splitlines()[0])
    assert "sd" in full["seed_macro_f1"]
    assert "sd" in full["validation_seed_macro_f1"]
    assert (
        full["validation_macro_f1"] == demur.evaluate(study, tmp_path / "m", split="val").macro_f1
    )


@pytest.mark.parametrize("recipe", ["prism-ah", "audio-text-mil"])
def test_a_model_from_0_2_0_keeps_its_scores(recipe, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent / "data/stored-by-0.2.0/papers")
    before = json.loads(Path("scores.json").read_bytes())[recipe]
    result = demur.analyze("answer.srt", model=recipe, question="2")
    # The encoder runs in bfloat16 on some processors.
    assert result.probability == pytest.approx(before["probability"], abs=0.01)
    assert [one.probability for one in result.curve] == pytest.approx(before["curve"], abs=0.01)


def test_the_whole_chain_on_real_video(encoders, real_data, tmp_path):
    clips = sorted((real_data / "video").glob("*.mp[4g]"))
    # The labels are arbitrary: this shows only that every channel reaches the network.
    rows = [
        {"media": clip, "label": n % 2, "split": "train" if n < 4 else "val"}
        for n, clip in enumerate(clips)
    ]
    keys = encoders | {"width": 32, "seeds": 1, "max_epochs": 2}
    model = demur.train(
        write_rows(tmp_path / "m.csv", rows), "prism-ah", out=tmp_path / "m", **keys
    )
    results = demur.analyze(clips[:2], model=model)
    assert [result.used for result in results] == [("language", "voice", "face")] * 2


def test_stored_crops_take_the_place_of_video(encoders, tmp_path):
    import cv2

    random = np.random.default_rng(0)
    for number in range(36):
        cv2.imwrite(
            str(tmp_path / f"frame-{number}.jpg"),
            random.integers(255, size=(256, 256, 3), dtype=np.uint8),
        )
    for number in range(36, 72):  # the release repeats the last crop while the face is lost
        shutil.copy(tmp_path / "frame-35.jpg", tmp_path / f"frame-{number}.jpg")
    recipe = load_recipe("prism-ah", encoders)
    answer = demur.Answer("a", media=demur.SAMPLE, text="I walk", crops=tmp_path)
    clip = load(answer, recipe.transcriber, recipe.vision_encoder)[0]
    seen = np.isfinite(measure(clip, answer, recipe).arrays["vision"][:, 0])
    assert seen[:12].all()
    assert not seen[14:].any()
