"""Batches across answers, worker processes, and number formats."""

import os
import shutil
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import demur
from demur.analysis import analyze_answer
from demur.compute import pools, sessions
from demur.compute.batching import side_by_side, together
from demur.compute.hardware import cores, one_blas_thread
from demur.compute.runtime import Runtime
from demur.compute.workers import RECORDINGS_AT_ONCE, map_answers, parcels
from demur.errors import CrashError
from demur.signals.asr import whisper
from demur.signals.language import embeddings
from demur.signals.pretrained import conversion
from demur.signals.pretrained.hub import fetch, word_encoder_folder
from faulty import decode_or_die, log_and_describe, lost
from planted import CALM, TORN, text_study

ROBERTA = "FacebookAI/roberta-base"


@given(st.lists(st.lists(st.lists(st.integers(), max_size=3), max_size=3), max_size=6))
def test_each_answer_gets_its_own_outputs_from_shared_calls(jobs):
    calls = []

    def double(items):
        calls.append(items)
        return [2 * item for item in items]

    results = side_by_side(lambda steps: [together(double, step) for step in steps], jobs)
    assert results == [[[2 * item for item in step] for step in steps] for steps in jobs]
    rounds = max((sum(map(bool, steps)) for steps in jobs), default=0)
    assert sum(map(bool, calls)) == rounds


def test_a_failure_in_a_batch_reaches_only_the_answer_that_caused_it():
    def invert(items):
        return [1 / item for item in items]

    def work(number):
        try:
            return together(invert, [number])[0]
        except ZeroDivisionError:
            return None

    assert side_by_side(work, [1, 0, 4]) == [1, None, 0.25]


@given(st.lists(st.integers(0, 9)), st.integers(1, 4))
def test_groups_are_of_one_kind_and_keep_the_order(items, size):
    def run(group):
        assert len(group) <= size
        assert len({item % 3 for item in group}) == 1
        return [-item for item in group]

    assert together(run, items, size, lambda item: item % 3) == [-item for item in items]


@given(st.lists(st.booleans(), max_size=80), st.integers(1, 4))
def test_parcels_hold_every_answer_once(recorded, workers):
    answers = [demur.Answer(str(n), Path("a.wav") if r else None) for n, r in enumerate(recorded)]
    packed = list(parcels(answers, workers))
    assert [answer for parcel in packed for answer in parcel] == answers
    assert all(len(p) > 0 and sum(bool(a.media) for a in p) <= RECORDINGS_AT_ONCE for p in packed)


@pytest.mark.parametrize(
    ("count", "megabytes", "sizes"),
    [(16, 1, [8, 8]), (21, 1, [8, 8, 3, 2]), (3, 1, [2, 1]), (4, 40, [1, 1, 1, 1])],
)
def test_workers_get_even_parcels_and_long_recordings_go_alone(count, megabytes, sizes, tmp_path):
    (path := tmp_path / "a.wav").write_bytes(bytes(megabytes * 10**6))
    answers = [demur.Answer(str(number), path) for number in range(count)]
    assert list(map(len, parcels(answers, 2))) == sizes


def batch_sizes(monkeypatch, owner, name):
    sizes, run = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda self, items: sizes.append(len(items)) or run(self, items)
    )
    return sizes


def test_files_share_the_decoder_and_get_the_results_that_they_would_alone(
    run_ffmpeg, tmp_path, monkeypatch
):
    cuts = [
        run_ffmpeg("-ss", at, "-i", demur.SAMPLE, tmp_path / f"{at}.wav") for at in (0, 0.5, 1, 9)
    ]
    sizes = batch_sizes(monkeypatch, whisper.Whisper, "_decode")
    answers, model = [demur.Answer(path.name, path) for path in cuts], demur.load()
    with one_blas_thread():
        batched = side_by_side(lambda answer: analyze_answer(answer, model)[0], answers)
    assert max(sizes) == 4
    assert batched == [demur.analyze(path) for path in cuts]


def test_texts_share_the_encoder_and_get_the_results_that_they_would_alone(monkeypatch):
    words = " ".join([TORN, *CALM]).split()
    answers = [demur.Answer(str(n), text=" ".join(words[n % 7 :][: 12 + n % 3])) for n in range(60)]
    sizes = batch_sizes(monkeypatch, embeddings.WordEncoder, "_states")
    batched = demur.analyze(answers)
    assert max(sizes) > 2
    assert list(batched) == [demur.analyze(answer) for answer in answers]


def test_the_gpus_batches_give_nearly_the_same_vectors(monkeypatch):
    """The CUDA path, as far as a processor can run it: wide, padded and in half precision."""
    texts = [text.split() for text in (TORN, *CALM)]
    expected = map(embeddings.WordEncoder(word_encoder_folder(ROBERTA, 9, True, None), 1), texts)
    monkeypatch.setattr(sessions, "_usable", lambda _: sessions.Device("cpu", 0, "float16"))
    monkeypatch.setitem(embeddings.BATCHES, "cpu", embeddings.BATCHES["cuda"])
    encoder = embeddings.WordEncoder(word_encoder_folder(ROBERTA, 9, True, None), 1)
    for padded, text, in_int8 in zip(side_by_side(encoder, texts), texts, expected, strict=True):
        np.testing.assert_allclose(padded, encoder(text), atol=0.03)
        assert np.std(padded - in_int8) < 0.1


def test_centring_is_exact_in_float32_and_halves_the_error_of_int8(tmp_path):
    import torch
    import transformers

    source, words = fetch(ROBERTA, ""), " ".join([TORN, *CALM]).lower().replace(".", "").split()
    ids = transformers.AutoTokenizer.from_pretrained(source)(" ".join(words), return_tensors="pt")
    with torch.inference_mode():
        network = transformers.AutoModel.from_pretrained(source, num_hidden_layers=9)
        expected = network(**ids).last_hidden_state[0, 1:-1].numpy()

    def error(folder):
        return np.std(embeddings.WordEncoder(folder, 1)(words) - expected)

    plain, centred = (
        error(word_encoder_folder(ROBERTA, 9, choice, None)) for choice in (False, True)
    )
    assert centred < 0.6 * plain
    conversion.convert_text_encoder(source, tmp_path, "float32", 9, True, None)
    assert error(tmp_path) < 1e-4


def test_a_decoder_that_crashes_or_hangs_costs_only_its_file(monkeypatch):
    monkeypatch.setenv("DEMUR_STALL_SECONDS", "1")
    names = ["a", "crash", "hang", *"bcdefghijklmno"]
    results = map_answers(decode_or_die, [demur.Answer(n, demur.SAMPLE) for n in names], lost)
    assert list(results) == ["a", "lost crash", "lost hang", *names[3:]]


def test_a_lone_recording_cannot_bring_down_the_caller():
    answers = [demur.Answer("crash", media=demur.SAMPLE)]
    assert list(map_answers(decode_or_die, answers, lost)) == ["lost crash"]


def test_a_worker_stays_warm_follows_its_caller_and_is_replaced(tmp_path, monkeypatch, caplog):
    pool = pools.Pool()
    first, _, share = pool.call(log_and_describe, "from afar")
    assert (share, caplog.messages) == (cores(), ["from afar"])
    monkeypatch.chdir(tmp_path)
    assert pool.call(log_and_describe, "", run=pools.Run(cores())) == (first, str(tmp_path), 1)
    with pytest.raises(CrashError):
        pool.call(os.kill, first, signal.SIGKILL)
    assert pool.call(os.getpid) not in (first, os.getpid())


def has_imported(name):
    return name in sys.modules


def test_a_worker_that_was_started_early_is_the_one_that_is_used():
    pool = pools.Pool()
    pool.start(1, ["wave", "no_such_module"])
    pool.start(1, [])
    assert pool.call(has_imported, "wave")


def test_a_signal_to_the_whole_group_leaves_a_worker_to_finish(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, Path("as notebooks add")])
    pool = pools.Pool()
    worker = pool.call(os.getpid)
    for number in (signal.SIGINT, signal.SIGTERM):
        pool.call(signal.raise_signal, number)
    assert pool.call(os.getpid) == worker


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_busy_workers_end_with_the_run(number):
    script = """if True:
        import signal, demur, faulty
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from demur.compute.workers import map_answers
        answers = [demur.Answer(name, demur.SAMPLE) for name in ["a", "b", "hang", "hang"]]
        for result in map_answers(faulty.decode_or_die, answers, faulty.lost):
            print(result, flush=True)
    """
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    with psutil.Popen([sys.executable, "-c", script], env=environment, **quiet) as parent:
        parent.stdout.readline()
        family = [parent, *parent.children()]
        parent.send_signal(number)
        alive = psutil.wait_procs(family, timeout=30)[1]
    assert len(family) > 1
    assert [one for one in alive if one.status() != psutil.STATUS_ZOMBIE] == []


def test_a_process_keeps_one_copy_of_a_model(monkeypatch):
    monkeypatch.setattr("demur.compute.hardware._core_limit", 2)
    first = weakref.ref(embeddings.load_word_encoder(ROBERTA, 9, True, None))
    assert embeddings.load_word_encoder(ROBERTA, 9, True, None) is first()
    Runtime(2).run(embeddings.load_word_encoder, ROBERTA, 9, True, None)
    assert first() is None


@pytest.mark.parametrize(("workers", "done"), [(1, ["beside"]), (2, [])])
def test_only_a_spare_core_works_meanwhile(workers, done, monkeypatch):
    monkeypatch.setattr("demur.compute.hardware._core_limit", 2)
    found = []
    with Runtime(workers).meanwhile(lambda: (found.append("beside"), 1 / 0)):
        pass
    assert found == done


def test_a_changed_model_reaches_the_worker(sample_result):
    model = demur.load()
    assert demur.analyze(demur.SAMPLE, model=model).label == 1
    model.config.threshold = 0.99
    assert demur.analyze(demur.SAMPLE, model=model).label == 0


def test_a_loaded_model_needs_its_folder_no_more(tmp_path):
    model = demur.train(text_study(tmp_path / "study.csv"), out=tmp_path / "mine")
    shutil.rmtree(tmp_path / "mine")
    result = demur.analyze(demur.SAMPLE, model=model)
    assert (result.status, result.model) == ("ok", "mine")


def test_a_limited_pool_shares_its_workers_and_closes_a_spare(tmp_path):
    pool, started, go = pools.Pool(), tmp_path / "started", tmp_path / "go"
    with ThreadPoolExecutor(4) as threads:
        with pool.limited(1, patience=600):
            (first,) = set(threads.map(pool.call, [os.getpid] * 8))
        with pool.limited(1, patience=0.01):
            os.mkfifo(started)
            os.mkfifo(go)
            long = threads.submit(pool.call, os.system, f"echo > {started}; cat {go}")
            started.read_text()
            spares = {pool.call(os.getpid) for _ in range(2)}
            go.write_text("")
            long.result()
    assert len(spares - {first}) == len(spares) == 1
    assert sum(map(psutil.pid_exists, {first, *spares})) == 1
