import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import behaviour
import demur
from build_default_model import assemble
from corpus import fine_tuning, ratings
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.learning.linear.fit import starting_point
from demur.learning.recipes import load_recipe
from demur.learning.training import fit
from demur.models.store import DATA
from demur.signals.language.embeddings import load_word_encoder
from demur.signals.pretrained import adapters
from planted import CALM, TORN, text_study, write_rows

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
        ("Yeah, of course.", 0),
        ("Yes and no.", 1),
        ("I love smoking. I hate smoking.", 1),
        ("unsure", 1),
        ("maybe", 1),
        ("No concerns", 0),
        ("no", 0),
    ],
)
def test_first_minute_cases(text, label):
    assert demur.analyze(text=text).label == label


def test_the_held_out_behavioural_cases():
    rows = behaviour.cases("held-out")
    called = behaviour.scores([row["text"] for row in rows]) >= 0.5
    assert np.mean(called == [row["label"] == "1" for row in rows]) >= 0.94


@pytest.mark.parametrize("edit", behaviour.EDITS)
def test_edits_that_change_nothing_barely_move_the_score(edit):
    texts = [row["text"] for row in behaviour.cases("held-out")[::5]]
    shift = np.abs(
        behaviour.scores(texts) - behaviour.scores(list(map(behaviour.EDITS[edit], texts)))
    )
    assert shift.mean() <= {
        "three neutral sentences added": 0.07,
        "other names and pronouns": 0.01,
    }.get(edit, 0.001)


def test_the_moment_is_the_torn_sentence_in_the_users_own_text():
    torn = "I really ought to cut  down on sugar\nbut I keep giving in."
    text = f"  I live by the station. [coughs]\n\n{torn}   The shop opens at nine."
    result = demur.analyze(text=text)
    (moment,) = result.moments
    assert moment.text == torn == text[moment.start_char : moment.end_char]
    assert moment.probability == result.probability
    assert result.share == pytest.approx(13 / 23, abs=1e-4)


def test_only_the_strongest_moment_may_be_doubtful():
    model = demur.load()
    text = f"{TORN} {ROUTINE} I want to try the early class but I do not feel like it."
    curve = demur.analyze(text=text).curve
    strongest, weaker = curve[0].probability, curve[-1].probability
    assert strongest > weaker >= 0.5
    for needed, count in [(weaker, 2), (1, 1)]:
        config = model.config.model_copy(deep=True)
        config.details["further_moments"] = needed
        moments = demur.analyze(text=text, model=type(model)(config, model.weights)).moments
        assert (len(moments), moments[0].text) == (count, TORN)


def test_offsets_pass_over_the_other_speaker():
    text = f"Ana: {TORN} Is that you?\nKim: Mm-hmm.\nAna: Tell me more, please.\nKim: {TORN}"
    result = demur.analyze(text=text, speaker="Kim")
    assert [(m.start_char, m.end_char) for m in result.moments] == [(text.rindex(TORN), len(text))]
    assert result.share == 1


def test_offsets_of_a_recording_index_its_transcript(sample_result):
    assert sample_result.moments
    for moment in sample_result.moments:
        assert sample_result.transcript[moment.start_char : moment.end_char] == moment.text
        assert moment.probability >= sample_result.threshold


@pytest.mark.parametrize("text", ["Mm-hmm.", "Uh-huh, mhm.", "Um..."])
def test_a_listeners_sound_is_no_answer(text):
    assert demur.analyze(text=text).status == "abstained"
    assert demur.analyze(text=f"{text} {TORN}").probability == demur.analyze(text=TORN).probability


def test_one_more_turn_does_not_change_the_scale():
    folder = Path(__file__).parent / "data/lengths"
    short, long = (demur.analyze(folder / f"{n}-turns.txt", speaker="client") for n in (24, 25))
    assert (len(short.parts), len(long.parts) > 1) == (0, True)
    assert long.probability == pytest.approx(short.probability, abs=0.05)
    assert long.probability == max(part.probability or 0 for part in long.parts)


@pytest.mark.parametrize("copies", [1, 2, 10])
def test_neutral_talk_neither_dilutes_nor_inflates(copies):
    talk = " ".join([ROUTINE] * copies)
    alone, amid, calm = (demur.analyze(text=t) for t in (TORN, f"{talk} {TORN} {talk}", talk))
    assert amid.probability == pytest.approx(alone.probability, abs=0.1)
    assert [moment.text for moment in amid.moments] == [TORN]
    assert amid.share == pytest.approx(10 / len(amid.words), abs=1e-4)
    assert (calm.label, calm.share) == (0, 0)


def test_a_long_input_leads_with_its_share(cli):
    _, out, _ = cli("analyze", "--text", f"{ROUTINE} {TORN} {ROUTINE}")
    assert out.splitlines()[1].startswith("A/H in 2% of the words, in 1 moment")
    assert out.index("Strongest moments") < out.index("I get up at six")


@pytest.mark.parametrize("question", [4, "Q4", "Question 4", "What is your guilty pleasure?"])
def test_a_users_question_borrows_no_base_rate(question):
    alone, asked = (demur.analyze(text="I will get it.", question=q) for q in (None, question))
    assert (asked.probability, asked.without_question) == (alone.probability, None)
    assert not asked.warnings


def test_a_base_rate_is_said():
    text = "I usually have a coffee and look at the news."
    alone, waking, guilty, other = (
        demur.analyze(text=text, question=q) for q in (None, "bah:1", "BAH: Q4", "bah:9")
    )
    assert waking.probability < guilty.probability
    assert guilty.without_question == alone.probability
    assert f"base rate moved the probability from {alone.probability:.2f}" in guilty.warnings[0]
    assert "no base rate" in other.warnings[0]


def test_bahs_base_rates_rank_its_questions_as_its_labels_do():
    config = demur.load().config
    offsets, alone = config.details["question_offsets"], config.training.shortcuts["question"]
    rates = [alone[f"question {question}"] for question in offsets]
    assert np.corrcoef(list(offsets.values()), rates)[0, 1] > 0.9


def test_a_labs_model_keeps_its_own_base_rates(tmp_path):
    rows = [
        {
            "participant": person,
            "question": f"Q{4 + label}",
            "label": label,
            "text": CALM[person % 4],
        }
        for person in range(30)
        for label in (0, 1)
    ]
    model = demur.train(write_rows(tmp_path / "study.csv", rows), out=tmp_path / "m")
    four, five, bah = (
        demur.analyze(text=CALM[0], question=q, model=model) for q in (4, 5, "bah:4")
    )
    assert (four.label, five.label, bah.without_question) == (0, 1, None)


@pytest.mark.parametrize(
    ("probability", "verdict", "label"),
    [(0.39, "unlikely", 0), (0.4999, "unclear", 0), (0.5, "unclear", 1), (0.61, "likely", 1)],
)
def test_a_close_call_is_unclear(probability, verdict, label):
    result = demur.Analysis("a", "ok", threshold=0.5).scored(probability)
    assert (result.to_dict()["verdict"], result.label) == (verdict, label)


def test_a_stated_language_is_honoured(tmp_path):
    rows = [{"text": "Tal vez", "language": code} for code in ("", "EN", "French", "7")]
    found = demur.analyze(write_rows(tmp_path / "study.csv", rows))
    assert [(one.status, one.language) for one in found] == [
        *(("abstained", "es"), ("ok", "en"), ("abstained", "fr"), ("error", None))
    ]
    assert demur.analyze(text=TORN, language="de").status == "abstained"


def test_a_labs_model_outlives_the_bundled_adapter(tmp_path, monkeypatch):
    demur.train(text_study(tmp_path / "study.csv"), out=tmp_path / "m")
    before = demur.analyze(text="I might.", model=tmp_path / "m").probability
    later = load_file(adapters.BUNDLED)
    save_file(later | {"head.bias": later["head.bias"] + 3}, tmp_path / "later")
    monkeypatch.setattr(adapters, "BUNDLED", tmp_path / "later")
    moved = shutil.move(tmp_path / "m", tmp_path / "moved")
    assert demur.analyze(text="I might.", model=moved).probability == before


def test_the_merged_adapter_agrees_with_the_network_that_was_trained():
    scorer, tokens = fine_tuning.Scorer(), fine_tuning.tokens_of(f"{CALM[0]} {TORN} {CALM[1]}")
    scorer.load(load_file(adapters.BUNDLED))
    encoder = load_word_encoder(fine_tuning.ENCODER, fine_tuning.LAYERS, True, "default")
    (ours,) = encoder.scored(tokens)
    assert ours[:, -1] == pytest.approx(scorer([tokens])[0].detach().numpy(), abs=0.5)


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


def test_the_bundled_heads_can_be_rebuilt_and_quote_nobody(real_data, tmp_path):
    assemble(real_data, adapters.BUNDLED, tmp_path)
    rows = behaviour.cases("tuning")[::5]
    answers = [demur.Answer("case", text=row["text"], question="bah:4") for row in rows]
    old, new = (demur.analyze(answers, model=m).to_frame() for m in ("default", tmp_path))
    assert new.without_question.equals(old.without_question)
    # int8 arithmetic differs between processors.
    assert np.abs(new.probability - old.probability).mean() < 0.02
    assert json.loads((DATA / "default/config.json").read_text())["training"]["participants"] == []
    assert sum(path.stat().st_size for path in (DATA / "default").iterdir()) < 4_000_000


def test_every_rating_points_to_its_passage(real_data):
    corpus = list(ratings.real_talk(real_data))
    assert len(corpus) >= 4000
    for one in corpus:
        assert len(one.readings) == 2 or one.part != "test"
        assert all(at < len(one.sentences) for reading in one.readings for at in reading.marked)


def test_real_talk_in_the_frozen_part(real_data):
    clear = [
        o for o in ratings.real_talk(real_data) if o.part == "test" and o.clear_label is not None
    ]
    called = behaviour.scores([one.text for one in clear]) >= 0.5
    labels = np.array([one.clear_label for one in clear], bool)
    assert called[~labels].mean() <= 0.06
    assert called[labels].mean() >= 0.88


def test_answers_that_the_model_has_met_are_said_to_be(real_data):
    nameless = [
        replace(answer, participant=None) for answer in load_dataset(real_data / "bah")[:20]
    ]
    recipe = load_recipe("default")
    assert starting_point(recipe, measure_examples(nameless, recipe)) is None
    assert "was trained on" in demur.evaluate(real_data / "bah").warnings[0]
    assert "fine-tuned on" in demur.evaluate(real_data / "bah", cv=2).warnings[0]


def test_without_the_adapter_the_pairs_give_the_stance(tiny, tmp_path):
    study = text_study(tmp_path / "study.csv")
    model = demur.train(study, out=tmp_path / "m", text_encoder=tiny["emotion"])
    assert (model.config.recipe.text_adapter, "stance" in model.weights) == (None, True)
    assert demur.evaluate(study, model).auc > 0.9
