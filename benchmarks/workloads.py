"""Large inputs for the benchmarks, made from the test data."""

import csv
import os
import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import soundfile

from demur.inputs.sources import list_answers
from speech_quality import decode_audio
from timing import recordings, run

sys.path.insert(0, str(Path(__file__).parents[1] / "tools"))
import voice_dialogues


def many_texts(data, scratch, count=10_000):
    """AnnoMI's turns and BAH's answers, shuffled: the texts, and a manifest of them."""
    with (data / "annomi/dialogues.csv").open(encoding="utf-8") as file:
        pool = [row["utterance_text"] for row in csv.DictReader(file)]
    pool += [answer.text for answer in list_answers([data / "bah"])]
    pool = [text for text in pool if len(text.split()) > 3]
    chosen = list(islice(cycle(np.random.default_rng(0).permutation(pool).tolist()), count))
    with (scratch / "texts.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([text] for text in chosen)])
    return chosen, scratch / "texts.csv"


def survey(data, scratch, count):
    path = scratch / f"survey-{count}.csv"
    rows = (
        [f"R{at}", 20 + at % 50, text]
        for at, text in enumerate(many_texts(data, scratch, count)[0])
    )
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["ResponseId", "Age", "Why"], *rows])
    return path


def dialogue(data, scratch, turns):
    """AnnoMI's dialogues end to end."""
    with (data / "annomi/dialogues.csv").open(encoding="utf-8") as file:
        rows = list(islice(csv.DictReader(file), turns))
    path = scratch / f"dialogue-{turns}.txt"
    lines = (f"{row['interlocutor'].title()}: {row['utterance_text']}\n" for row in rows)
    path.write_text("".join(lines), "utf-8")
    return path


def long_talk(voiced, scratch, seconds):
    """Different answers end to end, since Whisper treats a loop unlike real talk."""
    with (scratch / "talk.pcm").open("wb") as file:
        for path in recordings(voiced)[:260]:
            file.write(decode_audio(path).tobytes())
    path = scratch / f"{seconds}.flac"
    run("ffmpeg", "-f", "f32le", "-ar", 16_000, "-i", scratch / "talk.pcm", "-t", seconds, path)
    return path


def interview(data, scratch, seconds):
    """Two real voices taking turns. Their talk is reused."""
    voices = {name: voice_dialogues.real_voice(data, name) for name in ("MEO069", "MEE009")}
    path = scratch / f"interview-{seconds}.flac"
    soundfile.write(
        path, voice_dialogues.interview(voices, 0, seconds).samples[: seconds * 16_000], 16_000
    )
    return path


def copies(paths, scratch, count):
    return [shutil.copy(paths[at % len(paths)], scratch / f"{at}.wav") for at in range(count)]


def looped_video(data, scratch, seconds):
    path, source = scratch / f"{seconds}.mkv", data / "video/hdtf_hill.mp4"
    run("ffmpeg", "-stream_loop", -1, "-i", source, "-t", seconds, "-c", "copy", path)
    return path


def study(voiced, scratch, count=200):
    (scratch / "study").mkdir()
    for number, path in enumerate(recordings(voiced)[-count:]):
        os.symlink(path, scratch / f"study/{number}.mp4")
    return scratch / "study"
