"""Saving, correcting, agreeing, exporting and deleting."""

import csv
import io
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from typer.testing import CliRunner

import demur
from demur.cli import app
from demur.learning.datasets import load_dataset
from demur.server import database
from demur.server.agreement import kappa
from demur.server.codings import Coding, Mark
from demur.server.corrections import consensus
from demur.server.intake import add_to_review, keep_upload
from demur.server.store import Store
from web_support import SURE, TORN, code, invented, save, save_study, serve_command, serving

ANSWERS = "/v1/review/answers"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("review") / "store") as client:
        yield client


@pytest.fixture
def client(server):
    server.delete(ANSWERS).raise_for_status()
    return server


def exported(client, folder, **query):
    reply = client.get("/v1/review/export", params=query).raise_for_status()
    zipfile.ZipFile(io.BytesIO(reply.content)).extractall(folder)
    return folder / "manifest.csv"


def test_the_least_certain_come_first(client):
    for text in ("Um", TORN, SURE, "I might go, it depends.", "I like tea but not coffee."):
        save(client, text=text)
    *scores, unscored = (one["probability"] for one in client.get(ANSWERS).json())
    assert scores == sorted(scores, key=lambda score: abs(score - 0.5))
    assert (len(set(scores)), unscored) == (4, None)


def test_a_typed_answer_is_exported_as_one_persons_words(client, tmp_path):
    code(client, save(client, text="Pros: it helps\nCons: it hurts"), "a coder", 1)
    (result,) = demur.analyze(exported(client, tmp_path / "export"))
    assert result.transcript == "Pros: it helps Cons: it hurts"


def test_coders_do_not_see_each_others_work(client):
    key = save(client, text=TORN)
    code(client, key, " Ana ", 1, (0, 3))
    ana, ben = (client.get(f"{ANSWERS}/{key}?coder={name}").json() for name in ("Ana", "Ben"))
    assert ana["coding"] == {"label": 1, "marks": [{"start": 0, "end": 3, "state": "accepted"}]}
    assert ben["coding"]["label"] is None
    assert [mark["state"] for mark in ben["coding"]["marks"]] == ["open"] * len(ben["moments"])


@pytest.mark.parametrize(
    ("coder", "label", "marks"),
    [(" ", 1, []), ("A", 2, []), ("A", 0, [(0, 1)]), ("A", 1, [(2, 1)]), ("A", 1, [(0, 99)])],
)
def test_a_coding_that_could_not_be_trained_on_is_refused(client, coder, label, marks):
    assert code(client, save(client, text=TORN), coder, label, *marks).status_code == 422


def test_corrections_survive_a_kill(tmp_path):
    with serve_command("--store", tmp_path / "store", TMPDIR=str(tmp_path)) as killed:
        key = save(killed.client, text=TORN)
        coding = code(killed.client, key, "Ana", 1, (1, 4), (5, 6, "rejected")).json()
        killed.process.kill()
    with serving(tmp_path / "store") as again:
        assert again.get(f"{ANSWERS}/{key}?coder=Ana").json()["coding"] == coding


def test_kappa_is_scikit_learns():
    random = np.random.default_rng(0)
    for share in (0.2, 0.5, 0.8):
        first, second = (random.random((2, 40)) < share).astype(int).tolist()
        pairs = list(zip(first, second, strict=True))
        assert kappa(pairs) == pytest.approx(cohen_kappa_score(first, second))
    assert kappa([(1, 1), (1, 1)]) is None


def test_agreement_between_coders_and_with_the_model(client):
    keys = [save(client, text=text) for text in (TORN, TORN, SURE, SURE)]
    for coder, labels in {"Ana": (1, 1, 0, 0), "Ben": (1, 0, 0, 0), "Cy": (None,) * 4}.items():
        for key, label in zip(keys, labels, strict=True):
            code(client, key, coder, label)
    assert [tuple(row.values()) for row in client.get("/v1/review/agreement").json()] == [
        ("Ana", "Ben", 4, 3, 0.5),
        ("Ana", None, 4, 4, 1.0),
        ("Ben", None, 4, 3, 0.5),
    ]


def test_a_coder_sees_agreement_only_on_labels_that_can_no_longer_move_it(client):
    keys = [save(client, text=text) for text in (TORN, SURE)]
    for key, ana, ben in zip(keys, (1, 0), (1, 1), strict=True):
        code(client, key, "Ana", ana)
        code(client, key, "Ben", ben)
    live = client.get("/v1/review/agreement?coder=ben").json()
    assert [(row["first"], row["second"]) for row in live] == [("Ben", None)]
    first = client.post("/v1/review/agreement?coder=ben").json()
    code(client, keys[1], "Ben", 0)
    assert client.post("/v1/review/agreement?coder=ben").json() == first
    assert (first["all"][0]["agreed"], first["blind"]) == (1, [])


def test_a_blind_coder_is_sent_nothing_of_the_models(client):
    keys = [save(client, text=f"{TORN} That is {number}.") for number in range(4)]
    code(client, keys[0], "Ana", 1)
    for name in ("ANA", "Ben"):
        client.put("/v1/review/coders", params={"coder": name, "blind": True}).raise_for_status()
        for key in keys:
            code(client, key, name, 1)
    queue = client.get(ANSWERS, params={"coder": "ana"}).json()
    assert [(one["key"], one["probability"]) for one in queue] == [(k, None) for k in sorted(keys)]
    shown = client.get(f"{ANSWERS}/{keys[1]}", params={"coder": "ana"}).json()
    hidden = ("probability", "label", "verdict", "share", "moments", "curve", "cues", "columns")
    assert not any(shown[name] for name in hidden)
    assert "w m" not in shown["view"]
    assert client.get("/v1/review/agreement?coder=Ana").json() == []
    figures = client.post("/v1/review/agreement?coder=Ana").json()
    assert [[row["n"] for row in figures[name]] for name in ("all", "blind")] == [[4], [3]]


def test_names_match_in_any_case(client):
    key = save(client, text=TORN)
    code(client, key, "Zo\u00eb Li", 1)
    code(client, key, "ZOE\u0308  li", 0)
    assert client.get("/v1/review/coders").json() == [{"name": "Zo\u00eb Li", "blind": False}]
    assert client.get(ANSWERS, params={"coder": "zo\u00eb li"}).json()[0]["coded"] == 0


def test_a_save_never_replaces_what_its_sender_has_not_seen(client):
    url = f"{ANSWERS}/{save(client, text=TORN)}"
    seen = client.get(f"{url}?coder=Ana").json()["coding"]
    drawn = {"label": 1, "marks": [{"start": 0, "end": 3, "state": "accepted"}]}
    changes = (drawn, drawn, {"label": 0}, {"label": 0, "seen": drawn, "edition": 7})
    replies = [client.put(f"{url}/coding?coder=Ana", json={"seen": seen} | one) for one in changes]
    assert [reply.status_code for reply in replies] == [200, 200, 409, 409]
    assert client.get(f"{url}?coder=Ana").json()["coding"] == drawn


def test_a_file_saved_twice_is_one_answer(client, tmp_path):
    key = save(client, demur.SAMPLE, text=TORN, question="4")
    code(client, key, "Ana", 1)
    assert save(client, demur.SAMPLE, text=TORN, participant="p1") == key
    shown = client.get(f"{ANSWERS}/{key}?coder=Ana").json()
    assert (shown["participant"], shown["question"], shown["coding"]["label"]) == ("p1", "4", 1)
    assert shown["made_on"] is None
    assert len(list(client.engine.settings.store.rglob("*.flac"))) == 1

    (short := tmp_path / "answer.txt").write_text("Not really.")
    keys = [save(client, short, participant=name) for name in ("p1", "p1", "p2")]
    assert keys[0] == keys[1] != keys[2]
    (talk := tmp_path / "talk.txt").write_text(f"Ann: {TORN}\nBob: {SURE}\nAnn: Yes.\nBob: No.")
    keys = [save(client, talk, speaker=name) for name in ("Ann", "1", "Bob")]
    assert keys[0] == keys[1] != keys[2]


def test_consensus():
    def yes(*spans):
        return Coding(label=1, marks=[Mark(start=start, end=end) for start, end in spans])

    no = Coding(label=0)
    assert consensus([yes(), no]) is consensus([Coding()]) is None
    assert consensus([yes((1, 2)), no, no]) == (0, [])
    assert consensus([yes((1, 3)), yes((2, 4), (6, 7)), yes()]) == (1, [(1, 4), (6, 7)])
    assert consensus([yes((1, 3)), yes((2, 4)), yes((8, 9))]) == (1, [(2, 3)])


def test_an_export_trains_as_it_is(client, tmp_path):
    assert "nothing to export" in client.get("/v1/review/export").text
    save_study(client, "Ana")
    key = save(client, demur.SAMPLE, participant="p0", question="4")
    code(client, key, "Ana", 1, (4.2, 9.5), (10, 12, "rejected"), (1, 2, "open"))
    manifest = exported(client, tmp_path)
    answers = load_dataset(manifest)
    (heard,) = (answer for answer in answers if answer.media)
    assert (len(answers), heard.segments, heard.question) == (13, ((4.2, 9.5),), "4")
    assert heard.media.read_bytes() == demur.SAMPLE.read_bytes()
    model = demur.train(manifest, out=tmp_path / "model")
    assert [demur.analyze(text=text, model=model).label for text in (SURE, TORN)] == [0, 1]

    code(client, key, "Ben", 0)
    assert len(load_dataset(exported(client, tmp_path / "tied"))) == 12
    assert [one.label for one in load_dataset(exported(client, tmp_path / "b", coder="Ben"))] == [0]


def test_cells_are_never_formulas(client, tmp_path):
    upload = tmp_path / "=1+1.txt"
    upload.write_text(f"=SUM(A1) {TORN}")
    code(client, save(client, upload, participant="@p", question="+q"), "-coder", 1, (0, 2))
    manifest = exported(client, tmp_path / "out")
    tables = [csv.reader(path.read_text().splitlines()) for path in manifest.parent.glob("*.csv")]
    cells = {cell for table in tables for row in table for cell in row}
    assert {"'=1+1.txt", "'@p", "'+q", "'-coder"} <= cells
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
    assert load_dataset(manifest)[0].transcript.read_text() == upload.read_text()


def test_deleting_leaves_no_trace(client):
    kept, key = save(client, text=SURE), save(client, demur.SAMPLE, text="I hoard marzipan daily.")
    code(client, key, "Quillon", 1)
    part = client.get(f"{ANSWERS}/{key}/media", headers={"Range": "bytes=0-3"})
    assert (part.status_code, part.content) == (206, b"fLaC")
    assert client.delete(f"{ANSWERS}/*").status_code == 404
    assert client.delete(f"{ANSWERS}/{key}").status_code == 204
    assert client.get(f"{ANSWERS}/{key}").status_code == 404
    assert [one["key"] for one in client.get(ANSWERS).json()] == [kept]
    store = client.engine.settings.store
    left = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert [word for word in (b"marzipan", b"Quillon", b"fLaC", b"swim") if word in left] == [
        b"swim"
    ]
    assert store.stat().st_mode & 0o077 == 0


def test_a_study_is_added_once_exported_and_never_deleted(tmp_path):
    (tmp_path / "one.txt").write_text(TORN)
    study = tmp_path / "study.csv"
    study.write_text(
        f'id,transcript,text,participant\na,one.txt,,p1\nb,,"{SURE}",p2\nc,no.txt,,p3\n'
    )
    store = Store(tmp_path / "store")
    for _ in range(2):
        add_to_review(demur.api.gather([study]), demur.load(), store.folder)
    assert sorted(saved.participant for saved in store.answers()) == ["p1", "p2"]
    for saved in store.answers():
        store.codings.save(saved.key, "Ana", Coding(label=saved.label))

    command = ["corrections", "--store", str(store.folder), "--out", str(tmp_path / "out")]
    assert "Ana and the model: kappa 1.00" in CliRunner().invoke(app, command).stdout
    assert len(load_dataset(tmp_path / "out/manifest.csv")) == 2
    assert "not an empty folder" in str(CliRunner().invoke(app, command).exception)
    store.delete(None)
    assert (store.answers(), (tmp_path / "one.txt").read_text()) == ([], TORN)


def test_the_schema_is_versioned(tmp_path, monkeypatch):
    store, analysis = Store(tmp_path), invented(1)
    key = keep_upload(store, demur.Answer("a"), analysis, demur.load())
    later = (*database.MIGRATIONS, ("ALTER TABLE codings ADD COLUMN note TEXT",))
    with monkeypatch.context() as next_release:
        next_release.setattr(database, "MIGRATIONS", later)
        assert store.analysis(key) == analysis
    with closing(sqlite3.connect(tmp_path / "review.sqlite")) as opened:
        assert opened.execute("PRAGMA user_version").fetchone() == (len(later),)
    with pytest.raises(database.StoreError, match="newer Demur"):
        store.answers()
    (tmp_path / "review.sqlite").write_text("not a database, though long enough to seem one" * 9)
    with pytest.raises(database.StoreError, match="cannot be used"):
        store.answers()
