"""Voice BAH's transcripts with Piper, into the layout of the BAH release.

    python tools/voice_corpus.py BAH_DIR OUT_DIR

The result is real text in a synthetic voice. It exercises the code at full size, and says nothing
about how people sound: voice, pace and pauses are drawn from the ids and never see a label. The
files hold sound only. They quote participants, so they stay outside the repository.
"""

import argparse
import re
import shutil
import zlib
from pathlib import Path

import numpy as np
import yaml
from rich.progress import track

from demur.inputs.bah import find_root, read_bah
from demur.storage import atomically
from voices import RATE, VOICES, silence, speak, write_sound

PHRASE_WORDS = 18
WHISPER_WINDOW = 30


def phrases(text: str) -> list[str]:
    sentences = [part.split() for part in re.split(r"(?<=[.!?])\s+", text)]
    return [
        " ".join(words[start : start + PHRASE_WORDS])
        for words in sentences
        for start in range(0, len(words), PHRASE_WORDS)
    ]


def voice_answer(video: str, participant: str, text: str) -> tuple[np.ndarray, dict]:
    """The sound, and a transcript with the release's quirks: clock resets and null ends."""
    person, take = (np.random.default_rng(zlib.crc32(key.encode())) for key in (participant, video))
    voice, slowness = str(person.choice(VOICES)), person.uniform(0.9, 1.2)
    parts, chunks = [], []
    now = window = last_end = 0.0
    for phrase in phrases(text):
        wait, sound = silence(take.lognormal(-0.6, 0.6)), speak(phrase, voice, slowness)
        start = now + len(wait) / RATE
        now = start + len(sound) / RATE
        if now - window > WHISPER_WINDOW:
            window = last_end
        times = (round(start - window, 2), round(now - window, 2))
        chunks.append({"language": "english", "text": f" {phrase}", "timestamp": times})
        parts += [wait, sound]
        last_end = now
    if chunks and take.random() < 0.1:
        chunks[-1]["timestamp"] = (chunks[-1]["timestamp"][0], None)
    samples = np.concatenate([*parts, silence(take.uniform(0.3, 1.5))])
    samples = samples * person.uniform(0.3, 1) + take.normal(0, 0.001, len(samples))
    return samples, {"chunks": chunks, "text": f" {text}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bah", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    source, root = find_root(options.bah), options.out.resolve() / "data"
    if source is None:
        parser.error(f"{options.bah} has no split/ folder")
    if root.is_relative_to(Path(__file__).resolve().parents[1]):
        parser.error("the corpus quotes participants; write it outside the repository")

    for answer in track(read_bah(source), "Voicing"):
        video = root / answer.id
        if video.exists():
            continue
        samples, transcript = voice_answer(answer.id, answer.participant, answer.text)
        with atomically(root / "transcription" / answer.id / f"{video.stem}.yml") as draft:
            draft.write_text(yaml.dump(transcript, allow_unicode=True), "utf-8")
        with atomically(video) as draft:
            write_sound(draft, samples, "aac")
    (root / "split").mkdir(exist_ok=True)
    for split in (source / "split").glob("*.txt"):
        shutil.copyfile(split, root / "split" / split.name)


if __name__ == "__main__":
    main()
