"""Run the manual's examples, in a folder that holds the files that they name."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import demur
from dask_support import cluster
from demur.cli import app
from demur.learning.recipes import load_recipe
from planted import TORN, planted_study, text_study
from web_support import program, save_study, serving

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need the licensed release's text, or a language model; other tests stand in for them.
NEEDS_MORE = re.compile(r"voiced|Qwen|reasoner=[A-Z]")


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
    for folder in ("answers", "new-answers", "interviews"):
        Path(folder).mkdir()
        Path(folder, "one.txt").write_text(TORN)
    text_study(tmp_path / "study.csv")
    export = (ROOT / "tests/data/tables/qualtrics.csv").read_text("utf-8")
    Path("export.csv").write_text(export.replace("_TEXT", ""), "utf-8")


def run_examples(name, cli, swaps=None, extra=(), inline=False):
    """Run a page's commands and Python in order, with `swaps` made in its text. Gives the count."""
    text, ran, names = (ROOT / "docs" / f"{name}.md").read_text("utf-8"), 0, {"demur": demur}
    for old, new in (swaps or {}).items():
        assert old in text
        text = text.replace(old, new)
    examples = re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL)
    if inline:
        examples += [("sh", one) for one in re.findall(r"\| `(demur \w+ study[^`]*)`", text)]
    for language, block in examples:
        if NEEDS_MORE.search(block):
            continue
        if module := re.match(r"# (\w+\.py)\n", block):
            Path(module[1]).write_text(block)
            continue
        if language == "python":
            exec(block, names)
            ran += 1
            continue
        for command in commands(block):
            if command[0] != "serve":
                status, _, err = cli(*command, *extra * ("--recipe" in command))
                assert status == 0, (command, err)
                ran += 1
        for line in re.findall(r"^curl .*", block, re.MULTILINE):
            program("curl")
            reply = subprocess.check_output([*shlex.split(line), "--silent", "--noproxy", "*"])
            results = json.loads(reply if reply.startswith(b"[") else b"[%b]" % reply)
            assert {result["status"] for result in results} == {"ok"}
            ran += 1
    return ran


@pytest.mark.parametrize(
    "name", ["../README", "inputs", "surveys", "python", "training", "faces", "speakers"]
)
def test_examples_run(name, study, cli):
    assert run_examples(name, cli)


@pytest.mark.parametrize("name", ["audio-text-mil", "prism-ah"])
def test_the_papers_examples_run(name, study, cli, tiny, tmp_path):
    """On planted data, with small encoders and networks."""
    planted_study(tmp_path, "voice", people=6)
    keys = {"width": 16, "seeds": 1, "max_epochs": 1, "text_encoder": tiny["emotion"]}
    if name == "prism-ah":
        keys |= {"speech_encoder": tiny["wavlm"], "vision_encoder": tiny["clip"]}
    else:
        keys |= {"emotion_model": tiny["emotion"]}
    extra = [f"--set={key}={value}" for key, value in keys.items()]
    swaps = {"BAH_DIR": "study.csv", "features DATA": "features study.csv"}
    if name == "audio-text-mil":  # its last variants name more encoders
        swaps["ablate study.csv --recipe audio-text-mil\n"] = (
            "ablate study.csv --recipe audio-text-mil --only late\n"
        )
    assert run_examples(name, cli, swaps, extra, inline=True) >= 5


def test_the_extension_examples_run(study, cli, tiny, monkeypatch):
    monkeypatch.setenv("DEMUR_ALLOW_CODE", "")
    header, *rows = Path("study.csv").read_text().splitlines()
    aged = [f"{header},age", *(f"{row},{20 + number // 4}" for number, row in enumerate(rows))]
    Path("study.csv").write_text("\n".join(aged))
    keys = {"seeds": 1, "max_epochs": 2, "text_encoder": tiny["mpnet"], "emotion_model": "none"}
    assert run_examples("extending", cli, extra=[f"--set={k}={v}" for k, v in keys.items()]) == 7


def test_the_servers_examples_run(study, cli, run_ffmpeg, tmp_path, capsys):
    run_ffmpeg("-i", demur.SAMPLE, "mono.wav")
    with serving(tmp_path / "store") as client:
        assert run_examples("server", cli, {":8000": f":{client.base_url.port}"}) == 4
    assert "final 0." in capsys.readouterr().out


def test_the_review_examples_run(study, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("DEMUR_STORE", str(tmp_path / "store"))
    with serving(tmp_path / "store") as client:
        save_study(client, "a coder")
    assert run_examples("review", cli) == 2


def test_the_cluster_examples_run(study, cli, tmp_path):
    """dask-jobqueue's own stand-in takes SLURM's place, and starts the job on this machine."""
    loopback = 'scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}'
    with cluster(tmp_path) as (address, _):
        swaps = {
            "tcp://127.0.0.1:8786": address,
            "dask_jobqueue import SLURM": "dask_jobqueue.local import Local",
            "SLURMCluster(cores=8, processes=2": f"LocalCluster({loopback}, cores=1, processes=1",
            ', walltime="02:00:00"': "",
            "jobs=4": "jobs=1",
            "--out results": "--out first",
        }
        assert run_examples("batches", cli, swaps) == 2
    assert Path("results/answers.csv").read_text().count(",ok,") == 80


def test_the_example_recipe_loads(tmp_path):
    (tmp_path / "mine.toml").write_text(*blocks(ROOT / "docs/recipes.md", "toml"))
    assert load_recipe(tmp_path / "mine.toml").emotion_model is None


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
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), (page.name, target)
