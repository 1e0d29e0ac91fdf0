import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import demur
from demur.inputs.recording import RATE
from demur.learning import loop
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.learning.recipes import ablations_of, load_recipe
from demur.learning.training import fit
from demur.models.audio_text import acoustic, textual
from demur.models.audio_text.model import SUPPORT_NAMES, AudioTextModel
from demur.models.layers import Attention, Batch
from demur.models.pipeline import measure
from demur.signals.loading import load
from demur.signals.measures import wording
from demur.signals.pretrained.encoders import load_text_encoder
from literal_features import literal_audio
from planted import TORN, planted_study, text_study
from tiny_encoders import EMOTIONS


@pytest.fixture(scope="module")
def keys(tiny):
    encoders = {"text_encoder": tiny["emotion"], "emotion_model": tiny["emotion"]}
    return encoders | {"width": 32, "seeds": [1], "max_epochs": 40, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    return {
        name: planted_study(tmp_path_factory.mktemp(name), name) for name in ("voice", "language")
    }


@pytest.fixture(scope="module")
def examples(studies, keys):
    return measure_examples(load_dataset(studies["voice"]), load_recipe("audio-text-mil", keys))


def test_the_papers_sizes():
    assert len(set(acoustic.AUDIO_NAMES)) == 320
    assert len(set(SUPPORT_NAMES)) == 74
    assert len(acoustic.PROSODY_NAMES) == 18


def test_audio_values_agree_with_librosa_on_each_window(keys):
    recipe = load_recipe("audio-text-mil", keys)
    answer = demur.Answer("a", media=demur.SAMPLE)
    clip = load(answer, recipe.transcriber)[0]
    arrays = measure(clip, answer, recipe).arrays
    assert arrays["spans"][:3].tolist() == [[0, 5], [2.5, 7.5], [5, 10]]
    expected = literal_audio(clip.sound.recording.read_raw(5 * RATE, 10 * RATE), pitch=False)
    ours, names = arrays["audio"][2], acoustic.AUDIO_NAMES
    for name in (
        "mfcc_0",
        "mfcc_1",
        "centroid",
        "bandwidth",
        "rolloff",
        "contrast",
        "zero_crossing_rate",
        "rms",
    ):
        for index in (names.index(f"{name}_mean"), names.index(f"{name}_std")):
            assert ours[index] == pytest.approx(expected[index], rel=0.08), names[index]


def test_support_features_follow_their_definitions():
    worded = wording(load(demur.Answer("a", text="I love it but maybe I hate it"), "")[0])
    values = dict(
        zip(
            textual.LEXICAL_NAMES,
            textual.lexical_features(worded, [worded.words])[0],
            strict=True,
        )
    )
    assert (values["contrast_count"], values["contrast_per_100_words"]) == (1, 12.5)
    assert (values["hedge_adverb_per_word"], values["polarity_flip"]) == (0.125, 1)
    assert textual.ambivalence(0.6, 0.2) == pytest.approx([0.6, 0.2, 0.4, 0.4, 0.2, 0.0])
    logits = np.log([[0.1, 0.6, 0.2, 0.1], [0.7, 0.1, 0.1, 0.1]])
    row = textual.emotion_features(logits, ["anger", "joy", "optimism", "sadness"])[0]
    emotion = dict(zip(textual.EMOTION_NAMES, row, strict=True))
    expected = {
        "emotion_top_two_gap": 0.4,
        "valence_range": 1.2,
        "pole_conflict": 0.8,
        "net_valence": 0,
    }
    assert {name: emotion[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    rising = 100 * 2 ** (np.arange(101) / 100 * 4 / 12)
    assert acoustic.pitch_shape(rising)[1:] == pytest.approx((4, 4, 4))


def test_embeddings_are_masked_means_of_whole_texts(tiny):
    texts = ["I walk.", "", "I walk to work and eat well, but maybe I am torn."]
    embeddings, logits = load_text_encoder(tiny["emotion"], "text_encoder", True)(texts)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(tiny["emotion"])
    inputs = transformers.AutoTokenizer.from_pretrained(tiny["emotion"])(
        texts[0], return_tensors="pt"
    )
    with torch.no_grad():
        mean = network.roberta(**inputs).last_hidden_state[0].mean(dim=0)
        assert embeddings[0] == pytest.approx((mean / mean.norm()).numpy(), abs=0.01)
        assert logits[0] == pytest.approx(network(**inputs).logits[0].numpy(), abs=0.01)
    assert np.isnan(embeddings[1]).all()
    long, _ = load_text_encoder(tiny["emotion"], "text_encoder", True)(
        ["eat " * 300 + e * 200 for e in "xz"]
    )
    assert np.abs(long[0] - long[1]).max() > 0.01


def test_cross_attention_equals_pytorchs():
    ours, theirs = Attention(8, 2), torch.nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    batch = Batch({}, torch.tensor([[True, True, False], [True] * 3]))
    audio, text = torch.randn(2, 5, 8)
    expected, _ = theirs(batch.rows(audio), *[batch.rows(text)] * 2, key_padding_mask=~batch.valid)
    assert torch.allclose(
        ours(batch, audio, text, torch.ones(5, dtype=bool)), expected[batch.valid], atol=1e-6
    )


@pytest.mark.parametrize("channel", ["voice", "language"])
def test_a_planted_cue_is_learnt_and_attention_finds_it(channel, studies, keys, tmp_path):
    study, keys = studies[channel], keys | {"emotion_model": None}
    model = demur.train(study, "audio-text-mil", out=tmp_path, **keys)
    report = demur.evaluate(study, tmp_path)
    assert (report.split, report.warnings) == ("test", [])
    assert report.auc >= 0.95
    assert report.frames["auc"] > 0.7
    positives = [example for example in report.scored.examples if example.answer.label]
    hits = []
    for example, prediction in zip(
        positives, model.predict([e.features for e in positives]), strict=True
    ):
        start, end = example.features.arrays["spans"][prediction.stretches.argmax()]
        hits.append(start < example.answer.segments[0][1] and end > example.answer.segments[0][0])
    assert np.mean(hits) >= 0.8

    other = {"voice": "language", "language": "voice"}[channel]
    blind = demur.evaluate(
        study, recipe="audio-text-mil", overrides=keys | {"channels": other, "max_epochs": 10}, cv=3
    )
    assert blind.auc < 0.7


@pytest.mark.parametrize("variant", list(ablations_of("audio-text-mil").values())[:4])
def test_padding_and_batch_order_change_no_score(variant, examples, keys):
    model = fit(load_recipe("audio-text-mil", keys | variant | {"max_epochs": 1}), examples)
    batch = [
        replace(
            e.features, arrays={name: rows[: 1 + n % 5] for name, rows in e.features.arrays.items()}
        )
        for n, e in enumerate(examples[:10])
    ]
    alone = [model.predict([one])[0].probability for one in batch]
    assert [p.probability for p in model.predict(batch[::-1])][::-1] == pytest.approx(
        alone, abs=1e-6
    )


def test_an_interrupted_training_resumes_to_the_same_weights(examples, keys, monkeypatch):
    recipe = load_recipe("audio-text-mil", keys | {"max_epochs": 4, "seeds": [1, 2]})
    unbroken, epoch, calls = fit(recipe, examples), loop._epoch, []

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return epoch(*arguments)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit(recipe, examples)
    resumed = fit(recipe, examples)
    assert len(calls) == 9
    assert all((resumed.weights[name] == array).all() for name, array in unbroken.weights.items())


def test_changing_the_network_recomputes_nothing(examples, keys, monkeypatch):
    monkeypatch.setattr("demur.inputs.audio.audio_tracks", lambda *_: pytest.fail("decoded again"))
    recipe = load_recipe("audio-text-mil", keys | {"pooling": "mean", "width": 16})
    (again,) = measure_examples([replace(examples[0].answer, id="renamed")], recipe)
    assert (again.features.arrays["audio"] == examples[0].features.arrays["audio"]).all()


def test_the_commands(studies, keys, tiny, cli, tmp_path):
    study, out = studies["language"], tmp_path / "m"
    settings = [
        part
        for key, value in (keys | {"max_epochs": 3}).items()
        for part in ("--set", f"{key}={value}")
    ]
    recipe = ["--recipe", "audio-text-mil", *settings]
    assert cli("features", study, *recipe, "--out", tmp_path / "f.parquet")[0] == 0
    table = pd.read_parquet(tmp_path / "f.parquet")
    assert table.shape == (72 * 5, 6 + 74 + 320 + 32)
    assert table["pitch_mean"].between(95, 135).all()

    assert cli("train", study, *recipe, "--out", out)[0] == 0
    assert len((out / "metrics.jsonl").read_text().splitlines()) == 3
    assert "already holds" in cli("train", study, *recipe, "--out", out)[2]
    status, text, _ = cli(
        "evaluate",
        study,
        "--model",
        out,
        "--against",
        "default",
        "--by",
        "Gender",
        "--out",
        tmp_path / "e",
    )
    assert status == 0
    assert all(
        title in text for title in ("word count", "By question", "By gender", "McNemar", "frames")
    )
    assert (tmp_path / "e/curves.png").stat().st_size > 10_000
    assert "was trained on" in cli("evaluate", study, "--model", out, "--split", "all", "--json")[2]

    heard, typed = (
        json.loads(cli("analyze", *given, "--model", out, "--json")[1])
        for given in (["--sample"], ["--text", TORN])
    )
    assert (heard["used"], typed["used"]) == (["language", "voice"], ["language"])
    assert "masked" in typed["warnings"][0]

    variants = [
        "--vary",
        f"speech_encoder={tiny['hubert']}",
        "--vary",
        f"speech_encoder={tmp_path}",
    ]
    status, text, _ = cli("ablate", study, *recipe, *variants, "--json")
    full, hubert, broken = map(json.loads, text.splitlines())
    assert (status, full["variant"], "speech_encoder" in broken["error"]) == (1, "full", True)
    assert 0 <= hubert["comparison"]["mcnemar"]["p"] <= 1


def test_labels_out_of_order_stop_training(keys, tmp_path):
    """The reported config of the paper's model puts anger's output under a positive name."""
    recipe = load_recipe("audio-text-mil")
    assert recipe.emotion_labels == EMOTIONS
    assert load_recipe("audio-text-mil", {"emotion_model": "another"}).emotion_labels == ()
    wrong = keys | {"emotion_labels": "joy,optimism,anger,sadness"}
    with pytest.raises(demur.DemurError, match="true order"):
        demur.train(text_study(tmp_path / "s.csv"), "audio-text-mil", out=tmp_path / "m", **wrong)


def test_a_second_text_encoder_is_joined_to_the_first(keys, tiny):
    def text(**more):
        recipe = load_recipe("audio-text-mil", keys | more)
        answer = demur.Answer("a", text=TORN)
        named = AudioTextModel.columns(measure(load(answer, "")[0], answer, recipe), recipe)
        return np.array([column for name, column in named.items() if name.startswith("text_")]).T

    both = text(second_text_encoder=tiny["mpnet"])
    assert (both == np.hstack([text(), text(text_encoder=tiny["mpnet"])])).all()


def test_a_missing_encoder_names_the_key_and_none_masks_emotion(keys, tmp_path):
    study = text_study(tmp_path / "s.csv")
    with pytest.raises(demur.DemurError, match="--set emotion_model="):
        demur.train(
            study, "audio-text-mil", out=tmp_path / "m", **keys | {"emotion_model": "not/a/model"}
        )
    demur.train(
        study,
        "audio-text-mil",
        out=tmp_path / "m",
        **keys | {"emotion_model": "none", "max_epochs": 1},
    )
    model = demur.load(tmp_path / "m")
    assert isinstance(model, AudioTextModel)
    assert (model.config.recipe.emotion_model, model.config.channels) == (None, ["language"])
    assert not model.weights["0.standardise.support.scale"][-12:].any()
