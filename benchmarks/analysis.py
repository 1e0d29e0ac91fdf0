"""Whole analyses, side by side with what people run today.

    python benchmarks/analysis.py DATA VOICED [CASE...]

DATA holds speech/, video/, bah/ and annomi/; VOICED is the output of tools/voice_corpus.py.
"""

import csv
import operator
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import demur
import peer
import workloads
from demur.compute.batching import chunks
from demur.compute.hardware import cores
from demur.inputs.sources import list_answers
from demur.signals.pretrained.hub import fetch
from speech_quality import (
    decode_audio,
    difference_interval,
    filler_matches,
    in_a_noisy_room,
    reference_words,
    timing_errors,
    word_error_rate,
)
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
VOICED_ANSWERS = 170  # over an hour
TEXT = "I want to stop but I keep putting it off."


def warm():
    demur.analyze(demur.SAMPLE)
    demur.analyze([demur.SAMPLE] * 2 * cores())


def tuned(data, voiced, scratch):
    """Whole processes, taken in turn, against faster-whisper at its fastest."""
    monologues = [path for path in recordings(data / "speech") if "_corpus" in path.name]
    for title, (paths, rounds) in {
        "16 one-person answers": (workloads.copies(monologues, scratch, 16), 3),
        "eight meeting excerpts": ([p for p in recordings(data / "speech") if "ami" in p.name], 3),
        "six videos": (recordings(data / "video"), 5),
        "one answer": (monologues[:1], 9),
    }.items():
        commands = peer.command(paths), [*DEMUR, "analyze", *paths, "--speaker", "all", "--json"]
        times = [[timed(run, *command)[0] for command in commands] for _ in range(rounds)]
        compare(title, *np.median(times, axis=0))


def _error_rates(title, references, paths):
    """Gives Demur's results."""
    results = [demur.analyze(path, speakers=1) for path in paths]
    sides = peer.words(paths), [[word.text for word in result.words] for result in results]
    rates = [word_error_rate(references, heard) for heard in sides]
    low, high = difference_interval(references, *sides)
    minutes = sum(result.duration for result in results) / 60
    print(
        f"{title} ({minutes:.0f} min): word errors of faster-whisper {rates[0]:.1%}, of Demur "
        f"{rates[1]:.1%}; the difference lies in {low:+.1%} to {high:+.1%}",
        flush=True,
    )
    return results


def speech(data, voiced, scratch):
    """Real recordings, against verbatim text and against a larger Whisper."""
    paths = [*recordings(data / "speech"), *recordings(data / "video")]
    _error_rates("real recordings, against whisper-small", peer.words(paths, "small"), paths)
    verbatim = [path for path in paths if path.with_suffix(".TextGrid").exists()]
    said = [path.with_suffix(".txt").read_text().split() for path in verbatim]
    pairs = list(
        zip(map(reference_words, verbatim), _error_rates("monologues", said, verbatim), strict=True)
    )
    counts = np.sum([filler_matches(reference, r.words) for reference, r in pairs], axis=0)
    print("fillers matched, present, found:", counts)
    errors = [error for reference, r in pairs for error in timing_errors(reference, r.words)]
    print("word starts and ends are off by (median, 90%):", np.percentile(errors, [50, 90]))
    alone = [demur.analyze(path, speaker=1) for path in paths]
    same = sum(map(operator.eq, alone, demur.analyze(paths, speaker=1), strict=True))
    print(f"the same alone as in a batch: {same} of {len(paths)}")


def noise(data, voiced, scratch):
    """Word errors where they are commoner, and so easier to count."""
    import soundfile

    chatter = decode_audio(data / "speech/ami_trn03.wav")
    real = [p for p in recordings(data / "speech") if p.with_suffix(".txt").exists()]
    answers = [one for one in list_answers([voiced]) if one.media][:VOICED_ANSWERS]
    sets = {
        "monologues": [(path, path.with_suffix(".txt").read_text()) for path in real * 10],
        "voiced answers": [(one.media, one.text) for one in answers],
    }
    for title, pairs in sets.items():
        paths = [scratch / f"{title} {seed}.wav" for seed in range(len(pairs))]
        for seed, (source, _) in enumerate(pairs):
            noisy = in_a_noisy_room(decode_audio(source), chatter, seed)
            soundfile.write(paths[seed], noisy, 16_000)
        said = [text.split() for _, text in pairs]
        _error_rates(f"{len(pairs)} {title} in a noisy room", said, paths)


def pipeline(data, voiced, scratch):
    import transformers

    from literal_features import LiteralText, literal_features

    recognise = transformers.pipeline("automatic-speech-recognition", str(fetch(WHISPER, "")))
    encode = LiteralText(fetch("FacebookAI/roberta-base", ""))

    def usual(path):
        samples = decode_audio(path)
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
    theirs, megabytes = seconds_and_megabytes(*peer.command([path]))
    compare(f"the hour (faster-whisper takes {megabytes:.0f} MB)", theirs, measured[-1][0])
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
    run_cases(tuned, speech, noise, pipeline, startup, texts, hour, cluster, written)
