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
from demur.learning.shortcuts import cross_validated_shortcuts
from demur.models.recipe import KINDS
from demur.models.store import DATA
from demur.outputs.conclusion import conclusion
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


def own_study(path, splits=False):
    """A/H is rare, and the words hold no sign of it. Every fifth person is torn on question b."""
    rows = [
        f"p{n},{question},{int(question == 'b' and n % 5 == 0)},I walk to work {n} times"
        + f",{'test' if n < 10 else 'train'}" * splits
        for n in range(25)
        for question in "ab"
    ]
    path.write_text("\n".join(["participant,question,label,text" + ",split" * splits, *rows]))
    return path


@pytest.mark.parametrize(("splits", "source"), [(False, "folds"), (True, "train")])
def test_shortcuts_are_fitted_to_the_study_at_hand(splits, source, tmp_path):
    report = demur.evaluate(own_study(tmp_path / "s.csv", splits))
    always_no = 2 * 0.9 / (1 + 0.9) / 2
    assert report.shortcuts_fitted_on == source
    assert report.shortcuts["majority"]["macro_f1"] == pytest.approx(always_no, abs=1e-4)
    assert report.shortcuts["question"]["auc"] > 0.7
    margin = report.over_best_shortcut["macro_f1"]
    assert margin["shortcut"] == "majority"
    assert margin["difference"] == pytest.approx(report.macro_f1 - always_no, abs=2e-4)


def test_no_shortcut_is_fitted_on_the_participant_that_it_scores(examples):
    """Each has a question of their own, which would give their one label away."""
    people = sorted({example.group for example in examples})
    telling = [
        replace(
            e,
            answer=replace(e.answer, label=people.index(e.group) % 2),
            features=replace(e.features, question=e.group),
        )
        for e in examples
    ]
    scores = cross_validated_shortcuts(telling)
    assert scores["question"] == pytest.approx(scores["majority"], abs=0.01)


def test_studies_too_small_for_folds(examples):
    diary = [replace(e, answer=replace(e.answer, participant="me")) for e in examples]
    assert cross_validated_shortcuts(diary)["both"].shape == (len(examples),)
    assert cross_validated_shortcuts(examples[:1]) == {}
    one_label = [e for e in examples if not e.answer.label]
    assert cross_validated_shortcuts(one_label)["both"].max() < 0.5


@pytest.mark.parametrize(
    ("count", "model_wrong", "shortcut_wrong", "finding"),
    [
        (80, [], range(0, 80, 3), "beats the best shortcut"),
        (80, range(0, 80, 3), [], "does worse"),
        (80, range(0, 80, 5), range(1, 80, 5), "not clearly better"),
        (8, [], range(0, 8, 3), "too few participants"),
    ],
)
def test_the_conclusion_follows_the_paired_interval(
    count, model_wrong, shortcut_wrong, finding, examples
):
    model, shortcut = (scored(examples[:count], wrong) for wrong in (model_wrong, shortcut_wrong))
    both = replace(model.repeats[0], shortcuts={"word_count": shortcut.repeats[0].probability})
    report = summarise(Scored(model.examples, [both]), {})
    paired = compare(model, shortcut)["difference"]["intervals"]["macro_f1"]
    assert report.over_best_shortcut["macro_f1"]["intervals"]["difference"] == paired
    assert finding in conclusion(report)[0]


def test_guessing_does_not_beat_the_shortcuts_where_ah_is_rare(examples):
    random = np.random.default_rng(0)
    labels, guesses = random.random((2, 2000))
    many = [
        replace(examples[0], answer=replace(examples[0].answer, participant=f"p{n}", label=label))
        for n, label in enumerate((labels > 0.8).astype(int).tolist())
    ]
    always_no = {"majority": np.full(len(many), 0.2)}
    report = summarise(Scored(many, [Predictions(guesses, guesses > 0.8, shortcuts=always_no)]), {})
    assert report.over_best_shortcut["macro_f1"]["intervals"]["difference"][0] > 0
    assert "does not clearly rank better" in conclusion(report)[0]


def test_the_terminal_opens_with_the_conclusion(tmp_path, cli):
    status, out, _ = cli("evaluate", own_study(tmp_path / "s.csv"))
    opening = " ".join(out.split("\n\n")[0].split())
    assert status == 0
    assert opening.startswith("The model ")
    assert "against 0.474 for giving the commoner label every time" in opening
    assert "Average precision" in out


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
        load_recipe("prism-ah", {"max_epochs": "many"})


def test_every_recipe_key_is_documented():
    page = (DATA.parents[2] / "docs/recipes.md").read_text("utf-8")
    assert [
        key for kind in KINDS.values() for key in kind.model_fields if f"`{key}`" not in page
    ] == []
