import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import demur
from dask_support import cluster
from demur import batch
from demur.compute.cluster import map_jobs, on_cluster
from demur.learning.datasets import load_dataset
from demur.learning.examples import measure_examples
from demur.learning.recipes import load_recipe
from demur.outputs.folder import JOURNAL
from demur.signals import cache
from planted import TORN, text_study, write_rows

COMMAND = [sys.executable, "-m", "demur"]


@pytest.fixture
def manifest(tmp_path):
    rows = [{"id": f"a{n}", "text": f"{TORN} It has been {n} days."} for n in range(60)]
    return write_rows(tmp_path / "study.csv", rows)


@pytest.fixture
def analysed(monkeypatch):
    """The ids that are really analysed, as opposed to reused."""
    ids, analyze = [], batch.analyze_answer
    monkeypatch.setattr(
        batch, "analyze_answer", lambda a, *rest: ids.append(a.id) or analyze(a, *rest)
    )
    return ids


def assert_resumes(manifest, out, analysed):
    finished = (out / JOURNAL).read_bytes().count(b"\n")
    assert 0 < finished < 60
    resumed = demur.analyze(manifest, out=out)
    assert len(analysed) == 60 - finished
    assert resumed == demur.analyze(manifest, out=out.with_name("unbroken"))
    assert (out / "answers.csv").read_bytes() == (
        out.with_name("unbroken") / "answers.csv"
    ).read_bytes()


def test_a_killed_run_resumes(manifest, tmp_path, analysed):
    command = [*COMMAND, "analyze", manifest, "--out", tmp_path / "out", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    assert_resumes(manifest, tmp_path / "out", analysed)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_run_that_fills_the_disk_resumes(manifest, tmp_path, analysed):
    import resource

    demur.analyze(manifest, out=tmp_path / "out")
    journal = tmp_path / "out" / JOURNAL
    room = journal.stat().st_size - 5000
    journal.write_bytes(b"")
    analysed.clear()
    result = subprocess.run(
        [*COMMAND, "analyze", manifest, "--out", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert_resumes(manifest, tmp_path / "out", analysed)


def test_only_a_changed_input_is_redone(manifest, tmp_path, analysed):
    demur.analyze(manifest, out=tmp_path / "out")
    manifest.write_text(manifest.read_text().replace("been 7 days", "been ages"))
    analysed.clear()
    assert "ages" in demur.analyze(manifest, out=tmp_path / "out")[7].transcript
    assert analysed == ["a7"]


def test_no_output_replaces_an_input_or_another_inputs_result(tmp_path):
    manifest = write_rows(tmp_path / "answers.csv", [{"text": TORN}])
    with pytest.raises(demur.DemurError, match="would be overwritten"):
        demur.analyze(manifest, out=tmp_path)
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "q1.txt").write_text(TORN)
    demur.analyze(tmp_path / "a/q1.txt", out=tmp_path / "out")
    with pytest.raises(demur.DemurError, match="other inputs"):
        demur.analyze(tmp_path / "b/q1.txt", out=tmp_path / "out")


def test_one_manifests_results_do_not_replace_anothers(tmp_path):
    first, second = (write_rows(tmp_path / f"{n}.csv", [{"text": f"{TORN} {n}"}]) for n in "ab")
    demur.analyze(first, out=tmp_path / "out")
    with pytest.raises(demur.DemurError, match="other inputs"):
        demur.analyze(second, out=tmp_path / "out")


def test_results_inside_a_study_are_not_taken_for_answers(tmp_path):
    shutil.copy(demur.SAMPLE, tmp_path / "a.flac")
    runs = [demur.analyze(tmp_path, out=tmp_path / "results") for _ in range(2)]
    assert [len(results) for results in runs] == [1, 1]


def test_a_damaged_cache_entry_is_recomputed():
    key, arrays = cache.digest("damaged"), {"x": np.arange(6.0).reshape(2, 3).T}
    cache.remember(key, lambda: arrays)
    assert (cache.remember(key, dict)["x"] == arrays["x"]).all()
    content = bytearray(cache.entry_path(key).read_bytes())
    content[-2] ^= 1
    cache.entry_path(key).write_bytes(content)
    assert (cache.remember(key, lambda: arrays)["x"] == arrays["x"]).all()


def test_two_runs_share_a_cache(tmp_path):
    study = text_study(tmp_path / "s.csv", people=8)
    runs = [
        subprocess.Popen([*COMMAND, "features", study, "--out", tmp_path / f"{n}.csv"])
        for n in "ab"
    ]
    assert [run.wait() for run in runs] == [0, 0]
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert len(measure_examples(load_dataset(study), load_recipe("default"))) == 32


def test_a_cluster_starts_jobs_in_the_order_given():
    from distributed import LocalCluster

    def started(_):
        time.sleep(0.02)
        return time.monotonic()

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, **settings) as local, on_cluster(local.scheduler_address):
        times = list(map_jobs(started, range(20)))
    assert times == sorted(times)


def test_a_cluster_gives_the_local_results_though_a_worker_dies(tmp_path, cli, sample_result):
    (tmp_path / "clips").mkdir()
    for number in range(6):
        shutil.copy(demur.SAMPLE, tmp_path / f"clips/{number}.flac")
    study = text_study(tmp_path / "s.csv", people=12)
    with cluster(tmp_path) as (address, workers):
        command = [*COMMAND, "analyze", "clips", study, "--json", "--scheduler", address]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as process:
            lines = [process.stdout.readline()]
            os.kill(workers[0].pid, signal.SIGKILL)
            lines += process.stdout.readlines()
        assert cli("features", study, "--scheduler", address)[0] == 0
        ablation = ("ablate", study, "--vary", "count_penalty=1", "--json")
        assert cli(*ablation, "--scheduler", address)[:2] == cli(*ablation)[:2]
    results = [json.loads(line) for line in lines]
    names = {"id": "", "media": ""}
    assert [result | names for result in results[:6]] == [sample_result.to_dict() | names] * 6
    assert results[6:] == [result.to_dict() for result in demur.analyze(study)]
