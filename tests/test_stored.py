"""What a released Demur stored must open whole. tests/data holds a sample of each kind."""

import csv
import json
import shutil
from operator import attrgetter
from pathlib import Path

import pytest

import demur
from demur.learning.datasets import load_dataset
from demur.server.corrections import data_set, write_folder
from demur.server.intake import score_with
from demur.server.store import Store
from demur.storage import JOURNAL
from planted import text_study


@pytest.fixture(
    params=sorted((Path(__file__).parent / "data").glob("stored-by-*")), ids=attrgetter("name")
)
def stored(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "study"))


def test_a_model_scores_as_it_did_and_its_results_folder_is_taken_up(stored):
    with Path("results/answers.csv").open(encoding="utf-8") as file:
        before = [float(row["probability"]) for row in csv.DictReader(file)]
    results = demur.analyze("study.csv", model="model", out="results")
    # int8 arithmetic differs between processors.
    assert [result.probability for result in results] == pytest.approx(before, abs=0.03)
    assert demur.load("model").config.recipe.text_adapter is None


def test_a_model_can_be_built_on(stored):
    study = text_study(Path("more.csv"))
    study.write_text(study.read_text().replace("Week", "Month"))
    assert (
        demur.train(study, out="next", start_from="model").config.training.started_from == "model"
    )


def holds(new, old):
    """Whether `new` is `old`, apart from keys that have been added since."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old, strict=True))
    return new == old


def test_every_field_of_a_result_is_read(stored):
    for line in Path("results", JOURNAL).read_text().splitlines():
        result = json.loads(line)["result"]
        assert holds(demur.Analysis.from_dict(result).to_stored(), result)


def test_corrections_open_with_their_answer(stored):
    store = Store(Path("review"))
    (saved,) = store.answers()
    (coding,) = (one.coding for one in store.codings.by_answer()[saved.key].values())
    analysis = store.analysis(saved.key)
    assert (coding.label, coding.marks[0].start, coding.marks[0].end) == (1, 4.2, 9.6)
    assert (analysis.probability, len(analysis.contours.pitch) > 200) == (saved.probability, True)


def test_corrections_outlast_another_model(stored):
    store = Store(Path("review"))
    (before,) = store.answers()
    words, codings = store.analysis(before.key).words, store.codings.by_answer()
    score_with(demur.load(), store.folder)
    (after,) = store.answers()
    assert (store.analysis(after.key).words, store.codings.by_answer()) == (words, codings)
    assert (after.extent, store.analysis(after.key).model) == (12.44, demur.load().config.name)
    assert after.probability not in {None, before.probability}
    (answer,) = load_dataset(write_folder(data_set(store), Path("export")))
    assert answer.segments == ((4.2, 9.6),)
    assert demur.analyze(answer.transcript).words[-1].end == pytest.approx(words[-1].end, abs=0.1)
