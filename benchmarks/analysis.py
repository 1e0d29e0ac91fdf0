"""Whole analyses, side by side with what people run today.

    python benchmarks/analysis.py DATA VOICED [CASE...]

DATA holds speech/, video/, bah/ and annomi/; VOICED is the output of tools/voice_corpus.py.
"""

import csv
import operator
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import demur
import workloads
from demur.compute.batching import chunks
from demur.compute.hardware import cores
from demur.inputs.sources import list_answers
from demur.signals.pretrained.hub import fetch, whisper_folder
from speech_quality import filler_matches, in_a_noisy_room, reference_words, word_error_rate
from timing import (
    DEMUR,
    compare,
    median_seconds,
    recordings,
    run,
    run_cases,
    seconds_and_megabytes,
    timed,
)

WHISPER = "openai/whisper-base"
TEXT = "I want to stop but I keep putting it off."


def faster_whisper():
    from faster_whisper import WhisperModel

    model = WhisperModel(str(whisper_folder(WHISPER)), compute_type="int8", cpu_threads=cores())

    def transcribe(path):
        segments, _ = model.transcribe(str(path), word_timestamps=True)
        return " ".join(segment.text for segment in segments).split()

    transcribe(demur.SAMPLE)
    return transcribe


def warm():
    demur.analyze(demur.SAMPLE)
    demur.analyze([demur.SAMPLE] * 2 * cores())


def tuned(data, voiced, scratch):
    """Whole processes, taken in turn, against faster-whisper at its fastest."""
    peer = [sys.executable, Path(__file__).with_name("tuned_peer.py"), whisper_folder(WHISPER)]
    monologues = [path for path in recordings(data / "speech") if "_corpus" in path.name]
    for title, paths in {
        "16 one-person answers": workloads.copies(monologues, scratch, 16),
        "eight meeting excerpts": [p for p in recordings(data / "speech") if "ami" in p.name],
        "six videos": recordings(data / "video"),
        "one answer": monologues[:1],
    }.items():
        commands = [*peer, *paths], [*DEMUR, "analyze", *paths, "--speaker", "all", "--json"]
        rounds = [[timed(run, *command)[0] for command in commands] for _ in range(3)]
        compare(title, *np.median(rounds, axis=0))


def speech(data, voiced, scratch):
    paths, transcribe = recordings(data / "speech"), faster_whisper()
    verbatim = [path for path in paths if path.with_suffix(".TextGrid").exists()]
    results = demur.analyze(verbatim)
    counts = [
        filler_matches(reference_words(p), r.words) for p, r in zip(verbatim, results, strict=True)
    ]
    print("fillers matched, present, found:", np.sum(counts, axis=0))
    said = [word for path in verbatim for word in path.with_suffix(".txt").read_text().split()]
    _error_rates(said, [word for path in verbatim for word in transcribe(path)], results)


def _error_rates(said, theirs, results):
    ours = [word.text for result in results for word in result.words]
    rates = [word_error_rate(said, heard, fillers=False) for heard in (theirs, ours)]
    print("word error rate without fillers: faster-whisper {:.1%}, Demur {:.1%}".format(*rates))


def folder(data, voiced, scratch):
    answers, transcribe = list_answers([voiced])[::24], faster_whisper()
    paths = [answer.media for answer in answers]
    warm()
    (theirs, words), (ours, results) = (
        timed(lambda: list(map(transcribe, paths))),
        timed(demur.analyze, paths),
    )
    compare(f"{len(paths)} voiced answers", theirs, ours)
    said = [word for answer in answers for word in answer.text.split()]
    _error_rates(said, [word for some in words for word in some], results)
    alone = [demur.analyze(path) for path in paths]
    print("the same alone as in the batch:", sum(map(operator.eq, alone, results)))


def noise(data, voiced, scratch):
    """Word errors where they are commoner, and so easier to count."""
    import soundfile
    from faster_whisper import decode_audio

    transcribe, chatter = faster_whisper(), decode_audio(str(data / "speech/ami_trn03.wav"))
    real = [p for p in recordings(data / "speech") if p.with_suffix(".txt").exists()]
    sets = {
        "monologues": [(path, path.with_suffix(".txt").read_text()) for path in real * 10],
        "voiced answers": [(one.media, one.text) for one in list_answers([voiced])[7::20]],
    }
    for title, pairs in sets.items():
        paths = [scratch / f"{title} {seed}.wav" for seed in range(len(pairs))]
        for seed, (source, _) in enumerate(pairs):
            noisy = in_a_noisy_room(decode_audio(str(source)), chatter, seed)
            soundfile.write(paths[seed], noisy, 16_000)
        print(f"{len(pairs)} {title} in a noisy room:")
        said = [word for _, text in pairs for word in text.split()]
        _error_rates(said, [w for path in paths for w in transcribe(path)], demur.analyze(paths))


def pipeline(data, voiced, scratch):
    import transformers
    from faster_whisper import decode_audio

    from literal_features import LiteralText, literal_features

    recognise = transformers.pipeline("automatic-speech-recognition", str(fetch(WHISPER, "")))
    encode = LiteralText(fetch("FacebookAI/roberta-base", ""))

    def usual(path):
        samples = decode_audio(str(path))
        chunks = recognise(samples, return_timestamps=True)["chunks"]
        starts = np.arange(0, max(1, len(samples) / 16_000 - 2.5), 2.5)
        spans = [(start, start + 5) for start in starts]
        texts = [
            "".join(
                c["text"] for c in chunks if c["timestamp"][0] < b and (c["timestamp"][1] or b) > a
            )
            for a, b in spans
        ]
        literal_features(samples, spans, texts, encode)

    paths = [path for path in recordings(data / "speech") if path.suffix == ".wav"]
    usual(demur.SAMPLE)
    warm()
    compare(
        "pipeline and literal features",
        timed(lambda: list(map(usual, paths)))[0],
        timed(lambda: demur.analyze(paths, speaker="all"))[0],
    )


def startup(data, voiced, scratch):
    commands = (
        [sys.executable, "-c", "from transformers import RobertaModel"],
        [*DEMUR, "analyze", "--text", TEXT],
        [*DEMUR, "--help"],
    )
    theirs, ours, helping = (median_seconds(lambda c=c: run(*c), 3) for c in commands)
    compare("analyze --text, whole process", theirs, ours)
    print(f"--help: {helping:.2f} s")
    video = workloads.looped_video(data, scratch, 60)
    print(
        "one-minute video: {:.1f} s, {:.0f} MB".format(
            *seconds_and_megabytes(*DEMUR, "analyze", video)
        )
    )


def texts(data, voiced, scratch):
    from literal_features import LiteralText

    chosen, manifest = workloads.many_texts(data, scratch)
    encoder = LiteralText(fetch("FacebookAI/roberta-base", ""))
    theirs = timed(lambda: [encoder.embed(batch) for batch in chunks(chosen, 32)])[0]
    ours, peak = seconds_and_megabytes(*DEMUR, "analyze", manifest, "--json")
    compare(f"10,000 texts ({peak:.0f} MB)", theirs, ours)


def hour(data, voiced, scratch):
    measured = []
    for seconds in (360, 3600):
        path = workloads.interview(data, scratch, seconds)
        measured.append(seconds_and_megabytes(*DEMUR, "analyze", path, "--speaker", 1, "--json"))
        print(f"{seconds} s of talk: {measured[-1][0]:.1f} s, {measured[-1][1]:.0f} MB")
    print("ratios: {:.1f}x the time, {:.2f}x the memory".format(*np.divide(*measured[::-1])))


def cluster(data, voiced, scratch):
    from distributed import LocalCluster

    paths, took = recordings(workloads.study(voiced, scratch)), []
    for count in (1, 2):
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local:
            address = local.scheduler_address
            demur.analyze([demur.SAMPLE] * 2 * count, scheduler=address)
            took.append(timed(lambda at=address: demur.analyze(paths, scheduler=at))[0])
    compare("two workers against one", *took)

    def pinned(core):
        run("taskset", "-c", core, *DEMUR, "analyze", *paths[::4], "--json")

    # Cores share memory and cache, so even separate runs with no Dask slow each other.
    with ThreadPoolExecutor(2) as pool:
        one, two = (timed(lambda n=n: list(pool.map(pinned, range(n))))[0] for n in (1, 2))
    print(f"two separate runs on a core each do {2 * one / two:.2f}x the work of one")


def written(data, voiced, scratch):
    """A study with its tables and pages."""
    study, out = workloads.study(voiced, scratch), scratch / "out"
    took, peak = seconds_and_megabytes(*DEMUR, "analyze", study, "--out", out)
    with (out / "answers.csv").open(encoding="utf-8") as file:
        minutes = sum(float(row["duration"]) for row in csv.DictReader(file)) / 60
    print(f"200 recordings ({minutes:.0f} min) with --out: {took:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    run_cases(tuned, speech, folder, noise, pipeline, startup, texts, hour, cluster, written)
