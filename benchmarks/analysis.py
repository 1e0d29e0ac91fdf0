"""Whole analyses, side by side with what people run today.

    python benchmarks/analysis.py DATA VOICED [CASE...]

DATA holds speech/, video/, bah/ and annomi/; VOICED is the output of tools/voice_corpus.py.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np

import demur
from demur.inputs.sources import list_answers
from demur.signals.hardware import cores
from demur.signals.weights import fetch
from demur.signals.whisper import whisper_folder
from speech_quality import filler_matches, reference_words, word_error_rate
from timing import DEMUR, compare, median_seconds, recordings, run, seconds_and_megabytes, timed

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


def speech(data, voiced, scratch):
    paths, transcribe = recordings(data / "speech"), faster_whisper()
    warm()
    theirs = {path: timed(transcribe, path) for path in paths}
    # On the noisy radio talk faster-whisper decodes again and again, which flatters Demur.
    clean = [path for path in paths if "apollo" not in path.name]
    for title, chosen in (("all recordings", paths), ("without the radio talk", clean)):
        baseline = sum(theirs[path][0] for path in chosen)
        compare(f"{title}, as a batch", baseline, timed(demur.analyze, chosen)[0], 2)
        compare(
            f"{title}, one by one", baseline, sum(timed(demur.analyze, p)[0] for p in chosen), 1.4
        )

    verbatim = [path for path in paths if path.with_suffix(".TextGrid").exists()]
    results = demur.analyze(verbatim)
    counts = [
        filler_matches(reference_words(p), r.words) for p, r in zip(verbatim, results, strict=True)
    ]
    print("fillers matched, present, found:", np.sum(counts, axis=0))
    said = [word for path in verbatim for word in path.with_suffix(".txt").read_text().split()]
    _error_rates(said, [word for path in verbatim for word in theirs[path][1]], results)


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
    compare(f"{len(paths)} voiced answers", theirs, ours, 2)
    said = [word for answer in answers for word in answer.text.split()]
    _error_rates(said, [word for some in words for word in some], results)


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
        timed(demur.analyze, paths)[0],
        8,
    )


def startup(data, voiced, scratch):
    commands = (
        [sys.executable, "-c", "from transformers import RobertaModel"],
        [*DEMUR, "analyze", "--text", TEXT],
        [*DEMUR, "--help"],
    )
    theirs, ours, helping = (median_seconds(lambda c=c: run(*c), 3) for c in commands)
    compare("analyze --text, whole process", theirs, ours, 2)
    print(f"--help: {helping:.2f} s")
    video = scratch / "minute.mkv"
    run(
        "ffmpeg",
        "-stream_loop",
        -1,
        "-i",
        data / "video/hdtf_hill.mp4",
        "-t",
        60,
        "-c",
        "copy",
        video,
    )
    print(
        "one-minute video: {:.1f} s, {:.0f} MB".format(
            *seconds_and_megabytes(*DEMUR, "analyze", video)
        )
    )


def texts(data, voiced, scratch):
    from literal_features import LiteralText

    with (data / "annomi/dialogues.csv").open(encoding="utf-8") as file:
        pool = [row["utterance_text"] for row in csv.DictReader(file)]
    pool = [text for text in pool if len(text.split()) > 3] + [
        a.text for a in list_answers([data / "bah"])
    ]
    chosen = list(islice(cycle(np.random.default_rng(0).permutation(pool).tolist()), 10_000))
    with (scratch / "texts.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([text] for text in chosen)])
    encoder = LiteralText(fetch("FacebookAI/roberta-base", ""))
    theirs = timed(lambda: [encoder.embed(chosen[at : at + 32]) for at in range(0, 320, 32)])[0]
    ours, peak = seconds_and_megabytes(*DEMUR, "analyze", scratch / "texts.csv", "--json")
    compare(
        f"10,000 texts ({peak:.0f} MB; the loop scaled from 320)", theirs / 320 * 10_000, ours, 3
    )


def hour(data, voiced, scratch):
    """Different answers end to end, since Whisper treats a loop unlike real talk."""
    from faster_whisper import decode_audio

    with (scratch / "talk.pcm").open("wb") as file:
        for path in recordings(voiced)[:260]:
            file.write(decode_audio(str(path)).tobytes())
    measured = []
    for seconds in (360, 3600):
        path = scratch / f"{seconds}.flac"
        run("ffmpeg", "-f", "f32le", "-ar", 16_000, "-i", scratch / "talk.pcm", "-t", seconds, path)
        measured.append(seconds_and_megabytes(*DEMUR, "analyze", path, "--json"))
        print(f"{seconds} s of talk: {measured[-1][0]:.1f} s, {measured[-1][1]:.0f} MB")
    print(
        "ratios: {:.1f}x the time (at most 11), {:.2f}x the memory (1.3)".format(
            *np.divide(*measured[::-1])
        )
    )


def cluster(data, voiced, scratch):
    from distributed import LocalCluster

    paths, took = recordings(voiced)[::30], []
    for count in (1, 2):
        with LocalCluster(
            n_workers=count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as local:
            address = local.scheduler_address
            demur.analyze([demur.SAMPLE] * 2 * count, scheduler=address)
            took.append(timed(lambda at=address: demur.analyze(paths, scheduler=at))[0])
    compare("two workers against one", *took, 1.8)


@contextmanager
def serving(scratch, port=8791):
    with subprocess.Popen(
        [*DEMUR, "serve", "--port", str(port)], cwd=scratch, stderr=subprocess.DEVNULL
    ) as server:
        try:
            transport = httpx.HTTPTransport(retries=8)
            with httpx.Client(
                base_url=f"http://127.0.0.1:{port}", transport=transport, timeout=None
            ) as client:
                client.get("/healthz")
                time.sleep(3)
                yield client
        finally:
            server.terminate()


def interfaces(data, voiced, scratch):
    inputs = {
        "3 s video": data / "video/grid_lwbsza.mpg",
        "30 s answer": data / "speech/ami_trn03.wav",
    }
    with serving(scratch) as client:
        for title, path in inputs.items():
            ways = {
                "Python": lambda path=path: demur.analyze(path),
                "command": lambda path=path: run(*DEMUR, "analyze", path),
                "HTTP": lambda path=path: client.post(
                    "/v1/analyze", files={"file": (path.name, path.read_bytes())}
                ).raise_for_status(),
            }
            # In turn, so that a busy spell on the machine falls on all three alike.
            rounds = [[timed(way)[0] for way in ways.values()] for _ in range(6)]
            medians = zip(ways, np.median(rounds[1:], axis=0), strict=True)
            print(title, *(f"{name} {seconds:.2f} s" for name, seconds in medians), sep=", ")


def study(data, voiced, scratch):
    (scratch / "study").mkdir()
    for number, path in enumerate(recordings(voiced)[:200]):
        os.symlink(path, scratch / f"study/{number}.mp4")
    took, peak = seconds_and_megabytes(
        *DEMUR, "analyze", scratch / "study", "--out", scratch / "out"
    )
    with (scratch / "out/answers.csv").open(encoding="utf-8") as file:
        minutes = sum(float(row["duration"]) for row in csv.DictReader(file)) / 60
    print(f"200 recordings ({minutes:.0f} min) with --out: {took:.0f} s, {peak:.0f} MB")


if __name__ == "__main__":
    cases = (speech, folder, pipeline, startup, texts, hour, cluster, interfaces, study)
    for case in cases:
        if case.__name__ in sys.argv[3:] or not sys.argv[3:]:
            with tempfile.TemporaryDirectory() as work:
                case(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), Path(work))
