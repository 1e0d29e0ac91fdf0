import json
import shutil

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cosine
from sklearn.metrics import roc_auc_score
from torch.nn import functional

import demur
from demur.learning.examples import labels_of
from demur.learning.recipes import load_recipe
from demur.learning.training import fit
from demur.models.layers import Batch
from demur.models.neural import run_network
from demur.models.pipeline import measure, signals_for, with_settings
from demur.models.prism.network import dissonances
from demur.models.prism.streaming import Stream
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


def test_equation_3(model, held):
    network = model.networks[0].eval()
    batch = Batch.of([model.inputs(example.features) for example in held[:2]], torch.device("cpu"))
    labels, windows = torch.tensor([0.0, 1.0]), (torch.arange(2 * WINDOWS) > 14).float()
    with torch.no_grad():
        out = network(batch)
        entropy = functional.binary_cross_entropy_with_logits
        expected = (
            1.0 * entropy(out["logit"], labels * 0.9 + 0.05)
            + 0.5 * entropy(out["window_logit"], windows * 0.9 + 0.05)
            + 0.3 * out["surprise"].mean()
            + 0.1 * entropy(out["conflict_logit"].view(2, -1).amax(dim=1), labels)
            + 0.05 * network._prototype_loss(out)
        )
        assert network.loss(batch, out, labels, windows) == pytest.approx(float(expected))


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
    assert "sd" in json.loads(out.splitlines()[0])["seed_macro_f1"]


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
    seen = np.isfinite(measure(signals_for(answer, recipe, 1), recipe).arrays["vision"][:, 0])
    assert seen[:12].all()
    assert not seen[14:].any()
