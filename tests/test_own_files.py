"""Demur replaces only a file that it wrote and that is unchanged, and a rerun mends a folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import demur
from demur.storage import DRAFT_PREFIX, JOURNAL, OutputFolder
from planted import CALM, TORN, text_study, write_rows

STORED = Path(__file__).parent / "data/stored-by-0.2.0"
ROWS = [{"id": "a", "text": TORN}, {"id": "b", "text": CALM[0]}, {"id": "c", "text": CALM[1]}]


@pytest.fixture(autouse=True)
def in_a_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_rows(Path("m.csv"), ROWS)


def visible(folder):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path: path.read_bytes() for path in paths}


def assert_refused(call, cause):
    before = visible(".")
    with pytest.raises(demur.DemurError, match=cause):
        call()
    assert visible(".") == before


def add_a_column(path):
    path.write_text("".join(f"{line},mine\n" for line in path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["answers.csv", "parts.csv", "index.html"])
def test_a_journal_gives_no_right_to_the_users_file(name):
    Path(JOURNAL).touch()
    Path(name).write_text("text\nmine")
    assert_refused(lambda: demur.analyze("m.csv", out="."), f"{name} would be overwritten")


def test_an_edited_table_and_an_input_are_kept():
    demur.analyze("m.csv", out="out")
    assert_refused(lambda: demur.analyze("out/answers.csv", out="out"), "it is an input")
    add_a_column(Path("out/answers.csv"))
    assert_refused(lambda: demur.analyze("m.csv", out="out"), "it has been edited")
    Path("out/answers.csv").rename("out/mine.csv")
    demur.analyze("m.csv", out="out")
    assert "mine" not in Path("out/answers.csv").read_text()


def test_a_file_that_is_edited_during_the_write_is_kept():
    folder = OutputFolder(Path("out"))
    folder.write("a.csv", b"first")
    with pytest.raises(demur.DemurError, match="edited"), folder.writing("a.csv") as draft:
        draft.write_text("second")
        Path("out/a.csv").write_text("mine")
    assert visible("out") == {Path("out/a.csv"): b"mine"}


def test_a_mistyped_column_does_not_empty_the_results():
    demur.analyze("m.csv", out="out")
    assert_refused(lambda: demur.analyze("m.csv", text_column="txt", out="out"), "columns are")


@pytest.mark.parametrize("name", ["README.md", "config.json", "adapter.safetensors"])
def test_training_keeps_a_projects_own_files(name):
    study = text_study(Path("study.csv"), people=6)
    Path(name).write_text('{"mine": 1}')
    assert_refused(lambda: demur.train(study, out=".", overwrite=True), "no record of writing")


def test_a_model_is_replaced_only_on_request_and_only_if_unchanged():
    study = text_study(Path("study.csv"), people=6)
    shutil.copytree(STORED / "model", "model")
    assert_refused(lambda: demur.train(study, out="model"), "pass --overwrite")
    for _ in range(2):
        trained = demur.train(study, out="model", overwrite=True)
    assert demur.load("model").config.training == trained.config.training
    shutil.copytree(STORED / "model", "old")
    for card in (Path("model/README.md"), Path("old/README.md")):
        card.write_text(card.read_text() + "\nIt scored 0.8 on wave 2.\n")
        assert_refused(lambda c=card: demur.train(study, out=c.parent, overwrite=True), "README")


def test_an_evaluation_replaces_only_its_own_files():
    study = text_study(Path("study.csv"), people=6)
    for _ in range(2):
        demur.evaluate(study, split="all", out="out")
    add_a_column(Path("out/predictions.csv"))
    assert_refused(lambda: demur.evaluate(study, split="all", out="out"), "edited")


def test_a_folder_without_a_ledger_keeps_its_edits_and_gives_up_the_rest(caplog):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    shutil.copytree("results", "edited")
    add_a_column(Path("edited/answers.csv"))
    assert_refused(lambda: demur.analyze("study.csv", out="edited"), "answers.csv would be")
    Path("kept").mkdir()
    moved = Path("results").rename("kept/results")
    before = visible(moved)
    demur.analyze("study.csv", out=moved)
    assert "Keeping" not in caplog.text
    pages = [path for path in before if path.suffix in {".html", ".csv"}]
    assert [path for path in pages if path.read_bytes() == before[path]] == []


def test_a_rerun_restores_what_was_deleted_and_removes_what_a_kill_left():
    options = {"text": "I walk to work.", "out": "out"}
    demur.analyze(demur.SAMPLE, **options)
    names = set(visible("out"))
    (draft := Path(f"out/answers/{DRAFT_PREFIX}0123.flac")).touch()
    for suffix in (".html", ".flac", ".eaf", ".css"):
        next(path for path in sorted(names) if path.suffix == suffix).unlink()
        demur.analyze(demur.SAMPLE, **options)
        assert set(visible("out")) == names
    assert not draft.exists()
    assert Path("out", JOURNAL).read_text().count("\n") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_fails_the_run_and_the_next_one_adds_the_player(run_ffmpeg):
    import resource

    source = run_ffmpeg("-i", demur.SAMPLE, "-c:a", "aac", "-b:a", "96k", "a.mka")
    room = source.stat().st_size * 3 // 4
    demur.analyze(source, text=TORN, out="roomy")  # any model is now converted
    command = [sys.executable, "-m", "demur", "analyze", source, "--text", TORN, "--out", "out"]
    full = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (full.returncode, "File too large" in full.stderr) == (1, True)
    assert list(Path("out/answers").iterdir()) == []
    demur.analyze(source, text=TORN, out="out")
    assert "<audio" in next(Path("out/answers").glob("*.html")).read_text()


def test_a_moved_folder_and_changed_rows_are_taken_up():
    first = demur.analyze("m.csv", out="out")
    Path("deep/er").mkdir(parents=True)
    moved = Path("out").rename("deep/er/out")
    assert demur.analyze("m.csv", out=moved) == first
    assert (moved / JOURNAL).read_text().count("\n") == 3
    write_rows(Path("m.csv"), [ROWS[0], {"id": "renamed", "text": "I might."}])
    assert [result.id for result in demur.analyze("m.csv", out=moved)] == ["a", "renamed"]
    assert (moved / "answers.csv").read_text().count("\n") == 3


def test_texts_in_memory_do_not_replace_other_texts_results():
    demur.analyze([TORN, *CALM], out="out")
    assert len(demur.analyze(["I might.", *CALM], out="out")) == 5
    assert_refused(lambda: demur.analyze(["Not yet.", "Some day."], out="out"), "other inputs")
