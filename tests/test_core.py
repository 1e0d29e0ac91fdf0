"""Clips, recipes, extensions, and what ties a model to its training."""

import ast
import csv
import json
import re
import shlex
import shutil
import sys
import tomllib
from dataclasses import FrozenInstanceError
from importlib.metadata import packages_distributions
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import demur
from demur.compute.hardware import cores
from demur.compute.runtime import Runtime, runtime
from demur.cue_kinds import CUE_KINDS
from demur.learning.recipes import BUILT_IN, ablations_of, load_recipe, override
from demur.models.extensions import ALLOWED
from demur.models.linear.delivery import TIMED_CUES
from demur.signals.loading import load
from demur.signals.measures import cues, wording
from demur.storage import JOURNAL
from planted import CALM, TORN, text_study, write_rows

ROOT = Path(__file__).parents[1]


def test_a_clip_from_arrays_measures_as_one_from_a_file():
    loaded = load(demur.Answer("a", media=demur.SAMPLE), "openai/whisper-base")[0]
    recording = loaded.sound.recording
    samples = recording.read_raw(0, recording.samples)
    built = demur.Clip(loaded.words, demur.Sound.of(samples, 16_000))
    assert cues(built) == cues(loaded)
    assert demur.Sound.of(samples.repeat(3), 48_000).recording.duration == pytest.approx(12.4, 0.01)


def test_a_cut_keeps_the_clock_and_leaves_the_whole_as_it_was():
    words = [demur.Word(text, at, at + 0.5) for at, text in enumerate(TORN.split())]
    whole = demur.Clip(words)
    part = whole.cut(3, 6)
    assert (part.start, part.end, wording(part).text) == (3, 5.5, "stop but i")
    assert [(cue.kind, cue.first_word) for cue in cues(part)] == [("contrast", 1)]
    assert (wording(whole) is wording(whole), whole.end) == (True, 9.5)
    with pytest.raises(FrozenInstanceError):
        whole.words = []


def test_threads_learn_their_share_from_the_runtime():
    shares = list(runtime().spread(2).map(lambda _: runtime(), range(4)))
    assert shares == [Runtime(min(2, cores()))] * 4
    assert Runtime(2).run(lambda: runtime().spread(8).lanes) == 1
    assert runtime() == Runtime()


@pytest.mark.parametrize(
    ("recipe", "key"),
    [
        ("prism-ah", "pooling"),
        ("prism-ah", "emotion_model"),
        ("default", "learning_rate"),
        ("default", "mask"),
        ("audio-text-mil", "blocks"),
        ("audio-text-mil", "start_from"),
    ],
)
def test_another_models_key_is_refused(recipe, key):
    with pytest.raises(demur.DemurError, match=f'"{key}" does nothing'):
        load_recipe(recipe, {key: "5"})


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_ablation_is_a_recipe_of_its_kind(name):
    recipe = load_recipe(name)
    assert {type(override(recipe, keys)) for keys in ablations_of(name).values()} == {type(recipe)}


def test_every_cue_kind_is_described():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert {kind for kinds in TIMED_CUES.values() for kind in kinds} <= set(CUE_KINDS)
    assert [kind for kind in CUE_KINDS if f"`{kind}`" not in pages] == []


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A study whose label only its `dose` column and the word "week" give away."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "lab_code", raising=False)
    Path("lab_code.py").write_text(
        "import pathlib\npathlib.Path('imported').touch()\n"
        "def last(clip):\n    return {'even': int(clip.words[-1].text.strip('.')) % 2}\n"
        "def broken(clip):\n    return 3\n"
    )
    numbers = np.random.default_rng(0).integers(10, 99, 160).tolist()
    rows = [
        {"participant": row // 4, "label": n % 2, "dose": n % 2 + n / 500}
        | {"text": f"{CALM[row % 4]} Week {n}."}
        for row, n in enumerate(numbers)
    ]
    return write_rows(tmp_path / "study.csv", rows)


@pytest.mark.parametrize("keys", [{"features": "lab_code:last"}, {"columns": "Dose"}])
def test_the_default_recipe_learns_from_the_users_features(lab, keys):
    assert demur.evaluate(lab, demur.train(lab, out="m", **keys)).auc > 0.95


@pytest.mark.parametrize("recipe", ["audio-text-mil", "prism-ah-compact"])
def test_the_papers_networks_learn_from_the_users_columns(lab, tiny, recipe):
    keys = {"width": 16, "seeds": 1, "max_epochs": 25, "learning_rate": 0.01, "columns": "dose"}
    keys |= dict.fromkeys(("emotion_model", "speech_encoder", "vision_encoder"), "none")
    model = demur.train(lab, recipe, out="m", text_encoder=tiny["mpnet"], **keys)
    assert demur.evaluate(lab, model).auc > 0.9


def test_the_command_that_training_suggests_works(lab, cli, monkeypatch):
    monkeypatch.setenv(ALLOWED, "")  # the option sets it for the whole process
    said = cli("train", lab, "--set", "features=lab_code:last", "--out", "my model")[2]
    assert cli(*shlex.split(said.partition("Score it with: demur ")[2]))[0] == 0


def test_a_saved_model_imports_nothing_unless_allowed(lab):
    demur.train(lab, out="m", features="lab_code:last")
    del sys.modules["lab_code"]
    Path("imported").unlink()
    for attempt in (
        lambda: demur.analyze(text="Week 3.", model="m"),
        lambda: demur.evaluate(lab, "m", cv=2),
        lambda: demur.evaluate(lab, against="m"),
        lambda: demur.load("m", allow_code="lab"),
    ):
        with pytest.raises(demur.DemurError, match="--allow-code lab_code"):
            attempt()
    demur.train(text_study(Path("more.csv")), out="next", start_from="m")
    assert not Path("imported").exists()
    assert (
        demur.analyze(text="Week 3.", model=demur.load("m", allow_code="lab_code")).status == "ok"
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": "lab_code:broken"}, "return numbers by name"),
        ({"features": "lab_code:absent"}, "cannot import"),
        ({"features": "lab_code.last"}, "module:name"),
        ({"columns": "height"}, 'no training answer has a value for the feature "height"'),
    ],
)
def test_a_mistaken_feature_is_named(lab, keys, message):
    with pytest.raises(demur.DemurError, match=message):
        demur.train(lab, out="m", **keys)


def test_a_comparison_with_outside_predictions(lab):
    ours = demur.evaluate(lab, out="report")
    with Path("report/predictions.csv").open() as file:
        rows = [{"ID": row["id"], "Probability": row["label"]} for row in csv.DictReader(file)]
    found = demur.evaluate(lab, against=write_rows(Path("theirs.csv"), rows[::-1])).comparison
    assert found["difference"]["macro_f1"] == pytest.approx(ours.macro_f1 - 1, abs=1e-3)
    assert found["mcnemar"]["only_second_right"] == ours.confusion[0][1] + ours.confusion[1][0]
    assert demur.evaluate(lab, against="report/predictions.csv").comparison["mcnemar"]["p"] == 1
    with pytest.raises(demur.DemurError, match="no prediction for 1 of"):
        demur.evaluate(lab, against=write_rows(Path("short.csv"), rows[1:]))


@pytest.mark.parametrize("recipe", ["default", "audio-text-mil"])
def test_a_model_refuses_another_encoder_of_the_same_name(tiny, tmp_path, recipe):
    encoder, kept = (shutil.copytree(tiny["emotion"], tmp_path / name) for name in ("a", "b"))
    keys = {} if recipe == "default" else {"width": 16, "seeds": 1, "max_epochs": 1}
    keys |= {"text_encoder": str(encoder), "emotion_model": "none"}
    model = demur.train(text_study(tmp_path / "study.csv"), recipe, out=tmp_path / "m", **keys)
    before = demur.analyze(text=TORN, model=model).probability
    weights = load_file(encoder / "model.safetensors")
    save_file({name: 2 * one for name, one in weights.items()}, encoder / "model.safetensors")
    with pytest.raises(demur.DemurError, match="trained on another text_encoder"):
        demur.analyze(text=TORN, model=tmp_path / "m")
    moved = demur.load(tmp_path / "m", text_encoder=str(kept))
    assert demur.analyze(text=TORN, model=moved).probability == before


def test_the_bundled_model_records_its_encoder():
    assert set(demur.load().config.revisions["text_encoder"]) == {"sha256", "commit"}


@pytest.mark.parametrize(("version", "message"), [(99, "newer Demur"), (0, "train it again")])
def test_a_model_of_other_features_is_refused(tmp_path, version, message):
    config = (
        shutil.copytree(ROOT / "tests/data/stored-by-0.2.0/model", tmp_path / "m") / "config.json"
    )
    config.write_text(json.dumps(json.loads(config.read_text()) | {"feature_version": version}))
    with pytest.raises(demur.DemurError, match=message):
        demur.load(config.parent)


def test_a_newer_journal_is_left_alone(tmp_path):
    demur.analyze(text=TORN, out=tmp_path)
    journal = tmp_path / JOURNAL
    journal.write_text(
        newer := json.dumps(json.loads(journal.read_text()) | {"version": 99}) + "\n"
    )
    with pytest.raises(demur.DemurError, match="newer Demur"):
        demur.analyze(text=TORN, out=tmp_path)
    assert journal.read_text() == newer


def test_every_import_is_declared():
    def plain(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        one
        for name, its in project["optional-dependencies"].items()
        if name != "dev"
        for one in its
    ]
    declared, imported = set(map(plain, project["dependencies"] + extras)), set()
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    homes = packages_distributions() | {"parselmouth": ["praat-parselmouth"]}  # it lists none
    outside = imported - sys.stdlib_module_names - {"demur"}
    assert [name for name in outside if declared.isdisjoint(map(plain, homes[name]))] == []
