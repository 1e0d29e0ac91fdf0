import json
from dataclasses import replace

import numpy as np
import pytest

import behaviour
import demur
from build_default_model import build
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.learning.linear.fit import starting_point
from demur.learning.recipes import load_recipe
from demur.learning.training import fit
from demur.models.store import DATA
from planted import text_study

ROUTINE = (
    "I get up at six and drink a glass of water. Then I put on my shoes and run along the river. "
    "It takes half an hour and it sets me up for the day. At home I shower and make porridge with "
    "berries. I cycle to the office, where I take the stairs. Lunch is soup and bread that I bring "
    "from home. After work I collect the children and we cook together. They chop the vegetables "
    "and I do the rest. We eat at the table and talk about school. On Mondays and Thursdays I swim "
    "forty lengths at the town pool. On the other evenings I read or mend things in the shed. My "
    "phone stays in the kitchen overnight. I take my tablet with a cup of tea at nine. Lights go "
    "out at ten and I sleep straight through. At weekends we walk in the hills with the dog, and "
    "on Sunday I bake for the week ahead. I have lived this way for eleven years and it suits me "
    "completely. My doctor is pleased with my numbers and so am I. It is a good life, it keeps me "
    "strong, and I will carry on exactly like this."
)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I'd sleep better without the evening wine. I just like it too much to say I'll stop.", 1),
        ("Could be. I'd have to see.", 1),
        ("I'm not doing the fasting plan. I tried it, disliked it, and that's the end of it.", 0),
        ("The first week was hard, but I'm glad I did it and I'm carrying on.", 0),
        (ROUTINE, 0),
    ],
)
def test_first_minute_cases(text, label):
    assert demur.analyze(text=text).label == label


def test_the_held_out_behavioural_cases():
    rows = behaviour.cases("held-out")
    called = behaviour.scores([row["text"] for row in rows]) >= 0.5
    assert np.mean(called == [row["label"] == "1" for row in rows]) >= 0.9


@pytest.mark.parametrize("edit", behaviour.EDITS)
def test_edits_that_change_nothing_barely_move_the_score(edit):
    texts = [row["text"] for row in behaviour.cases("held-out")[::5]]
    shift = np.abs(
        behaviour.scores(texts) - behaviour.scores(list(map(behaviour.EDITS[edit], texts)))
    )
    assert shift.mean() <= {
        "three neutral sentences added": 0.1,
        "other names and pronouns": 0.01,
    }.get(edit, 0.001)


def test_the_moment_is_the_torn_sentence():
    torn = "I really ought to cut down on sugar but I keep giving in."
    result = demur.analyze(text=f"I live by the station. {torn} The shop opens at nine.")
    assert max(result.curve, key=lambda moment: moment.probability).text == torn
    assert torn in [moment.text for moment in result.moments]


def test_a_known_question_counts_and_an_unknown_one_does_not():
    text = "I usually have a coffee and look at the news."
    alone, waking, guilty, own = (
        demur.analyze(text=text, question=q) for q in (None, 1, 4, "Why?")
    )
    assert waking.probability < guilty.probability
    assert own.probability == alone.probability
    assert "no base rate" in own.warnings[0]


def test_a_labs_model_starts_from_the_bundled_one(tmp_path):
    study = text_study(tmp_path / "study.csv")
    model = demur.train(study, out=tmp_path / "m")
    assert model.config.training.started_from == "default"
    assert model.config.channels == ["language"]
    assert demur.evaluate(study, tmp_path / "m").macro_f1 == 1


@pytest.mark.parametrize(("signal", "channels"), [(0, ["language"]), (2, ["language", "voice"])])
def test_voice_is_kept_only_if_it_helps(signal, channels, tmp_path):
    recipe, random = load_recipe("default"), np.random.default_rng(0)
    examples = []
    for example in measure_examples(load_dataset(text_study(tmp_path / "s.csv", 30)), recipe):
        label = int(random.integers(2))  # the words now say nothing
        voice = random.normal(size=9) + np.eye(9)[1] * signal * label
        arrays = example.features.arrays | {"voice": voice, "face": random.normal(size=9)}
        features = replace(example.features, arrays=arrays)
        examples.append(
            replace(example, answer=replace(example.answer, label=label), features=features)
        )
    model = fit(recipe, examples)
    assert model.config.channels == channels
    assert list(model.predict([examples[0].features])[0].used) == channels


def test_the_bundled_model_can_be_rebuilt_and_quotes_nobody(real_data, tmp_path):
    build(real_data / "bah", tmp_path)
    bundled, rebuilt = demur.load(), demur.load(tmp_path)
    answers = [demur.Answer("case", text=row["text"]) for row in behaviour.cases("tuning")[::5]]
    old, new = (demur.analyze(answers, model=m).to_frame().probability for m in (bundled, rebuilt))
    assert np.abs(new - old).mean() < 0.02  # int8 arithmetic differs between processors
    assert json.loads((DATA / "default/config.json").read_text())["training"]["participants"] == []
    assert sum(path.stat().st_size for path in (DATA / "default").iterdir()) < 1_000_000


def test_cross_validated_accuracy_without_the_question(real_data):
    report = demur.evaluate(real_data / "bah", cv=5, repeats=3, use_question=False)
    assert report.n == 726
    assert report.macro_f1 >= 0.69
    nameless = [
        replace(answer, participant=None) for answer in load_dataset(real_data / "bah")[:20]
    ]
    recipe = load_recipe("default")
    assert starting_point(recipe, measure_examples(nameless, recipe)) is None
    assert "was trained on" in demur.evaluate(real_data / "bah").warnings[0]
