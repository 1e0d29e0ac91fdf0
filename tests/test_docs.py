"""Run the manual's examples, in a folder that holds the files that they name."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import demur
from demur.cli import app
from planted import TORN, text_study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need BAH, a server, a cluster or the papers' encoders; other tests stand in for them.
NEEDS_MORE = re.compile(
    r"BAH_DIR|voiced|serve|scheduler|dask|audio-text-mil|prism|corrections|ws://"
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(block):
    lines = block.replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("demur ")]


@pytest.fixture
def study(tmp_path, monkeypatch, run_ffmpeg):
    monkeypatch.chdir(tmp_path)
    picture = ("-f", "lavfi", "-i", "color=gray:s=160x120:r=10", "-i", demur.SAMPLE, "-t", 12.4)
    shutil.copy(run_ffmpeg(*picture, "answer.mp4"), "interview.mp4")
    run_ffmpeg("-i", demur.SAMPLE, "answer.webm")
    Path("interview.vtt").write_text(f"WEBVTT\n\n00:04.000 --> 00:09.000\n<v Ana>{TORN}\n")
    for folder in ("answers", "new-answers"):
        Path(folder).mkdir()
        Path(folder, "one.txt").write_text(TORN)
    text_study(tmp_path / "study.csv")


@pytest.mark.parametrize("name", ["../README", "inputs", "results", "training", "faces"])
def test_examples_run(name, study, cli):
    page, ran = ROOT / "docs" / f"{name}.md", 0
    if name == "results":
        demur.train("study.csv", out="my-model")
    for block in blocks(page, "sh"):
        for command in commands(block):
            if not NEEDS_MORE.search(" ".join(command)):
                status, _, err = cli(*command)
                assert status == 0, (command, err)
                ran += 1
    for block in blocks(page, "python"):
        if not NEEDS_MORE.search(block):
            exec(block, {"demur": demur})
            ran += 1
    assert ran


def test_every_command_in_the_manual_has_real_options():
    from typer.main import get_command

    known = get_command(app).commands
    for page in PAGES:
        inline = "\n".join(re.findall(r"`(demur \w+[^`]*)`", page.read_text("utf-8")))
        for name, *words in commands("\n".join([*blocks(page, "sh"), inline])):
            options = {option for parameter in known[name].params for option in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= options, (page.name, words)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
