"""A study in review while its files are edited, moved and deleted, and its model is replaced."""

import csv
import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import demur
from demur.errors import InputError
from demur.learning.datasets import load_dataset
from demur.server import app, database
from demur.server.agreement import agreement
from demur.server.codings import Coding
from demur.server.corrections import data_set, write_folder
from demur.server.store import Store
from demur.signals.cache import digest
from web_support import SURE, TORN

OLD_MODEL = Path(__file__).parent / "data/stored-by-0.2.0/model"
TALK = f"Ann: How is the walking going?\nBob: {TORN}\nAnn: And do you swim?\nBob: {SURE}\n"
TIMED = f"1\n00:00:00,500 --> 00:00:03,000\n{SURE}\n\n2\n00:00:04,000 --> 00:00:12,000\n{TORN}\n"


class Review:
    """`demur serve` up to the point where it would listen, and what that leaves in the store."""

    def __init__(self, cli, folder: Path) -> None:
        self.cli, self.store, self.exports = cli, Store(folder / "store"), 0

    def serve(self, *arguments: object) -> dict[str, str]:
        status, _, said = self.cli("serve", "--store", self.store.folder, *arguments)
        assert status == 0, said
        return self.keys()

    def keys(self) -> dict[str, str]:
        keys = {saved.name: saved.key for saved in self.store.answers()}
        assert len(keys) == len(self.store.answers())
        return keys

    def label_all(self) -> None:
        for saved in self.store.answers():
            self.store.codings.save(saved.key, "Ana", Coding(label=1))

    def words(self) -> dict[str, str]:
        return {name: self.store.analysis(key).transcript for name, key in self.keys().items()}

    def flagged(self) -> set[str]:
        coded = self.store.codings.by_answer()
        return {
            name
            for name, key in self.keys().items()
            if coded.get(key, {}).get("Ana") and coded[key]["Ana"].made_on
        }

    def export(self) -> Path:
        self.exports += 1
        return write_folder(data_set(self.store), Path(f"export{self.exports}"))

    def exported_words(self) -> dict[str, str]:
        return {one.columns["name"]: one.transcript for one in demur.analyze(self.export())}


@pytest.fixture
def review(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(app, "serve", lambda *_: None)
    return Review(cli, tmp_path)


def write(name: str, text: str) -> Path:
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def edit(name: str, old: str, new: str) -> None:
    write(name, Path(name).read_text().replace(old, new))


@pytest.fixture
def study(review):
    write("study/a.txt", TORN)
    write("study/c.srt", TIMED)
    shutil.copy(demur.SAMPLE, "study/c.flac")
    header = "id,media,transcript,text,participant,arm"
    rows = f'a,,a.txt,,p1,x\nb,,,"{SURE}",p2,y\nc,c.flac,c.srt,,p3,x'
    return write("study/study.csv", f"{header}\n{rows}\n")


def test_another_model_scores_everything_and_codings_stay(review, study):
    review.serve(study, write("loose.txt", "I might go, it depends."))
    review.label_all()
    keys, codings = review.keys(), review.store.codings.by_answer()
    expected = {r.id: r.probability for r in demur.analyze([study, "loose.txt"], model=OLD_MODEL)}
    assert review.serve(study, "--model", OLD_MODEL) == keys
    scores = {saved.name: saved.probability for saved in review.store.answers()}
    assert scores == pytest.approx(expected, abs=0.02)
    assert review.store.codings.by_answer() == codings
    assert agreement(review.store)[0]["agreed"] == sum(s.label for s in review.store.answers())

    Path("study").rename("moved")
    review.serve()
    assert {review.store.analysis(key).model for key in keys.values()} == {demur.load().config.name}
    assert "saved words alone" in review.store.analysis(keys["c"]).warnings[-1]
    review.serve("moved/study.csv")
    assert "saved words alone" not in str(review.store.analysis(keys["c"]).warnings)


def test_edits_are_followed_and_codings_on_other_words_flagged(review, study):
    keys = review.serve(study)
    review.label_all()
    write("study/a.txt", "I have stopped for good.")
    assert review.exported_words()["a"] == TORN
    edit(study, "swim", "run")
    edit(study, "p3,x", "p9,z")
    assert (review.serve(study), review.flagged()) == (keys, {"a", "b"})
    assert review.words()["a"] == "I have stopped for good."
    (row,) = load_dataset(manifest := review.export())
    assert (row.participant, row.metadata["arm"]) == ("p9", "z")
    assert manifest.with_name("notes.csv").read_text().count("made on other words: Ana") == 2
    assert agreement(review.store)[0]["n"] == 1

    edit(study, "run", "swim")
    edit(study, "\nc,", "\nthird,")
    assert (review.serve(study)["third"], review.flagged()) == (keys["c"], {"a"})


def test_a_moved_study_is_followed(review, study):
    keys = review.serve(study)
    review.label_all()
    Path("study").rename("moved")
    assert review.exported_words() == review.words()
    assert "c.flac has gone" in Path("export1/notes.csv").read_text()
    edit("moved/study.csv", "swim", "run")
    assert (review.serve("moved/study.csv"), review.flagged()) == (keys, {"b"})
    assert Path(review.store.answer(keys["c"]).playable) == Path("moved/c.flac").absolute()
    shutil.copytree("moved", "copy")
    assert review.serve("copy/study.csv") == keys


def test_a_folder_is_followed_through_a_move_and_a_renaming(review):
    write("talks/a.txt", TORN)
    write("talks/b.txt", SURE)
    keys = review.serve("talks")
    assert review.serve("talks/a.txt") == keys
    Path("talks").rename("later")
    Path("later/b.txt").rename("later/z.txt")
    assert review.serve("later") == {"a.txt": keys["a.txt"], "z.txt": keys["b.txt"]}


def test_rows_without_ids_keep_their_codings_when_one_is_put_in_above(review):
    before = review.serve(study := write("study.csv", "text\nYes.\nNot really.\nMaybe so.\n"))
    review.label_all()
    review.store.delete(before["row 3"])
    edit(study, "text\n", "text\nNever.\n")
    after = review.serve(study)
    assert review.words() == {"row 2": "Never.", "row 3": "Yes.", "row 5": "Maybe so."}
    assert (after["row 3"], review.flagged()) == (before["row 2"], set())


def test_two_waves_with_the_same_ids_stay_apart(review):
    first = review.serve(write("one.csv", "id,text\n1,Yes.\n2,Never.\n3,Maybe so.\n"))
    review.store.delete(first["2"])
    review.serve(write("two.csv", "id,text\n1,Yes.\n2,Often.\n3,Hardly.\n"), "one.csv")
    assert sorted(review.words().values()) == ["Hardly.", "Maybe so.", "Often.", "Yes.", "Yes."]


def test_what_was_deleted_stays_gone(review, study):
    keys = review.serve(study)
    for name in "bc":
        review.store.delete(keys[name])
    edit(study, "swim", "run")
    assert set(review.serve(study)) == {"a"}
    Path("study").rename("moved")
    assert set(review.serve("moved/study.csv")) == {"a"}
    left = b"".join(p.read_bytes() for p in review.store.folder.rglob("*") if p.is_file())
    assert not any(trace in left for trace in (b"morning", b"c.flac", b'"p2"'))
    review.store.delete(None)
    assert review.serve("moved/study.csv") == {}
    assert set(review.serve("moved/study.csv", "--bring-back")) == {"a", "b", "c"}


def test_deleting_clears_the_feature_cache_of_that_answer(review, study):
    def entries() -> set[Path]:
        return set(Path(os.environ["DEMUR_CACHE"]).glob("features-*/??/*"))

    keys, before = review.serve(study), entries()
    review.label_all()
    demur.features(write("kept.csv", "text\nI bake bread on Sundays.\n"))
    kept = entries() - before
    for data in (study, review.export()):
        demur.features(data)
    assert entries() - before > kept
    for key in keys.values():
        review.store.delete(key)
    assert entries() - before == kept


def test_the_export_keeps_each_speakers_words_and_the_studys_columns(review):
    write("talk.txt", TALK)
    write("both.srt", TIMED)
    shutil.copy(demur.SAMPLE, "both.flac")
    turns = (("both", 0, 3.5, "Cy"), ("both", 3.6, 8.8, "Di"), ("other", 0, 9, "Ed"))
    line = "SPEAKER {} 1 {} {} <NA> <NA> {} <NA> <NA>\n"
    write("voices.rttm", "".join(line.format(*turn) for turn in turns))
    rows = [
        {"id": "all", "transcript": "talk.txt", "speaker": "all", "Study arm": "007"},
        {"id": "typed", "text": TALK, "speaker": "participant", "label": 0, "language": "en"},
        {"id": "voice", "media": "both.flac", "transcript": "both.srt", "rttm": "voices.rttm"}
        | {"speaker": "2", "speakers": 2, "name": "Di's"},
    ]
    keys = review.serve(study := write("study.jsonl", "\n".join(map(json.dumps, rows))))
    review.label_all()
    bob = f"{TORN} {SURE}"
    assert [review.words()[name] for name in ("all: Bob", "typed", "voice")] == [bob, bob, TORN]
    assert review.exported_words() == review.words()
    with Path("export1/manifest.csv").open() as file:
        table = {row["name"]: row for row in csv.DictReader(file)}
    wanted = ("input_id", "speaker", "input_speaker", "label", "input_label", "language")
    assert [table["typed"][name] for name in wanted] == [
        "typed",
        "Bob",
        "participant",
        "1",
        "0",
        "en",
    ]
    assert (table["all: Ann"]["Study arm"], table["voice"]["input_name"]) == ("007", "Di's")
    assert table["voice"]["speakers"] == "2"

    review.store.delete(keys.pop("all: Ann"))
    edit("talk.txt", "swim?", "dive?")
    assert (review.serve(study), review.flagged()) == (keys, set())


def as_0_2_0_stored(review: Review, study: Path) -> None:
    """The same answers in the released schema: files by their path, and known by `source`."""
    store, rows = review.store, []
    for answer in demur.api.gather([study]):
        saved = store.answer(review.keys()[answer.id])
        files = [path and str(path.resolve()) for path in (answer.media, answer.transcript)]
        source = digest(*files, answer.text and (answer.id, answer.text), None, None, None)
        facts = (saved.key, saved.name, saved.participant, None, 0.9, 0.5, 1, saved.timed)
        places = (files[0], files[1] or saved.transcript, None, None, None, files[0], saved.player)
        analysis = json.dumps(store.analysis(saved.key).to_stored())
        rows.append((*facts, saved.extent, *places, source, saved.saved, analysis))
    (store.folder / database.DATABASE).unlink()
    with closing(sqlite3.connect(store.folder / database.DATABASE)) as old, old:
        old.executescript(";".join((*database.MIGRATIONS[0], "PRAGMA user_version = 1")))
        old.executemany(f"INSERT INTO answers VALUES ({', '.join('?' * 19)})", rows)
        coders = ((0, "Ana", 1), (1, "ana", 1), (2, "Ana", 1), (2, "ANA", 1))
        for at, coder, label in coders:
            old.execute(
                "INSERT INTO codings VALUES (?, ?, ?, '[]', '')", (rows[at][0], coder, label)
            )


@pytest.mark.parametrize("place", ["study", "moved"])
def test_a_study_that_0_2_0_added_is_taken_up(review, study, place):
    keys = review.serve(study)
    as_0_2_0_stored(review, study)
    coded = review.store.codings.by_answer()
    assert [sorted(coded[keys[name]]) for name in "abc"] == [["Ana"], ["Ana"], ["ANA (2)", "Ana"]]
    assert review.exported_words() == review.words()
    assert review.store.answer(keys["c"]).speakers == 1
    review.store.delete(keys.pop("a"))
    Path("study").rename(place)
    edit(f"{place}/study.csv", "swim", "run")
    assert (review.serve(f"{place}/study.csv"), review.flagged()) == (keys, {"b"})


def test_nothing_is_exported_when_every_coding_is_of_other_words(review):
    review.serve(write("a.txt", TORN))
    review.label_all()
    review.serve(write("a.txt", SURE))
    with pytest.raises(InputError, match="on its present words"):
        review.export()
