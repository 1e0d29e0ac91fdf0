"""Data with planted cues. It shows that code works, and says nothing about accuracy."""

import csv
import wave

import numpy as np

from demur.learning.examples import Example
from demur.models.base import Features
from demur.records import Answer

RATE = 16_000
CALM = ("I walk to work.", "We eat at six.", "The bus was on time.", "My sister lives near.")
# No feeling or wish, which the paper broadcasts to every window and so cannot be placed.
HEDGED = "Maybe we eat at six, perhaps."
TORN = "I want to stop but I keep putting it off."


def write_wav(path, samples):
    samples = np.atleast_2d(samples)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(samples), 2, RATE, 0, "NONE", ""))
        file.writeframes((samples.T.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def hum(seconds, hertz):
    phase = 2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE
    return 0.1 * sum(np.sin(k * phase) / k for k in range(1, 6))


def planted_study(folder, channel, people=18):
    """15 s answers of three phrases. In the positive ones, one phrase is odd in `channel` only."""
    random = np.random.default_rng(0)
    rows, segments = [], []
    for person in range(people):
        for take in range(4):
            name, label, odd = f"p{person}_{take}", take % 2, int(random.integers(3))
            texts = [str(random.choice(CALM)) for _ in range(3)]
            pitches = random.uniform(100, 130, 3)
            if label:
                segments.append({"id": name, "start": 5 * odd, "end": 5 * odd + 5})
                if channel == "voice":
                    pitches[odd] = 300
                else:
                    texts[odd] = HEDGED
            sound = np.concatenate([np.pad(hum(4, hertz), RATE // 2) for hertz in pitches])
            write_wav(folder / f"{name}.wav", sound + random.normal(0, 0.002, len(sound)))
            (folder / f"{name}.srt").write_text(
                "".join(
                    f"{n + 1}\n00:00:{5 * n:02},500 --> 00:00:{5 * n + 4:02},500\n{text}\n\n"
                    for n, text in enumerate(texts)
                )
            )
            rows.append(
                {"id": name, "media": f"{name}.wav", "transcript": f"{name}.srt"}
                | {"participant": f"p{person}", "label": label, "question": take // 2 + 1}
                | {"gender": "fm"[person % 2]}
            )
    write_rows(folder / "segments.csv", segments)
    return write_rows(folder / "study.csv", rows)


def text_study(path, people=20):
    random = np.random.default_rng(1)
    rows = [
        {"participant": f"p{person}", "question": f"How is habit {take // 2}?", "label": take % 2}
        | {"text": " ".join([*random.choice(CALM, 2), *[TORN] * (take % 2), f"Week {person}."])}
        for person in range(people)
        for take in range(4)
    ]
    return write_rows(path, rows)


def prism_example(index, label, vision, speech, text, segments=None):
    count = len(vision)
    arrays = {
        "spans": np.arange(count)[:, None] / 2 + [0, 0.5],
        "words": np.arange(count)[:, None] + [0, 1],
        "prosody": np.zeros((count, 6), np.float32),
        "disfluency": np.zeros((count, 4), np.float32),
        "vision": vision.astype(np.float32),
        "speech": speech.astype(np.float32),
        "text": text.astype(np.float32),
    }
    metadata = {"gender": "fm"[index // 2 % 2]}
    answer = Answer(str(index), participant=str(index // 4), label=label, segments=segments)
    return Example(answer, Features(arrays, None, metadata), count, count / 2, "en", str(index))
