from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import demur
from demur.learning import ablation, validation
from demur.learning.datasets import load_dataset
from demur.learning.evaluation import compare, summarise
from demur.learning.examples import labels_of, measure_examples
from demur.learning.recipes import load_recipe
from demur.learning.scoring import Predictions, Scored
from demur.models.recipe import KINDS
from demur.models.store import DATA
from planted import text_study


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    study = text_study(tmp_path_factory.mktemp("study") / "s.csv")
    return measure_examples(load_dataset(study), load_recipe("default"))


def scored(examples, wrong):
    called = labels_of(examples) ^ np.isin(np.arange(len(examples)), wrong)
    return Scored(examples, [Predictions(called * 0.8 + 0.1, called == 1)])


@pytest.mark.parametrize("unseen_question", [False, True])
def test_no_fold_meets_what_it_predicts(unseen_question, examples, monkeypatch):
    predict, predicted = validation.predict_examples, []

    def checking(model, held, **options):
        assert not {e.answer.participant for e in held} & set(model.config.training.participants)
        known = model.config.details["question_offsets"]
        assert all((e.features.question in known) != unseen_question for e in held)
        predicted.extend(e.answer.id for e in held)
        return predict(model, held, **options)

    monkeypatch.setattr(validation, "predict_examples", checking)
    validation.cross_validate(examples, load_recipe("default"), 4, unseen_question=unseen_question)
    assert sorted(predicted) == sorted(example.answer.id for example in examples)


def test_test_labels_reach_nothing_that_is_fitted(tmp_path):
    header, *rows = text_study(tmp_path / "s.csv").read_text().splitlines()
    models = []
    for name, swap in (("a", "0"), ("b", "1")):
        lines = [f"{row},train" for row in rows[:60]] + [
            f"q{n},,{swap},Some words {n},test" for n in range(9)
        ]
        (tmp_path / f"{name}.csv").write_text("\n".join([f"{header},split", *lines]))
        models.append(
            demur.train(tmp_path / f"{name}.csv", out=tmp_path / name / "m", threshold="best")
        )
    assert models[0].digest == models[1].digest


def test_intervals_resample_participants(examples):
    by_person = summarise(scored(examples, range(16)), {})
    loose = [replace(e, answer=replace(e.answer, participant=None)) for e in examples]
    by_answer = summarise(scored(loose, range(16)), {})
    assert by_person.accuracy == by_answer.accuracy == 0.8
    assert by_person.confusion == [[32, 8], [8, 32]]
    assert np.ptp(by_person.intervals["accuracy"]) > 1.6 * np.ptp(by_answer.intervals["accuracy"])


def test_paired_comparison(examples):
    found = compare(scored(examples, [0, 70]), scored(examples, range(10)))
    assert found["difference"]["accuracy"] == 0.1
    assert found["mcnemar"] == {
        "only_first_right": 9,
        "only_second_right": 1,
        "p": pytest.approx(2 * binom.cdf(1, 10, 0.5)),
    }


def test_an_interrupted_ablation_resumes_and_writes_its_tables(tmp_path, cli, monkeypatch):
    study, fit, fitted = text_study(tmp_path / "s.csv"), ablation.fit, []

    def interrupted(recipe, *arguments, **options):
        fitted.append(recipe.count_penalty)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(recipe, *arguments, **options)

    monkeypatch.setattr(ablation, "fit", interrupted)
    variants = ["--vary", "count_penalty=1", "--vary", "count_penalty=2"]
    assert cli("ablate", study, *variants, "--out", tmp_path)[0] != 0
    assert cli("ablate", study, *variants, "--out", tmp_path)[0] == 0
    assert fitted == [30, 1, 2, 2]
    table = pd.read_csv(tmp_path / "ablations.csv")
    assert table["variant"].tolist()[:3] == ["full", "count_penalty=1", "count_penalty=2"]
    assert table["mcnemar_p"][1] == 1
    assert table["validation_macro_f1"][1] == 1
    assert "| McNemar p | val F1 |\n" in (tmp_path / "ablations.md").read_text()
    assert r"count\_penalty=1 & 1.000" in (tmp_path / "ablations.tex").read_text()
    assert r"| count\_penalty=1 | 1.000" in (tmp_path / "ablations.md").read_text()


def test_recipe_files_and_their_mistakes(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "prism-ah-compact"\nMax-Epochs = 3\n')
    recipe = load_recipe(tmp_path / "mine.toml", {"seeds": "[1, 2]", "vision_encoder": "None"})
    assert (recipe.name, recipe.blocks, recipe.max_epochs) == ("mine", 0, 3)
    assert (recipe.seeds, recipe.vision_encoder) == ((1, 2), None)
    with pytest.raises(demur.DemurError, match="max_epochs='many'"):
        load_recipe("default", {"max_epochs": "many"})


def test_every_recipe_key_is_documented():
    page = (DATA.parents[2] / "docs/recipes.md").read_text("utf-8")
    assert [
        key for kind in KINDS.values() for key in kind.model_fields if f"`{key}`" not in page
    ] == []
